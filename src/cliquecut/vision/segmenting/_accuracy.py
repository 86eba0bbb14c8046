"""Mean intersection over union, and how much of a difference in it may be chance.

A tally has the shape (units, 2, classes): for each example, or part of one, each class's intersection and
union with the truth. Units are what the bootstrap draws.
"""

import numpy as np

from cliquecut.vision._job import Array

_DRAWS = 400


def tally(labels: Array, truth: Array, n_classes: int) -> Array:
    """(2, classes), over the pixels whose truth is not negative."""
    found, true = labels[truth >= 0], truth[truth >= 0]
    both = np.bincount(true[found == true], minlength=n_classes)
    either = np.bincount(true, minlength=n_classes) + np.bincount(found, minlength=n_classes) - both
    return np.stack([both, either])


def mean_iou(tallies: Array, counts: Array | None = None) -> Array:
    """In percent, with each unit taken `counts[..., unit]` times.

    The mean is over the classes that the tallies' truth or labels hold.
    """
    total = np.tensordot(np.ones(len(tallies)) if counts is None else counts, tallies, 1)
    both, either = total[..., 0, :], total[..., 1, :]
    return np.asarray(100 * (both / np.maximum(either, 1)).sum(axis=-1) / (either > 0).sum(axis=-1).clip(1))


def resampled_gains(tallies: Array, base: Array) -> Array:
    """The gain in mean IoU over `base`, for each of some hundreds of bootstrap draws."""
    counts = np.random.default_rng(0).multinomial(len(base), np.full(len(base), 1 / len(base)), _DRAWS)
    return np.asarray(mean_iou(tallies, counts) - mean_iou(base, counts))


def gain_interval(tallies: Array, base: Array) -> tuple[float, float]:
    """A 95% bootstrap interval."""
    low, high = np.percentile(resampled_gains(tallies, base), [2.5, 97.5])
    return float(low), float(high)
