"""Mean intersection over union (IoU), and a bootstrap of the difference between two methods.

The sampling units of the bootstrap are examples, or strips of them. An array of `overlaps` has the shape
(n_units, 2, n_classes). It counts the pixels in each class's intersection and union with the truth.
"""

import numpy as np

from cliquecut.vision._arrays import Array

# The number of bootstrap samples. A round choice, which leaves ten in each tail of a 95% interval.
_BOOTSTRAP_SAMPLES = 400


def count_overlaps(labels: Array, truth: Array, n_classes: int) -> Array:
    """Return one unit's (2, n_classes) intersections and unions. Pixels of negative truth do not count."""
    is_known = truth >= 0
    predicted = labels[is_known]
    true = truth[is_known]
    intersection = np.bincount(true[predicted == true], minlength=n_classes)
    total = np.bincount(true, minlength=n_classes) + np.bincount(predicted, minlength=n_classes)
    return np.stack([intersection, total - intersection])


def mean_iou(overlaps: Array, repeats: Array | None = None) -> Array:
    """Return the mean IoU in percent, over the classes that occur in the truth or in the labels.

    Args:
        repeats: (..., n_units), how often each unit counts; by default once. The result has the shape (...).
    """
    if repeats is None:
        repeats = np.ones(len(overlaps))
    total = np.tensordot(repeats, overlaps, 1)
    intersection = total[..., 0, :]
    union = total[..., 1, :]
    n_present = (union > 0).sum(axis=-1).clip(1)
    return np.asarray(100 * (intersection / np.maximum(union, 1)).sum(axis=-1) / n_present)


def bootstrap_gains(overlaps: Array, baseline: Array) -> Array:
    """Return the gain in mean IoU over the baseline's overlaps, for each bootstrap sample of the units."""
    n_units = len(baseline)
    repeats = np.random.default_rng(0).multinomial(n_units, np.full(n_units, 1 / n_units), _BOOTSTRAP_SAMPLES)
    return np.asarray(mean_iou(overlaps, repeats) - mean_iou(baseline, repeats))


def gain_interval(overlaps: Array, baseline: Array) -> tuple[float, float]:
    """Return a 95% bootstrap interval for the gain in mean IoU."""
    low, high = np.percentile(bootstrap_gains(overlaps, baseline), [2.5, 97.5])
    return float(low), float(high)
