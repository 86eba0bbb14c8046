"""What the image jobs share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import cliquecut as cc
from cliquecut._checks import number, real_array, refuse_where

Array = NDArray[Any]
MAX_COSTS = 2**31  # pixels times labels


@dataclass
class Job:
    """One or more solves under one time limit. `output` is the best answer so far, even after Ctrl-C."""

    time_limit: float | None = None
    progress: bool = False
    output: Array | None = None
    results: list[cc.Result] = field(default_factory=list)
    interrupted: bool = False

    def __post_init__(self) -> None:
        if self.time_limit is not None:
            number("time_limit", self.time_limit, minimum=0, finite=False)

    def solve(self, model: cc.Model, method: str | cc.Solver, *, share: float = 1, init: Any = None) -> Array:
        """Labels within a share of the time that is left. After Ctrl-C, the labels reached."""
        left = None if self.time_limit is None else max(0.0, self.time_limit - self.time) * share
        try:
            left = 0 if self.interrupted else left
            result = cc.solve(model, method, init=init, time_limit=left, progress=self.progress)
        except KeyboardInterrupt as interrupt:
            if self.interrupted or not hasattr(interrupt, "result"):
                raise
            result, self.interrupted = interrupt.result, True
        self.results.append(result)
        return result.labels

    def finish(self, output: Array) -> Array:
        self.output = output
        if self.interrupted:
            interrupt = KeyboardInterrupt()
            interrupt.result = output  # type: ignore[attr-defined]
            raise interrupt
        return output

    @property
    def time(self) -> float:
        return sum(result.time for result in self.results)


def image_array(name: str, image: ArrayLike) -> Array:
    """A view (height, width, channels) of a grey or colour image, with or without alpha."""
    array = real_array(name, image)
    if array.ndim not in (2, 3) or not array.size or (array.ndim == 3 and array.shape[2] > 4):
        raise ValueError(f"{name} has shape {array.shape}; expected (height, width), or 1 to 4 channels last")
    refuse_where(name, array, ~np.isfinite(array), "a finite number")
    return np.atleast_3d(array)


def colours(image: Array) -> Array:
    """The channels other than alpha."""
    return image[..., : 1 if image.shape[2] < 3 else 3]


def byte_range(*images: Array) -> tuple[float, float]:
    """The value that counts as black, and the size of one of 255 steps to white."""
    if all(image.dtype == np.uint8 for image in images):
        return 0.0, 1.0
    low, high = min(float(image.min()) for image in images), max(float(image.max()) for image in images)
    return low, (high - low) / 255 or 1.0
