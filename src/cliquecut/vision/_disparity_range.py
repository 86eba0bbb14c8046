"""A check, on a sample of rows, that the user's range of disparities suits the stereo pair."""

import warnings

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision._matching import matching_cost

# These are round values, chosen by hand. They decide only the error and the warning, never a disparity.
_SAMPLED_ROWS = 48  # about this many rows are matched
_WINDOW = 15  # matching costs are averaged over this many pixels along a row
_SWAPPED_RATIO = 0.85  # the pair is swapped if exchanging it takes the mean best cost below this share
_BETTER_RATIO = 0.6  # a match is clearly better if it costs less than this share of the best in the range
_WARNING_SHARE = 0.05  # warn if more than this share of the pixels have such a match


def check_range(left: Array, right: Array, disparities: range) -> None:
    """Refuse a pair that seems swapped, and warn if many pixels match clearly better outside the range.

    Args:
        left: (height, width, channels), from 0 to 255.
        right: likewise.
    """
    from scipy.ndimage import uniform_filter1d

    row_step = max(1, len(left) // _SAMPLED_ROWS)
    width = left.shape[1]

    def window_costs(first: Array, second: Array, among: range) -> Array:
        cost = matching_cost(first[::row_step], second[::row_step], among)
        return np.asarray(uniform_filter1d(cost, _WINDOW, axis=1, output=np.float32))

    best_inside = window_costs(left, right, disparities).min(axis=2)
    if disparities[0] >= 0:
        best_swapped = window_costs(right, left, disparities).min(axis=2)
        if best_swapped.mean() < _SWAPPED_RATIO * best_inside.mean():
            raise ValueError(
                "left and right seem to be swapped: they match much better the other way round. "
                "If the disparities are negative, give a negative minimum"
            )

    margin = max(len(disparities), min(width // 4, 256))
    wider = range(max(1 - width, disparities.start - margin), min(width, disparities.stop + margin))
    costs = window_costs(left, right, wider)
    best_disparity = np.array(wider)[costs.argmin(axis=2)]
    # Near the sides, a pixel's true match may lie outside the other image.
    columns = np.arange(width)
    is_visible = (columns >= disparities[-1]) & (columns < width + disparities[0])
    is_better_outside = costs.min(axis=2) < _BETTER_RATIO * best_inside
    outside = best_disparity[is_better_outside & is_visible]
    if len(outside) > _WARNING_SHARE * best_disparity.size:
        low, high = np.percentile(outside, [10, 90], method="nearest")
        advice = "widen the range, which may be negative" if low < 0 else "widen the range"
        warnings.warn(
            f"{len(outside) / best_disparity.size:.0%} of the pixels match best outside the disparities "
            f"{disparities[0]} to {disparities[-1]}, most of them at {low} to {high}; {advice}",
            stacklevel=4,
        )
