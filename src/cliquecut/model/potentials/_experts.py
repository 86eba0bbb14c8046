"""The Field of Experts image prior (Roth and Black, 2005)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import finite_array
from cliquecut._jit import Array, bits_float, float_bits, helper, kernel, multiply_add
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._valued import N_COMPONENTS, OWN_PARAMS, VALUES_START, value_place

# The bits of √½. Subtracting them centres the mantissa on 1, in the range √½ to √2.
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Adding a small integer to the bits of 2⁵², and then subtracting 2⁵², converts it to a float.
_TWO_52_BITS = int(np.float64(2.0**52).view(np.int64))
# ln m = 2 atanh s = 2s + 2s³/3 + ..., with s = (m - 1) / (m + 1). Nine terms reach 1e-15 for |s| < 0.172.
_ATANH_SERIES = tuple(2.0 / n for n in range(17, 0, -2))
_LN2 = math.log(2.0)


@helper
def _log(value: float) -> float:
    """Return ln(value) for value ≥ 1, to 1e-15. Unlike a call of the C library, this vectorises."""
    exponent = (float_bits(value) - _SQRT_HALF_BITS) >> 52
    mantissa = bits_float(float_bits(value) - (exponent << 52))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = multiply_add(series, s * s, coefficient)
    return float(multiply_add(bits_float(exponent + _TWO_52_BITS) - 2.0**52, _LN2, s * series))


@kernel
def _field_of_experts(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the sum over experts; see `CostFunction`. `params` holds each one's α, then its filter."""
    size = len(x)
    out[:] = 0.0
    for start in range(0, len(params), size + 1):
        alpha = params[start]
        taps = params[start + 1 :]
        # For the square patches, a loop of known length lets the one around it vectorise.
        if size == 4:
            _add_expert(x, 4, taps, alpha, out)
        elif size == 9:
            _add_expert(x, 9, taps, alpha, out)
        elif size == 16:
            _add_expert(x, 16, taps, alpha, out)
        else:
            _add_expert(x, size, taps, alpha, out)


@helper
def _add_expert(x: Array, size: int, taps: Array, alpha: float, out: Array) -> None:
    """Add one expert's cost to `out` (count,), for the labels `x` (size, width) and a filter `taps`."""
    for b in range(len(out)):
        response = 0.0
        for j in range(size):
            response = multiply_add(taps[j], float(x[j, b]), response)
        out[b] = multiply_add(alpha, _log(multiply_add(0.5 * response, response, 1.0)), out[b])


@kernel
def _field_of_experts_of_values(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Like `_field_of_experts`, summed over the components of the values."""
    size = len(x)
    out[:] = 0.0
    for start in range(OWN_PARAMS, int(params[VALUES_START]), size + 1):
        alpha = params[start]
        taps = params[start + 1 :]
        for k in range(int(params[N_COMPONENTS])):
            for b in range(len(out)):
                response = 0.0
                for j in range(size):
                    response += taps[j] * params[value_place(x, rows, params, data, j, b) + k]
                out[b] += alpha * _log(1.0 + 0.5 * response * response)


class FieldOfExperts(Potential):
    """The cost `Σ_e alphas[e] · ln(1 + (filters[e] · x)² / 2)`, where x holds the clique's labels.

    Args:
        filters: (experts, clique size), in the order of the clique's members.
        alphas: (experts,), the weight of each.

    Examples:
        One expert that responds to the difference of two pixels.

        >>> prior = cc.FieldOfExperts(filters=[[1, -1]], alphas=[1.0])
        >>> model = cc.Model(np.zeros((2, 8))).add(prior, [(0, 1)])
        >>> model.energy([5, 5]), round(model.energy([5, 7]), 3)
        (0.0, 1.099)

    References:
        S. Roth and M. J. Black, "Fields of Experts: A Framework for Learning Image Priors", CVPR 2005.
    """

    _costs = _field_of_experts
    _costs_of_values = _field_of_experts_of_values
    _whole_for_whole_params = False

    def __init__(self, filters: ArrayLike, alphas: ArrayLike) -> None:
        filters = finite_array("filters", filters)
        alphas = finite_array("alphas", alphas)
        if filters.ndim != 2 or alphas.shape != filters.shape[:1]:
            raise ValueError(
                f"filters has shape {filters.shape} and alphas {alphas.shape}; "
                "expected (experts, clique size) and (experts,)"
            )
        self._size = filters.shape[1]
        self._params = np.column_stack([alphas, filters]).ravel()
        self._arguments = f"{len(alphas)} experts"
