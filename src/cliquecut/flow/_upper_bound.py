"""The submodular upper bound of SoSPD, as a public function of one table."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import cost_array, real_array, refuse_where
from cliquecut._jit import Array
from cliquecut._limits import check_limit
from cliquecut.flow._bounds import raise_levels

_MOST_BITS = 12  # the largest k, since a sweep takes k**2 * 2**k steps; a round choice
_INTEGER_BITS = 52  # integers are below 2 ** this, which leaves the sweeps room to grow within int64
_FLOAT_BITS = 44  # floats are rounded up to this many bits, so that sums stay exact in float64's 53


def submodular_upper_bound(table: ArrayLike) -> Array:
    """Bound a function of k bits from above by a submodular one, as SoSPD does for each clique.

    The result g is at least `table` everywhere, equals it where no bit or every bit is set, and is at most
    `table.max()` where one bit is set. It comes from Algorithm 1 of the paper's supplement. If that misses
    the last condition, the result is the supplement's fallback: `table.max()` everywhere but at the two ends.

    Args:
        table: shape `(2,) * k`, with k at most 12. Integers must be below 2**52 in size.

    Returns:
        A new array of the same shape: int64 for integers, and float64 for floats. A table that is submodular
        already keeps its values.

    Examples:
        This table is not submodular, since 0 + 4 > 1 + 1. Its mixed entries are raised.

        >>> cc.submodular_upper_bound([[0, 1], [1, 4]]).tolist()
        [[0, 2], [2, 4]]

    References:
        A. Fix, C. Wang and R. Zabih, "A Primal-Dual Algorithm for Higher-Order Multilabel Markov Random
        Fields", CVPR 2014, and its supplement.
    """
    given = real_array("table", table)
    if given.shape != (2,) * given.ndim:
        raise ValueError(f"table has shape {given.shape}; expected (2,) * k")
    check_limit("clique size", given.ndim, _MOST_BITS, "split the clique")
    if given.dtype.kind == "f":
        values = cost_array("table", given)
    else:
        too_large = np.abs(given.astype(np.float64)) >= 2**_INTEGER_BITS
        refuse_where("table", given, too_large, f"an integer below 2**{_INTEGER_BITS} in size, or floats")
        values = given.astype(np.int64, order="C")
    if _is_submodular(values):
        return values
    largest = values.max()
    singles = 1 << np.arange(values.ndim)
    if largest < math.inf:
        bound = _sweep(values) if values.dtype.kind == "i" else _sweep_floats(values)
        if bound.flat[singles].max() <= largest and _is_submodular(bound):
            return bound
    values.flat[1:-1] = largest
    return values


def _sweep(values: Array) -> Array:
    """Return Algorithm 1's bound of an int64 table, (2,) * k."""
    column = values.reshape(-1, 1).copy()
    raise_levels(column, values.ndim, 1, np.empty_like(column), np.zeros(1, np.int64))
    return column.reshape(values.shape)


def _sweep_floats(values: Array) -> Array:
    """Sweep on a binary grid coarse enough that the sums of its points are exact."""
    shift = _FLOAT_BITS - math.frexp(np.abs(values).max())[1]
    rounded = np.ceil(np.ldexp(values, shift)).astype(np.int64)
    swept = _sweep(rounded)
    bound = np.ldexp(swept.astype(np.float64), -shift)
    # Rounding up must not lift the two ends, nor push an entry that was left alone past the maximum.
    bound = np.where(swept == rounded, np.minimum(bound, values.max()), bound)
    bound.flat[[0, -1]] = values.flat[[0, -1]]
    return np.maximum(bound, values)


def _is_submodular(values: Array) -> bool:
    """Return True if a table, (2,) * k, is submodular. Floats are halved so that no sum overflows."""
    for pair in itertools.combinations(range(values.ndim), 2):
        g = np.moveaxis(values, pair, (0, 1))
        g = g / 2 if g.dtype.kind == "f" else g
        if (g[0, 0] + g[1, 1] > g[0, 1] + g[1, 0]).any():
            return False
    return True
