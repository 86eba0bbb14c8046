"""Trying settings of `segment` on labelled examples, in several processes."""

import math
import os
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import real_array, whole_array
from cliquecut._extras import optional_import
from cliquecut._memory import available_bytes
from cliquecut._workers import exit_with_parent
from cliquecut.vision._arrays import Array
from cliquecut.vision.segmenting._accuracy import count_overlaps
from cliquecut.vision.segmenting._inputs import score_array
from cliquecut.vision.segmenting._label_maps import class_codes, labels_of_codes
from cliquecut.vision.segmenting._scene import Scene, Settings, on_grid

# The fewest units for the bootstrap: three for each fold. Fewer examples than this are cut into strips.
_MIN_UNITS = 9
# Trials with up to this many unary costs in all run in this process. A round estimate of the work that takes
# as long as starting other processes.
_MAX_SERIAL_COSTS = 2**23
# The dense kernel about doubles the memory of a solve.
_DENSE_MEMORY_FACTOR = 2
# The settings on which `Scene.pixel_costs` depends. Trials that agree on them share one run of mean field.
_PIXEL_SETTINGS = attrgetter("colour", "dense", "reach")


class Example(NamedTuple):
    """One labelled image. The scores and the image keep the axes that the user gave them."""

    scores: Array
    image: Array | None
    truth: Array  # (*shape), the codes of the classes on the image's grid; -1 where unknown
    input_options: dict[str, Any]  # keywords of `Scene`

    def scene(self) -> Scene:
        return Scene(self.scores, self.image, **self.input_options)


def ignored_values(ignore: ArrayLike | Iterable[int]) -> Array:
    """Return the `ignore` argument of `fit`, which is one integer or several, as an array."""
    return whole_array("ignore", list(ignore) if isinstance(ignore, Iterable) else [ignore])


def checked_example(name: str, triple: Any, ignore: Array, input_options: dict[str, Any]) -> Example:
    """Check a triple (scores, image, true labels). Errors start with the example's name."""
    if not isinstance(triple, Sequence) or len(triple) != 3:
        raise TypeError(f"{name} must be (scores, image, true labels), found {type(triple).__name__}")
    try:
        scores = score_array(triple[0])
        image = None if triple[1] is None else real_array("image", triple[1])
        scene = Scene(scores, image, **input_options)
        scene.cell_costs()  # checks the scores
        truth = on_grid("the truth", whole_array("the truth", triple[2]), scene.shape)
        truth = np.where(np.isin(truth, ignore), -1, truth.astype(np.result_type(truth.dtype, np.int32)))
        # The truth may hold a class that a label map has missed.
        if not scene.is_label_map or input_options.get("codes") is not None:
            labels_of_codes("the truth", truth, scene.codes)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return Example(scores, image, truth, input_options)


class Trials:
    """Labelled examples, with a cache of how well each setting that was tried segments them.

    Args:
        n_classes: as for `Scene`.

    Attributes:
        codes: (n_classes,), the code of each class, which is the same in all examples.
        n_examples: the number of examples that have a labelled pixel.
        n_units: the number of sampling units. Each example is cut into the same number of consecutive ones.
    """

    def __init__(
        self, examples: Iterable[Example], workers: int, progress: bool, n_classes: int | None = None
    ) -> None:
        self._examples = [example for example in examples if example.truth.max() >= 0]
        if not self._examples:
            raise ValueError(
                "examples holds no labelled pixel; expected (scores, image, true labels) triples"
            )
        self.codes = _shared_codes(self._examples, n_classes)
        self._examples = [
            example._replace(input_options=example.input_options | {"codes": self.codes})
            for example in self._examples
        ]
        bytes_per_solve = max(example.scene().bytes_needed for example in self._examples)
        bytes_per_worker = _DENSE_MEMORY_FACTOR * bytes_per_solve

        self.n_classes = len(self.codes)
        self.n_examples = len(self._examples)
        self._n_strips = math.ceil(_MIN_UNITS / self.n_examples)
        self.n_units = self._n_strips * self.n_examples
        self._n_costs = self.n_classes * sum(example.truth.size for example in self._examples)
        self._workers = max(1, min(workers, available_bytes() // bytes_per_worker))
        self._progress = progress
        self._cache: dict[Settings, Array] = {}

    def overlaps(self, *settings: Settings) -> list[Array]:
        """Return, for each setting, the (n_units, 2, n_classes) intersections and unions with the truth."""
        untried = [each for each in dict.fromkeys(settings) if each not in self._cache]
        if untried:
            self._run(untried)
        return [self._cache[each] for each in settings]

    def _run(self, settings: list[Settings]) -> None:
        """Segment every example under each of these settings, and cache the overlaps."""
        with optional_import():
            from joblib import Parallel, delayed
            from rich.console import Console
            from rich.progress import track

        workers = self._workers if self._n_costs * len(settings) > _MAX_SERIAL_COSTS else 1
        # A task prepares its example once, so the settings are split only to keep all workers busy.
        n_groups = min(len(settings), math.ceil(workers / self.n_examples))
        groups = [settings[k::n_groups] for k in range(n_groups)]
        tasks = [
            delayed(_evaluate)(example, group, self._n_strips)
            for group in groups
            for example in self._examples
        ]
        pool = Parallel(workers, return_as="generator", initializer=exit_with_parent, initargs=(os.getpid(),))
        title = f"settings {len(self._cache) + 1} to {len(self._cache) + len(settings)}"
        console = Console(stderr=True)
        results = list(
            track(pool(tasks), title, len(tasks), console=console, transient=True, disable=not self._progress)
        )
        for k, group in enumerate(groups):
            by_example = results[k * self.n_examples : (k + 1) * self.n_examples]
            self._cache.update(zip(group, np.concatenate(by_example, axis=1), strict=True))


def _shared_codes(examples: list[Example], n_classes: int | None) -> Array:
    """List the codes of the classes: those of the scores, or else all in the label maps and their truths."""
    listed = []
    found = []
    for example in examples:
        scene = example.scene()
        if scene.is_label_map and example.input_options.get("codes") is None:
            found += [scene.codes, np.unique(example.truth[example.truth >= 0])]
        else:
            listed.append(scene.codes)
    counts = {len(codes) for codes in listed}
    if len(counts) > 1:
        raise ValueError(f"some examples have {min(counts)} classes and some {max(counts)}")
    return listed[0] if listed else class_codes(np.unique(np.concatenate(found)), n_classes)


def _evaluate(example: Example, settings: list[Settings], n_strips: int) -> Array:
    """Segment one example under each setting, and return (n_settings, n_strips, 2, n_classes) overlaps."""
    scene = example.scene()
    truth = labels_of_codes("the truth", example.truth, scene.codes).ravel()
    if scene.mask is not None:
        truth[~scene.mask.ravel()] = -1
    strips = np.array_split(np.flatnonzero(truth >= 0), n_strips)
    overlaps = {}
    for _, group in groupby(sorted(settings, key=_PIXEL_SETTINGS), _PIXEL_SETTINGS):
        alike = list(group)
        costs = scene.pixel_costs(alike[0], presence=None, threads=1)
        for each in alike:
            labels = cc.solve(scene.model(each, costs), "expansion", threads=1).labels.ravel()
            overlaps[each] = [count_overlaps(labels[part], truth[part], scene.n_classes) for part in strips]
    return np.array([overlaps[each] for each in settings])
