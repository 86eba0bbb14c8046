"""Costs of disagreement between labels."""

import math
from typing import ClassVar

import numpy as np

from cliquecut._checks import number
from cliquecut._jit import Array, kernel
from cliquecut.model.potentials._base import Potential


@kernel
def _potts(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to 1 where a column of `x` holds several labels, else to 0."""
    first, last = x[0], x[len(x) - 1]
    for b in range(len(out)):
        out[b] = first[b] != last[b]
    for j in range(1, len(x) - 1):
        other = x[j]
        for b in range(len(out)):
            out[b] = 1.0 if first[b] != other[b] else out[b]


class Potts(Potential):
    """0 if all members of the clique have the same label, else 1. Cliques may have any size."""

    _costs = _potts
    _is_agreement = True

    def _distance(self) -> tuple[int, float]:
        return 1, 1.0

    def _largest(self, n_labels: int) -> float:
        return 1.0

    def _agreement(self, sizes: Array, n_labels: int) -> tuple[Array, Array]:
        return np.ones(len(sizes)), np.zeros((1, n_labels))


class _Truncated(Potential):
    _size = 2
    _power: ClassVar[int]

    def __init__(self, cap: float = math.inf) -> None:
        self._params = np.array([number("cap", cap, minimum=0, finite=False)])
        self._arguments = f"cap={self._params[0]:g}"

    def _distance(self) -> tuple[int, float]:
        return self._power, float(self._params[0])

    def _largest(self, n_labels: int) -> float:
        return min(float(self._params[0]), float(n_labels**self._power))


@kernel
def _truncated_linear(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the distance of each pair of labels, capped at `params[0]`."""
    left, right, cap = x[0], x[1], params[0]
    for b in range(len(out)):
        out[b] = min(abs(float(left[b]) - float(right[b])), cap)


class TruncatedLinear(_Truncated):
    """`min(|a - b|, cap)` for a pair of labels a, b."""

    _costs = _truncated_linear
    _power = 1


@kernel
def _truncated_quadratic(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the squared distance of each pair of labels, capped at `params[0]`."""
    left, right, cap = x[0], x[1], params[0]
    for b in range(len(out)):
        step = float(left[b]) - float(right[b])
        out[b] = min(step * step, cap)


class TruncatedQuadratic(_Truncated):
    """`min((a - b)², cap)` for a pair of labels a, b."""

    _costs = _truncated_quadratic
    _power = 2


@kernel
def _curvature(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to each triple's capped squared bend. `params` is the cap and the largest step."""
    left, middle, right, cap, max_step = x[0], x[1], x[2], params[0], params[1]
    for b in range(len(out)):
        before, after = float(middle[b]) - float(left[b]), float(right[b]) - float(middle[b])
        bend = min((after - before) * (after - before), cap)
        out[b] = cap if max(abs(before), abs(after)) > max_step else bend


class Curvature(Potential):
    """`min((a - 2b + c)², cap)` for three labels in a row, so slopes are free.

    A step `|a - b|` or `|b - c|` above `max_step` costs `cap` whatever the curvature.
    """

    _costs = _curvature
    _size = 3

    def __init__(self, cap: float, max_step: float = math.inf) -> None:
        cap = number("cap", cap, minimum=0, finite=False)
        max_step = number("max_step", max_step, minimum=0, finite=False)
        self._params = np.array([cap, max_step])
        self._arguments = f"cap={cap:g}, max_step={max_step:g}"

    def _largest(self, n_labels: int) -> float:
        return float(self._params[0])

    def _forbids(self) -> Array:
        return np.array([self._params[0] == math.inf and self._params[1] < math.inf])
