"""Choosing the settings of `segment` from labelled examples."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import integer
from cliquecut._host import usable_cores
from cliquecut.vision._job import Array
from cliquecut.vision.segmenting._accuracy import mean_iou, resampled_gains
from cliquecut.vision.segmenting._scene import Settings
from cliquecut.vision.segmenting._trials import Trials, checked_example, ignored_values

BEST_SCORE_ALONE = Settings(smoothness=0)
_CHOICES: dict[str, tuple[float, ...]] = {
    "colour": (0.0, 0.5, 1.0, 2.0),
    "separation": (0.0, 3.0),
    "strength": (0.0, 1 / 3, 1.0),
    "smoothness": (0.0, 1 / 32, 1 / 8, 1 / 4, 1 / 2, 1.0, 2.0),
}
_NEED_COOCCURRENCE = ("separation", "strength")
_PASSES = 2
_CAUTION = 0.5  # standard errors by which a greater weight must win
_FOLDS = 3


def fit(
    examples: Iterable[tuple[ArrayLike, ArrayLike, ArrayLike]],
    ignore: Iterable[int] | int = (),
    cooccurrence: cc.Cooccurrence | None = None,
    class_axis: int | None = None,
    kind: str | None = None,
    spacing: ArrayLike | None = None,
    *,
    stretch: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Keywords for `segment` that give these examples a high mean IoU: `segment(scores, image, **settings)`.

    It chooses `smoothness` and `colour` and, if there are co-occurrence costs, `strength` and `separation`.
    A weight is raised only if its gain stands out from chance. The arguments below that `segment` shares are
    passed on in the keywords, if given.

    Args:
        examples: (scores, image, true labels), from pictures that the classifier was not trained on.
        ignore: values of the truth that mean unlabelled, such as 255. Negative values always do.
        cooccurrence: costs for each pixel, as `learn_cooccurrence` gives by default.
        class_axis: as for `segment`.
        kind: as for `segment`.
        spacing: as for `segment`.
        stretch: as for `segment`.
        threads: the most cores to use; by default, all that the process may use.
        progress: show a progress bar.
    """
    given = {"class_axis": class_axis, "kind": kind, "spacing": spacing, "stretch": stretch or None}
    reading = {name: value for name, value in given.items() if value is not None}
    workers = usable_cores() if threads is None else integer("threads", threads, minimum=1)
    start, skipped = Settings(cooccurrence=cooccurrence, strength=0.0), ignored_values(ignore)
    checked = (checked_example(f"examples[{i}]", each, skipped, reading) for i, each in enumerate(examples))
    return keywords_of(chosen(Trials(checked, workers, progress), start)) | reading


def keywords_of(settings: Settings) -> dict[str, Any]:
    keywords = {name: getattr(settings, name) for name in _weights_of(settings)}
    return keywords if settings.cooccurrence is None else keywords | {"cooccurrence": settings.cooccurrence}


def chosen(trials: Trials, start: Settings, units: Array | slice = slice(None)) -> Settings:
    """Change one weight at a time, judging by those units alone."""
    best = start
    for _ in range(_PASSES):
        for name in _weights_of(start):
            choices = _steps(best, name)
            base, *tallies = (each[units] for each in trials.of(best, *choices))
            merits = [
                _merit(tally, base, is_greater=getattr(choice, name) > getattr(best, name))
                for choice, tally in zip(choices, tallies, strict=True)
            ]
            if max(merits) > 0:
                best = choices[int(np.argmax(merits))]
    return best


def _steps(settings: Settings, name: str) -> list[Settings]:
    """Other values of one weight. A term that grows takes over some smoothing, so it is tried with less."""
    steps = [replace(settings, **{name: value}) for value in _CHOICES[name]]  # type: ignore[arg-type]
    if name == "smoothness":
        return [*steps, replace(settings, smoothness=0.0, colour=0.0, strength=0.0, separation=0.0)]
    less = max((value for value in _CHOICES["smoothness"] if value < settings.smoothness), default=0.0)
    return steps + [
        replace(each, smoothness=less) for each in steps if getattr(each, name) > getattr(settings, name)
    ]


def cross_validated(trials: Trials, start: Settings) -> Array:
    """The tally of each unit under the settings chosen without its fold."""
    by_example = trials.n_units // trials.n_examples if trials.n_examples >= _FOLDS else 1
    folds = np.arange(trials.n_units) // by_example % _FOLDS
    tallies = trials.of(*(chosen(trials, start, folds != fold) for fold in range(_FOLDS)))
    return np.asarray(np.array(tallies)[folds, np.arange(len(folds))])


def _weights_of(settings: Settings) -> list[str]:
    return [name for name in _CHOICES if settings.cooccurrence is not None or name not in _NEED_COOCCURRENCE]


def _merit(tallies: Array, base: Array, *, is_greater: bool) -> float:
    gain = float(mean_iou(tallies) - mean_iou(base))
    return gain - _CAUTION * float(resampled_gains(tallies, base).std()) if is_greater else gain
