"""A list of the labels that each variable may take."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import cost_array, integer, refuse_where, whole_array
from cliquecut._jit import Array
from cliquecut._limits import MAX_TABLE_ENTRIES, MAX_VARIABLES, check_limit

_MOST_LABELS = 2**26  # solvers keep a few numbers for each label, listed or not


class Candidates:
    """Unary costs for the allowed pairs of variable and label only; all other pairs are forbidden.

    Give it to `Model` in place of an array. Time and memory then follow the number of pairs. Potentials,
    label-set costs, `init` and results use the same label numbers as `labels`. The arrays are copied.

    Args:
        variables: each pair's variable, as a flat C-order index. Pairs may come in any order, each once.
            Every variable inside the model's mask needs at least one.
        labels: each pair's label.
        costs: each pair's cost. `inf` forbids it, until an `Incremental` sets another.
        shape: the shape of a labelling; by default, one axis that ends at the highest variable.
        n_labels: by default, one more than the highest label.
    """

    def __init__(
        self,
        variables: ArrayLike,
        labels: ArrayLike,
        costs: ArrayLike,
        *,
        shape: int | Sequence[int] | None = None,
        n_labels: int | None = None,
    ) -> None:
        variables, labels = whole_array("variables", variables), whole_array("labels", labels)
        costs = cost_array("costs", costs)
        if variables.ndim != 1 or not variables.shape == labels.shape == costs.shape:
            raise ValueError(
                f"variables, labels and costs have shapes {variables.shape}, {labels.shape} and "
                f"{costs.shape}; expected three flat arrays of one length"
            )
        check_limit("candidates", len(costs), MAX_TABLE_ENTRIES, "list fewer")
        self._shape = (_extent(variables),) if shape is None else _checked_shape(shape)
        self._n_labels = (
            max(1, _extent(labels)) if n_labels is None else integer("n_labels", n_labels, minimum=1)
        )
        n = math.prod(self._shape)
        _check_range("variables", variables, n, "a flat index")
        _check_range("labels", labels, self._n_labels, "a label")
        check_limit("variables", n, MAX_VARIABLES, "number them from 0 without gaps")
        check_limit("labels", self._n_labels, _MOST_LABELS, "number them from 0 without gaps")
        order = _sorting(variables, labels, self._n_labels)
        variables, self._labels, self._costs = variables[order], labels[order].astype(np.int32), costs[order]
        # The variables that are listed, and where the pairs of each begin; then the end of all.
        firsts = np.flatnonzero(np.append(len(variables) > 0, variables[1:] != variables[:-1]))
        self._listed, self._start = variables[firsts].astype(np.int64), np.append(firsts, len(variables))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Candidates are not an array; they are the unaries of a Model that is held in memory")

    def __repr__(self) -> str:
        return f"Candidates({len(self._costs):,} pairs, shape={self._shape}, n_labels={self._n_labels})"


def _extent(indices: Array) -> int:
    return max(0, int(indices.max()) + 1) if len(indices) else 0


def _checked_shape(shape: Any) -> tuple[int, ...]:
    sides = tuple(integer("shape", side, minimum=0) for side in (shape if np.ndim(shape) else [shape]))
    if not sides:
        raise ValueError("shape is (); expected at least one axis")
    return sides


def _check_range(name: str, indices: Array, end: int, kind: str) -> None:
    if len(indices) and not 0 <= int(indices.min()) <= int(indices.max()) < end:
        expected = f"{kind} from 0" + (f" to {end - 1}" if end else ", and below the number of variables")
        refuse_where(name, indices, (indices < 0) | (indices >= end), expected)


def _sorting(variables: Array, labels: Array, n_labels: int) -> Array | slice:
    """The index that sorts the pairs by variable, then label. Refuses a repeated pair."""
    keys = variables.astype(np.int64)
    keys *= n_labels
    np.add(keys, labels, out=keys, dtype=np.int64, casting="unsafe")
    if (keys[1:] > keys[:-1]).all():
        return slice(None)
    order = np.argsort(keys)
    keys = keys[order]
    if (repeats := keys[1:] == keys[:-1]).any():
        first, second = np.sort(order[keys == keys[repeats.argmax()]])[:2]
        raise ValueError(
            f"the pair of variable {variables[first]} and label {labels[first]} is repeated, at positions "
            f"{first} and {second}; expected each pair once"
        )
    return order
