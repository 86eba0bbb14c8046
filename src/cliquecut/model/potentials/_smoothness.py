"""Costs of disagreement between labels. Each kernel is a `CostFunction`, which gives the arrays' shapes."""

import math
from typing import ClassVar

import numpy as np

from cliquecut._checks import number
from cliquecut._jit import Array, helper, kernel
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._valued import N_COMPONENTS, OWN_PARAMS, value_place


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


@kernel
def _potts_of_values(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to 1 where the members' values differ, else to 0."""
    for b in range(len(out)):
        first = value_place(x, rows, params, data, 0, b)
        differs = False
        for j in range(1, len(x)):
            other = value_place(x, rows, params, data, j, b)
            for k in range(int(params[N_COMPONENTS])):
                differs |= params[first + k] != params[other + k]
        out[b] = differs


class Potts(Potential):
    """The cost 0 if all members of a clique have the same label, and 1 otherwise. Cliques may have any size.

    Examples:
        >>> model = cc.Model(np.zeros((3, 4))).add(cc.Potts(), [(0, 1), (1, 2)], weights=[2, 5])
        >>> model.energy([0, 0, 3])
        5.0

        To cluster a graph, give positive weights to edges that attract and negative ones to those that
        repel. The clusters are the connected regions of one label. Those that do not touch may share a
        label, so a dozen labels serve for most graphs.

        >>> rng = np.random.default_rng(0)
        >>> group = np.arange(100) // 20
        >>> edges = rng.integers(100, size=(2000, 2))
        >>> affinity = rng.normal(np.where(group[edges[:, 0]] == group[edges[:, 1]], 1, -1), 0.5)
        >>> labels = cc.solve(cc.Model(np.zeros((100, 12))).add(cc.Potts(), edges, affinity)).labels
        >>> np.array_equal(labels[:, None] == labels, group[:, None] == group)
        True
    """

    _costs = _potts
    _costs_of_values = _potts_of_values
    _is_agreement = True

    def _distance(self) -> tuple[int, float]:
        return 1, 1.0

    def _largest(self, n_labels: int) -> float:
        return 1.0

    def _agreement(self, sizes: Array, n_labels: int) -> tuple[Array, Array]:
        return np.ones(len(sizes)), np.zeros((1, n_labels))


class _Truncated(Potential):
    """The cost `min(|a - b| ** _power, cap)` for a pair of labels a, b."""

    _size = 2
    _power: ClassVar[int]

    def __init__(self, cap: float = math.inf) -> None:
        self._params = np.array([number("cap", cap, minimum=0, finite=False)])
        self._arguments = f"cap={self._params[0]:g}"

    def _distance(self) -> tuple[int, float]:
        return self._power, float(self._params[0])

    def _largest(self, n_labels: int) -> float:
        return min(float(self._params[0]), float(n_labels**self._power))


@helper
def _capped_distances(x: Array, rows: Array, params: Array, data: Array, power: int, out: Array) -> None:
    """Set `out` to `min(Σ |a - b| ** power, cap)`, summed over the components of each pair's values."""
    cap = params[OWN_PARAMS]
    for b in range(len(out)):
        left = value_place(x, rows, params, data, 0, b)
        right = value_place(x, rows, params, data, 1, b)
        distance = 0.0
        for k in range(int(params[N_COMPONENTS])):
            step = abs(params[left + k] - params[right + k])
            distance += step if power == 1 else step * step
        out[b] = min(distance, cap)


@kernel
def _truncated_linear(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the distance of each pair of labels, capped at `params[0]`."""
    left, right = x[0], x[1]
    cap = params[0]
    for b in range(len(out)):
        out[b] = min(abs(float(left[b]) - float(right[b])), cap)


@kernel
def _truncated_linear_of_values(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the capped distance between the values of each pair of labels."""
    _capped_distances(x, rows, params, data, 1, out)


class TruncatedLinear(_Truncated):
    """The cost `min(|a - b|, cap)` for a pair of labels a, b.

    Examples:
        >>> model = cc.Model(np.zeros((2, 10))).add(cc.TruncatedLinear(cap=4), [(0, 1)])
        >>> model.energy([0, 3]), model.energy([0, 9])
        (3.0, 4.0)

        In optical flow each label stands for a vector, whose components are given as `values`.

        >>> first = np.random.default_rng(0).normal(size=(24, 32))
        >>> second = np.roll(first, (2, -1), axis=(0, 1))
        >>> vectors = np.mgrid[-3:4, -3:4].reshape(2, -1).T
        >>> unary = np.stack([abs(np.roll(second, -v, axis=(0, 1)) - first) for v in vectors], axis=-1)
        >>> model = cc.Model(unary).add(cc.TruncatedLinear(4), cc.Neighbors(4), 0.3, values=tuple(vectors.T))
        >>> flow = vectors[cc.solve(model).labels]
        >>> flow[10, 10].tolist()
        [2, -1]
    """

    _costs = _truncated_linear
    _costs_of_values = _truncated_linear_of_values
    _power = 1


@kernel
def _truncated_quadratic(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the squared distance of each pair of labels, capped at `params[0]`."""
    left, right = x[0], x[1]
    cap = params[0]
    for b in range(len(out)):
        step = float(left[b]) - float(right[b])
        out[b] = min(step * step, cap)


@kernel
def _truncated_quadratic_of_values(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the capped squared distance between the values of each pair of labels."""
    _capped_distances(x, rows, params, data, 2, out)


class TruncatedQuadratic(_Truncated):
    """The cost `min((a - b)², cap)` for a pair of labels a, b.

    Examples:
        >>> model = cc.Model(np.zeros((2, 10))).add(cc.TruncatedQuadratic(cap=20), [(0, 1)])
        >>> model.energy([0, 3]), model.energy([0, 9])
        (9.0, 20.0)
    """

    _costs = _truncated_quadratic
    _costs_of_values = _truncated_quadratic_of_values
    _power = 2


@kernel
def _curvature(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to each triple's capped squared second difference. `params` is the cap and `max_step`."""
    left = x[0]
    middle = x[1]
    right = x[2]
    cap = params[0]
    max_step = params[1]
    for b in range(len(out)):
        before = float(middle[b]) - float(left[b])
        after = float(right[b]) - float(middle[b])
        curvature = min((after - before) * (after - before), cap)
        out[b] = cap if max(abs(before), abs(after)) > max_step else curvature


@kernel
def _curvature_of_values(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Like `_curvature`. The squares are summed over the components, and `max_step` limits each one."""
    cap = params[OWN_PARAMS]
    max_step = params[OWN_PARAMS + 1]
    for b in range(len(out)):
        left = value_place(x, rows, params, data, 0, b)
        middle = value_place(x, rows, params, data, 1, b)
        right = value_place(x, rows, params, data, 2, b)
        curvature = 0.0
        steepest = 0.0
        for k in range(int(params[N_COMPONENTS])):
            before = params[middle + k] - params[left + k]
            after = params[right + k] - params[middle + k]
            curvature += (after - before) * (after - before)
            steepest = max(steepest, abs(before), abs(after))
        out[b] = cap if steepest > max_step else min(curvature, cap)


class Curvature(Potential):
    """The cost `min((a - 2b + c)², cap)` for three labels in a row, so slopes are free.

    A step `|a - b|` or `|b - c|` above `max_step` costs `cap` whatever the curvature.

    Examples:
        >>> model = cc.Model(np.zeros((3, 10))).add(cc.Curvature(cap=20), cc.Stencil([0, 1, 2]))
        >>> model.energy([1, 3, 5]), model.energy([1, 3, 3])
        (0.0, 4.0)

        In stereo from proposals, each label is a whole map of real disparities, given as `values`.
        Here two of three planes form a roof.

        >>> lines = [cc.Stencil([(0, 0), (0, 1), (0, 2)]), cc.Stencil([(0, 0), (1, 0), (2, 0)])]
        >>> x = np.indices((12, 16))[1]
        >>> proposals = np.stack([0.4 * x, 6 - 0.4 * x, np.full(x.shape, 1.5)], axis=-1)
        >>> roof = proposals[..., :2].min(axis=-1)
        >>> measured = np.random.default_rng(0).normal(roof, 0.3)
        >>> model = cc.Model(abs(proposals - measured[..., None]))
        >>> for line in lines:
        ...     model = model.add(cc.Curvature(1), line, 2, values=proposals)
        >>> labels = cc.solve(model).labels
        >>> disparity = np.take_along_axis(proposals, labels[..., None], axis=-1)[..., 0]
        >>> print(abs(disparity - roof).mean() < 0.1)
        True

        In registration, each label is the displacement of a control point, and a stretch costs nothing.
        Here the middle point has no evidence, and follows the others.

        >>> shifts = np.mgrid[-1:2, -1:2].reshape(2, -1).T
        >>> stretch = np.moveaxis(np.mgrid[-1:2, -1:2], 0, -1)
        >>> unary = abs(stretch[:, :, None] - shifts).sum(axis=-1)
        >>> unary[1, 1] = 0
        >>> model = cc.Model(unary)
        >>> for line in lines:
        ...     model = model.add(cc.Curvature(4), line, values=tuple(shifts.T))
        >>> np.array_equal(shifts[cc.solve(model).labels], stretch)
        True
    """

    _costs = _curvature
    _costs_of_values = _curvature_of_values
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
