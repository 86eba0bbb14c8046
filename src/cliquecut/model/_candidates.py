"""A list of the labels that each variable may take."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import cost_array, integer, refuse_where, whole_array
from cliquecut._jit import Array
from cliquecut._limits import MAX_TABLE_ENTRIES, MAX_VARIABLES, check_limit

# More labels are refused. Solvers keep a few numbers for each label, listed or not, and at this limit
# one float64 for each takes 512 MiB.
_MOST_LABELS = 2**26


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
        n_labels: by default, one more than the highest label. There may be up to 2²⁶ labels.

    Notes:
        A SciPy sparse matrix is refused as unaries, because its missing entries mean 0. If you mean them to
        be forbidden, pass `Candidates(m.row, m.col, m.data)` with `m = matrix.tocoo()`.

        `"auto"` and the move solvers take any number of labels. Labels that never meet, on a variable or in
        a clique, move in one cut, so large regions and variables with very many candidates slow them down.
        Under a label-set cost, each trial of dropping a label takes a pass over all variables. So does each
        trial of adding one, unless the cost is `LabelCosts`.

        Message passing and linear programs work on the candidates alone, if the model has no regions, large
        agreement cliques or label-set cost, and its cliques' tables over them have at most 2²⁴ entries.
        Otherwise they need a cost for every variable and label, as `"best_height"`, `guaranteed=True`,
        `Blocks`, `mean_field`, `pairwise_form` and `write` always do. They refuse a model in which that makes
        over 2²⁴ costs and over 4 for each listed pair.

    Examples:
        Variable 0 may take label 7 or 900, and variable 1 only label 900.

        >>> unary = cc.Candidates(variables=[0, 0, 1], labels=[7, 900, 900], costs=[0, 1, 0])
        >>> model = cc.Model(unary).add(cc.Potts(), [(0, 1)], 5)
        >>> model.energy([7, 900]), model.energy([900, 900]), model.energy([7, 7])
        (5.0, 1.0, inf)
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
        variables = whole_array("variables", variables)
        labels = whole_array("labels", labels)
        costs = cost_array("costs", costs)
        if variables.ndim != 1 or not variables.shape == labels.shape == costs.shape:
            raise ValueError(
                f"variables, labels and costs have shapes {variables.shape}, {labels.shape} and "
                f"{costs.shape}; expected three flat arrays of one length"
            )
        check_limit("candidates", len(costs), MAX_TABLE_ENTRIES, "list fewer")
        self._shape = (_extent(variables),) if shape is None else _checked_shape(shape)
        if n_labels is None:
            n_labels = max(1, _extent(labels))
        self._n_labels = integer("n_labels", n_labels, minimum=1)
        n = math.prod(self._shape)
        _check_range("variables", variables, n, "a flat index")
        _check_range("labels", labels, self._n_labels, "a label")
        check_limit("variables", n, MAX_VARIABLES, "number them from 0 without gaps")
        check_limit("labels", self._n_labels, _MOST_LABELS, "number them from 0 without gaps")
        order = _sorting(variables, labels, self._n_labels)
        variables = variables[order]
        self._labels = labels[order].astype(np.int32)
        self._costs = costs[order]
        # Compressed rows: the variable `_listed[k]` has the pairs from `_start[k]` to `_start[k + 1]`.
        firsts = np.flatnonzero(np.append(len(variables) > 0, variables[1:] != variables[:-1]))
        self._listed = variables[firsts].astype(np.int64)
        self._start = np.append(firsts, len(variables))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Candidates are not an array; they are the unaries of a Model that is held in memory")

    def __repr__(self) -> str:
        return f"Candidates({len(self._costs):,} pairs, shape={self._shape}, n_labels={self._n_labels})"


def _extent(indices: Array) -> int:
    """Return one more than the highest index, or 0 if there is none."""
    return max(0, int(indices.max()) + 1) if len(indices) else 0


def _checked_shape(shape: Any) -> tuple[int, ...]:
    sides = tuple(integer("shape", side, minimum=0) for side in (shape if np.ndim(shape) else [shape]))
    if not sides:
        raise ValueError("shape is (); expected at least one axis")
    return sides


def _check_range(name: str, indices: Array, end: int, kind: str) -> None:
    """Raise unless all indices are from 0 to `end - 1`. `kind` says what an index is."""
    if len(indices) and not 0 <= int(indices.min()) <= int(indices.max()) < end:
        expected = f"{kind} from 0" + (f" to {end - 1}" if end else ", and below the number of variables")
        refuse_where(name, indices, (indices < 0) | (indices >= end), expected)


def _sorting(variables: Array, labels: Array, n_labels: int) -> Array | slice:
    """Return the index that sorts the pairs by variable, then label. Refuse a repeated pair."""
    keys = variables.astype(np.int64)
    keys *= n_labels
    np.add(keys, labels, out=keys, dtype=np.int64, casting="unsafe")
    if (keys[1:] > keys[:-1]).all():
        return slice(None)
    order = np.argsort(keys)
    keys = keys[order]
    repeats = keys[1:] == keys[:-1]
    if repeats.any():
        first, second = np.sort(order[keys == keys[repeats.argmax()]])[:2]
        raise ValueError(
            f"the pair of variable {variables[first]} and label {labels[first]} is repeated, at positions "
            f"{first} and {second}; expected each pair once"
        )
    return order
