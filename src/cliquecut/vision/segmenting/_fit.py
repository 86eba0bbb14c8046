"""Choosing the weights of `segment` from labelled examples, by coordinate ascent on the mean IoU."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import integer
from cliquecut._host import usable_cores
from cliquecut.vision._arrays import Array
from cliquecut.vision.segmenting._accuracy import bootstrap_gains, mean_iou
from cliquecut.vision.segmenting._scene import Settings
from cliquecut.vision.segmenting._trials import Trials, checked_example, ignored_values

BEST_SCORE_ALONE = Settings(smoothness=0)
_WEIGHTS_OF_COOCCURRENCE = ("separation", "strength")

# The search uses round values, chosen with MSRC-21 in view (docs/benchmarks.md).
# The values that are tried for each weight, in the order in which the weights are visited.
_GRID: dict[str, tuple[float, ...]] = {
    "colour": (0.0, 0.5, 1.0, 2.0),
    "dense": (0.0, 3.0, 10.0),
    "reach": (3.0, 12.0, 48.0),
    "separation": (0.0, 3.0),
    "strength": (0.0, 1 / 3, 1.0),
    "smoothness": (0.0, 1 / 32, 1 / 8, 1 / 4, 1 / 2, 1.0, 2.0),
}
# The search begins at the best of the defaults and these. The first suits MSRC-21's validation images, and
# spares a few examples the task of proving each of its weights.
_OTHER_STARTS = ({"colour": 1.0, "dense": 3.0, "smoothness": 0.5}, {"smoothness": 0.0})
_PASSES = 2  # visits to each weight
# The standard errors by which a change must win. In fits to 3 to 25 validation images, 1 did better on the
# others than 0.5. Co-occurrence gains in few pictures, so its gain is always uncertain, and it needs less.
_MARGIN = 1.0
_COOCCURRENCE_MARGIN = 0.5
_FOLDS = 3  # for cross-validation; each fold repeats the search


def fit(
    examples: Iterable[tuple[ArrayLike, ArrayLike | None, ArrayLike]],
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
    """Choose the weights of `segment` that give labelled examples a high mean IoU.

    It chooses `smoothness`, `colour`, `dense` and `reach` and, if there are co-occurrence costs, `strength`
    and `separation`. The IoU is taken over the pixels of all examples together.

    It starts from the best of three settings: the defaults, `colour=1, dense=3, smoothness=0.5`, and no
    smoothing. To guard against chance, it then changes a weight only if the gain exceeds its bootstrap
    standard error, or half of that for co-occurrence.

    Args:
        examples: (scores, image, true labels), from pictures that the classifier was not trained on.
            As for `segment`, the scores may be a label map, and the image None.
        ignore: values of the truth that mean unlabelled, such as 255. Negative values always do.
        cooccurrence: costs for each pixel, as `learn_cooccurrence` gives by default.
        class_axis: as for `segment`.
        kind: as for `segment`.
        spacing: as for `segment`.
        stretch: as for `segment`.
        threads: the most cores to use; by default, all that the process may use.
        progress: show a progress bar.

    Returns:
        Keywords for `segment(scores, image, **settings)`: the weights, and those of the arguments above
        that were given and that `segment` shares.

    Examples:
        The true classes are the two halves of the image, and the classifier is wrong at one pixel.

        >>> truth = np.zeros((8, 10), int)
        >>> truth[:, 5:] = 1
        >>> image = 200.0 * truth
        >>> scores = np.where(truth[..., None] == [0, 1], 0.8, 0.2)
        >>> scores[3, 1] = [0.4, 0.6]
        >>> settings = vision.fit([(scores, image, truth)])
        >>> sorted(settings)
        ['colour', 'dense', 'reach', 'smoothness']
        >>> np.array_equal(vision.segment(scores, image, **settings), truth)
        True
    """
    given = {"class_axis": class_axis, "kind": kind, "spacing": spacing, "stretch": stretch or None}
    input_options = {name: value for name, value in given.items() if value is not None}
    workers = usable_cores() if threads is None else integer("threads", threads, minimum=1)
    start = Settings(cooccurrence=cooccurrence, strength=0.0)
    ignored = ignored_values(ignore)
    checked = (
        checked_example(f"examples[{i}]", triple, ignored, input_options) for i, triple in enumerate(examples)
    )
    n_classes = None if cooccurrence is None else len(cooccurrence.pairs)
    best = choose_settings(Trials(checked, workers, progress, n_classes), start)
    return fitted_keywords(best) | input_options


def fitted_keywords(settings: Settings) -> dict[str, Any]:
    """Return the fitted weights, and any co-occurrence costs, as keywords of `segment`."""
    keywords = {name: getattr(settings, name) for name in _fitted_weights(settings)}
    if settings.cooccurrence is not None:
        keywords["cooccurrence"] = settings.cooccurrence
    return keywords


def choose_settings(trials: Trials, start: Settings, units: Array | slice = slice(None)) -> Settings:
    """Take the best of a few starting points, and improve it one weight at a time.

    Args:
        units: (n_units,) bool, the sampling units to judge by; by default all.
    """
    starts = [start, *(replace(start, **weights) for weights in _OTHER_STARTS)]  # type: ignore[arg-type]
    best = starts[int(np.argmax([mean_iou(overlaps[units]) for overlaps in trials.overlaps(*starts)]))]
    for _ in range(_PASSES):
        for name in _fitted_weights(start):
            candidates = _candidates(best, name)
            baseline, *results = (overlaps[units] for overlaps in trials.overlaps(best, *candidates))
            margin = _COOCCURRENCE_MARGIN if name in _WEIGHTS_OF_COOCCURRENCE else _MARGIN
            gains = [
                mean_iou(overlaps) - mean_iou(baseline) - margin * bootstrap_gains(overlaps, baseline).std()
                for overlaps in results
            ]
            if max(gains) > 0:
                best = candidates[int(np.argmax(gains))]
    return best


def cross_validate(trials: Trials, start: Settings) -> Array:
    """Return each unit's overlaps under the settings chosen without its fold, as (n_units, 2, n_classes)."""
    # The strips of one example stay in one fold, unless there are too few examples to fill the folds.
    group_size = trials.n_units // trials.n_examples if trials.n_examples >= _FOLDS else 1
    units = np.arange(trials.n_units)
    fold_of_unit = units // group_size % _FOLDS
    settings = [choose_settings(trials, start, fold_of_unit != fold) for fold in range(_FOLDS)]
    overlaps_by_fold = np.array(trials.overlaps(*settings))
    return np.asarray(overlaps_by_fold[fold_of_unit, units])


def _fitted_weights(settings: Settings) -> list[str]:
    """List the names of the weights that have an effect under these settings."""
    if settings.cooccurrence is None:
        return [name for name in _GRID if name not in _WEIGHTS_OF_COOCCURRENCE]
    return list(_GRID)


def _candidates(settings: Settings, name: str) -> list[Settings]:
    """List the settings to try when one weight is visited."""
    candidates = [replace(settings, **{name: value}) for value in _GRID[name]]  # type: ignore[arg-type]
    if name == "reach":
        return candidates if settings.dense else [settings]
    if name == "smoothness":
        all_off = replace(settings, smoothness=0.0, colour=0.0, dense=0.0, strength=0.0, separation=0.0)
        return [*candidates, all_off]
    # A term that grows takes over some of the smoothing, so it is also tried with the next lower smoothness.
    lower = max((value for value in _GRID["smoothness"] if value < settings.smoothness), default=0.0)
    raised = [candidate for candidate in candidates if getattr(candidate, name) > getattr(settings, name)]
    return candidates + [replace(candidate, smoothness=lower) for candidate in raised]
