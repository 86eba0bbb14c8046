"""What the image jobs share."""

from collections.abc import Callable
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
    threads: int | None = None
    output: Array | None = None
    results: list[cc.Result] = field(default_factory=list)
    interrupted: bool = False

    def __post_init__(self) -> None:
        if self.time_limit is not None:
            number("time_limit", self.time_limit, minimum=0, finite=False)

    def solve(self, model: cc.Model, method: str | cc.Solver, *, share: float = 1, init: Any = None) -> Array:
        """Labels within a share of the time that is left. After Ctrl-C, the labels reached."""
        left = None if self.time_limit is None else max(0.0, self.time_limit - self.time) * share
        left = 0 if self.interrupted else left
        return self._record(
            lambda: cc.solve(
                model, method, init=init, time_limit=left, threads=self.threads, progress=self.progress
            )
        )

    def resume(self, live: cc.Incremental) -> Array:
        """The labels after its edits, with no time limit."""
        return self._record(lambda: live.solve(progress=self.progress))

    def _record(self, solve: Callable[[], cc.Result]) -> Array:
        try:
            result = solve()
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


def image_array(name: str, image: ArrayLike, *, may_lack: bool = False) -> Array:
    """A view (height, width, channels) of a grey or colour image, with or without alpha.

    If it `may_lack` pixels, those are NaN.
    """
    array = real_array(name, image)
    refuse_where(name, array, np.isinf(array) if may_lack else ~np.isfinite(array), "a finite number")
    view = array.squeeze() if array.ndim > 3 else array
    if view.ndim == 3 and view.shape[2] > 4 >= len(view):
        view = np.moveaxis(view, 0, -1)
    if view.ndim not in (2, 3) or not view.size or (view.ndim == 3 and view.shape[2] > 4):
        raise ValueError(f"{name} has shape {array.shape}; expected (height, width), and up to 4 channels")
    return np.atleast_3d(view)


def colours(image: Array) -> Array:
    """The channels other than alpha."""
    return image[..., : 1 if image.shape[-1] < 3 else 3]


def guide_of(image: Array, mask: Array | None = None) -> Array:
    """A picture or volume with its channels last, without alpha, and finite."""
    image = colours(image) if image.ndim == 3 and image.shape[2] <= 4 else image
    image = image if mask is None else np.where(mask[..., None], image, image.dtype.type(0))
    refuse_where("image", image, ~np.isfinite(image), "a finite number, or a mask that leaves it out")
    return image


def bulk_range(values: Array) -> tuple[float, float]:
    """The least and greatest value, leaving out NaN and the few, such as hot pixels, far from all others."""
    flat = values.ravel()
    flat = flat[~np.isnan(flat)] if flat.dtype.kind == "f" else flat
    if not len(flat):
        return 0.0, 0.0
    few = min(len(flat) // 1000 + 4, len(flat) // 50)
    low, high = map(float, np.partition(flat, (few, -1 - few))[[few, -1 - few]])
    if span := high - low:
        flat = flat[(flat >= np.float64(low - span)) & (flat <= np.float64(high + span))]
    return float(flat.min()), float(flat.max())


def byte_range(*images: Array) -> tuple[float, float]:
    """The value that counts as black, and the size of one of 255 steps to white."""
    if all(image.dtype == np.uint8 for image in images):
        return 0.0, 1.0
    lows, highs = zip(*map(bulk_range, images), strict=True)
    return min(lows), (max(highs) - min(lows)) / 255 or 1.0
