"""Whether the range of disparities that the user gave suits the pair, judged on some of its rows."""

import warnings

import numpy as np

from cliquecut.vision._job import Array
from cliquecut.vision._matching import matching_cost

_ROWS, _RUN = 48, 15  # pixels are compared in runs of this length
_CLEARLY = 0.6  # of the best cost within the range
_MANY = 0.05  # of the pixels


def check_range(left: Array, right: Array, disparities: range) -> None:
    """Refuse a pair that seems swapped, and warn if many pixels match clearly better outside the range."""
    from scipy.ndimage import uniform_filter1d

    step, width = max(1, len(left) // _ROWS), left.shape[1]

    def runs(first: Array, second: Array, among: range) -> Array:
        cost = matching_cost(first[::step], second[::step], among)
        return np.asarray(uniform_filter1d(cost, _RUN, axis=1, output=np.float32))

    inside = runs(left, right, disparities).min(axis=2)
    if disparities[0] >= 0 and runs(right, left, disparities).min(axis=2).mean() < 0.85 * inside.mean():
        raise ValueError(
            "left and right seem to be swapped: they match much better the other way round. "
            "If the disparities are negative, give a negative minimum"
        )
    margin = max(len(disparities), min(width // 4, 256))
    wider = range(max(1 - width, disparities.start - margin), min(width, disparities.stop + margin))
    costs = runs(left, right, wider)
    best = np.array(wider)[costs.argmin(axis=2)]
    # Near the sides a pixel's true match may be out of sight.
    columns = np.arange(width)
    is_seen = (columns >= disparities[-1]) & (columns < width + disparities[0])
    outside = best[(costs.min(axis=2) < _CLEARLY * inside) & is_seen]
    if len(outside) > _MANY * best.size:
        low, high = np.percentile(outside, [10, 90], method="nearest")
        warnings.warn(
            f"{len(outside) / best.size:.0%} of the pixels match best outside the disparities "
            f"{disparities[0]} to {disparities[-1]}, most of them at {low} to {high}; widen the range"
            + ", which may be negative"
            * bool(low < 0),
            stacklevel=4,
        )
