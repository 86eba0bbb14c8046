"""Labelled examples, and how well each setting segments them. Examples are shared among processes."""

import math
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import real_array, refuse_where, whole_array
from cliquecut._memory import available_bytes
from cliquecut._workers import exit_with_parent
from cliquecut.vision._job import Array
from cliquecut.vision.segmenting._accuracy import tally
from cliquecut.vision.segmenting._scene import Scene, Settings, on_grid

_FEWEST_UNITS = 9  # fewer examples are cut into strips, so that there is something to resample
_QUICK = 2**23  # costs over all trials, which take less time than starting processes


class Example(NamedTuple):
    scores: Array
    image: Array
    truth: Array  # on the image's grid; negative where unknown
    reading: dict[str, Any]  # keywords of `Scene`


def checked_example(name: str, given: Any, ignore: Array, reading: dict[str, Any]) -> Example:
    if not isinstance(given, Sequence) or len(given) != 3:
        raise TypeError(f"{name} must be (scores, image, true labels), found {type(given).__name__}")
    try:
        scores, image = real_array("scores", given[0]), real_array("image", given[1])
        scene = Scene(scores, image, **reading)
        scene.cell_costs()
        truth = on_grid("the truth", whole_array("the truth", given[2]), scene.shape)
        is_known = (truth >= 0) & ~np.isin(truth, ignore)
        expected = f"a class below {scene.n_classes}, or a value to ignore"
        refuse_where("the truth", truth, is_known & (truth >= scene.n_classes), expected)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return Example(scores, image, np.where(is_known, truth.astype(np.int32), -1), reading)


class Trials:
    """Remembers the tally of each setting that was tried."""

    def __init__(self, examples: Iterable[Example], workers: int, progress: bool) -> None:
        self._examples = [example for example in examples if example.truth.max() >= 0]
        if not self._examples:
            raise ValueError(
                "examples holds no labelled pixel; expected (scores, image, true labels) triples"
            )
        scenes = (Scene(each.scores, each.image, **each.reading) for each in self._examples)
        classes, needs = zip(*((scene.n_classes, scene.bytes_needed) for scene in scenes), strict=True)
        if min(classes) < max(classes):
            raise ValueError(f"some examples have {min(classes)} classes and some {max(classes)}")
        self.n_classes: int = classes[0]
        self._costs = self.n_classes * sum(example.truth.size for example in self._examples)
        self._workers, self._progress = max(1, min(workers, available_bytes() // max(needs))), progress
        self._strips = math.ceil(_FEWEST_UNITS / len(self._examples))
        self.n_examples, self.n_units = len(self._examples), self._strips * len(self._examples)
        self._tallies: dict[Settings, Array] = {}

    def of(self, *settings: Settings) -> list[Array]:
        if new := [each for each in dict.fromkeys(settings) if each not in self._tallies]:
            self._run(new)
        return [self._tallies[each] for each in settings]

    def _run(self, settings: list[Settings]) -> None:
        from joblib import Parallel, delayed
        from rich.console import Console
        from rich.progress import track

        workers = self._workers if self._costs * len(settings) > _QUICK else 1
        # A task prepares its example once, so settings are parted only to keep all workers busy.
        parts = min(len(settings), math.ceil(workers / self.n_examples))
        shares = [settings[k::parts] for k in range(parts)]
        tasks = [
            delayed(_try)(example, share, self._strips) for share in shares for example in self._examples
        ]
        done = Parallel(
            workers, return_as="generator", initializer=exit_with_parent, initargs=(os.getpid(),)
        )(tasks)
        title = f"settings {len(self._tallies) + 1} to {len(self._tallies) + len(settings)}"
        console = Console(stderr=True)
        results = list(
            track(done, title, len(tasks), console=console, transient=True, disable=not self._progress)
        )
        for k, share in enumerate(shares):
            tallies = np.concatenate(results[k * self.n_examples : (k + 1) * self.n_examples], axis=1)
            self._tallies.update(zip(share, tallies, strict=True))


def _try(example: Example, settings: list[Settings], strips: int) -> Array:
    """(settings, strips, 2, classes)."""
    scene = Scene(example.scores, example.image, **example.reading)
    pieces = np.array_split(np.flatnonzero(example.truth >= 0), strips)
    found = (cc.solve(scene.model(each), "expansion", threads=1).labels.ravel() for each in settings)
    truth = example.truth.ravel()
    return np.array([[tally(labels[at], truth[at], scene.n_classes) for at in pieces] for labels in found])


def ignored_values(ignore: ArrayLike | Iterable[int]) -> Array:
    return whole_array("ignore", list(ignore) if isinstance(ignore, Iterable) else [ignore])
