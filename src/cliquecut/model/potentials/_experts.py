"""The Field of Experts image prior (Roth and Black, 2005)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import finite_array
from cliquecut._jit import Array, bits_float, float_bits, helper, kernel, multiply_add
from cliquecut.model.potentials._base import Potential

_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_TWO_52_BITS = int(np.float64(2.0**52).view(np.int64))
_ATANH_SERIES = tuple(2.0 / n for n in range(17, 0, -2))
_LN2 = math.log(2.0)


@helper
def _log(value: float) -> float:
    """ln(value) for value ≥ 1, to 1e-15. Unlike a call of the C library, this vectorises."""
    exponent = (float_bits(value) - _SQRT_HALF_BITS) >> 52
    mantissa = bits_float(float_bits(value) - (exponent << 52))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = multiply_add(series, s * s, coefficient)
    return float(multiply_add(bits_float(exponent + _TWO_52_BITS) - 2.0**52, _LN2, s * series))


@kernel
def _field_of_experts(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the sum over experts. `params` is, for each, its α and then its filter."""
    size = len(x)
    out[:] = 0.0
    for start in range(0, len(params), size + 1):
        alpha, taps = params[start], params[start + 1 :]
        if size == 4:  # the usual 2×2 patch: a loop of known length lets the one around it vectorise
            _add_expert(x, 4, taps, alpha, out)
        else:
            _add_expert(x, size, taps, alpha, out)


@helper
def _add_expert(x: Array, size: int, taps: Array, alpha: float, out: Array) -> None:
    for b in range(len(out)):
        response = 0.0
        for j in range(size):
            response = multiply_add(taps[j], float(x[j, b]), response)
        out[b] = multiply_add(alpha, _log(multiply_add(0.5 * response, response, 1.0)), out[b])


class FieldOfExperts(Potential):
    """`Σ_e alphas[e] · ln(1 + (filters[e] · x)² / 2)`, where x holds the clique's labels.

    Args:
        filters: (experts, clique size), in the order of the clique's members.
        alphas: (experts,).
    """

    _costs = _field_of_experts
    _whole_for_whole_params = False

    def __init__(self, filters: ArrayLike, alphas: ArrayLike) -> None:
        filters, alphas = finite_array("filters", filters), finite_array("alphas", alphas)
        if filters.ndim != 2 or alphas.shape != filters.shape[:1]:
            raise ValueError(
                f"filters has shape {filters.shape} and alphas {alphas.shape}; "
                "expected (experts, clique size) and (experts,)"
            )
        self._size = filters.shape[1]
        self._params = np.column_stack([alphas, filters]).ravel()
        self._arguments = f"{len(alphas)} experts"
