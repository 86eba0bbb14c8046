"""Hard label maps in place of scores: telling one from scores, and numbering its classes.

A map holds codes, such as 11, 21 and 82. The model's labels are their positions in the list of all codes.
"""

import numpy as np

from cliquecut._checks import is_whole, refuse_where, whole_array
from cliquecut.vision._arrays import Array
from cliquecut.vision.segmenting._boundaries import axis_steps, edge_ends

# These round values tell label maps from scores that were rounded to integers.
_FEW_VALUES = 4  # an array with no more values than this is a label map, however noisy
_MANY_VALUES = 64  # one with more values than this, all within a byte, may well be scores
_LEAST_AGREEMENT = 0.3  # the share of a label map's neighbours that are equal; noise in 45% leaves this


def looks_like_labels(values: Array) -> bool:
    """Return True if the (*cells) values are the codes of classes, and not rounded scores."""
    if values.dtype.kind == "f":
        known = values[~np.isnan(values)]
        # Floats from 0 to 1 are probabilities, and negative ones are logits.
        if not (known.size and is_whole(known) and known.min() >= 0 and 1 < known.max() < np.inf):
            return False
    distinct = np.unique(values)
    codes = distinct[distinct >= 0].astype(np.float64)
    n_negative = np.count_nonzero(distinct < 0)
    if n_negative > 1 or (n_negative and len(codes) < 2):
        return False  # logits: a map has one value for no class, and some classes
    if len(codes) <= _FEW_VALUES:
        return True
    is_scale_of_greys = codes[-1] == 255 and np.ptp(np.diff(codes)) <= 1
    if is_scale_of_greys or (len(codes) > _MANY_VALUES and codes[-1] <= 255):
        return False

    # Sure scores are equal to their neighbours too, so the least and the greatest value do not count.
    is_between = (values > codes[0]) & (values < codes[-1])
    n_equal = 0
    n_pairs = 0
    for step in axis_steps(values.ndim):
        counts = edge_ends(is_between, step)[0]
        n_equal += int(np.count_nonzero(counts & np.equal(*edge_ends(values, step))))
        n_pairs += int(np.count_nonzero(counts))
    return bool(n_equal >= _LEAST_AGREEMENT * n_pairs)


def checked_label_map(values: Array) -> Array:
    """Return (*cells, 1) values as (*cells) signed integers. NaN becomes -1, which is no class."""
    if values.shape[-1] > 1:
        raise ValueError(f"the label map has {values.shape[-1]} channels; expected one code for each pixel")
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values) | (values < 0), -1, values)
    codes = whole_array("the label map", values[..., 0])
    return codes.astype(np.int32 if np.can_cast(codes.dtype, np.int32) else np.int64, copy=False)


def class_codes(found: Array, n_classes: int | None) -> Array:
    """List the code of each class, given the sorted codes that some label maps hold.

    Args:
        n_classes: the number of classes that other arguments give costs for, if any do.
    """
    if n_classes is None or len(found) == n_classes:
        return found if len(found) else np.zeros(1, found.dtype)
    if found.max(initial=0) < n_classes:
        return np.arange(n_classes, dtype=found.dtype)
    raise ValueError(
        f"there are costs for {n_classes} classes, but the label map has {len(found)} codes up to "
        f"{found[-1]}; expected codes below {n_classes}, or costs for each code in rising order"
    )


def labels_of_codes(name: str, values: Array, codes: Array) -> Array:
    """Return each value's position among the (n_classes,) codes as int32, and -1 for negative values."""
    order = np.argsort(codes).astype(np.int32)
    labels: Array = order[np.searchsorted(codes[order], values).clip(max=len(codes) - 1)]
    if np.array_equal(codes, np.arange(len(codes))):
        expected = f"a class below {len(codes)}"
    else:
        expected = f"the code of a class, one of {np.array2string(codes, separator=', ', threshold=20)}"
    refuse_where(name, values, (values >= 0) & (codes[labels] != values), f"{expected}, or a value to ignore")
    labels[values < 0] = -1
    return labels
