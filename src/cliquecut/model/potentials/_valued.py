"""A potential that prices what labels stand for, in place of the labels themselves.

To a solver it is a potential like any other. Its `params` are a header, the wrapped potential's own
`params`, and then the values, (variables, labels, components). If the values differ by variable, a clique's
row of `data` ends with the place in `params` at which each member's values start.

If all variables share their values, the cliques share one table, whose structure the default method reads.
Otherwise each label is a proposal, and an expansion is a fusion with it (Woodford et al., 2008), which needs
no table of all labels.
"""

import numpy as np

from cliquecut._checks import is_whole
from cliquecut._jit import Array, helper, i64
from cliquecut.model.potentials._base import Potential

# Places in `params`.
N_COMPONENTS = 0  # 1 if a value is a number
_LAST_LABEL = 1
_IS_SHARED = 2  # 1 if all variables have the same values
VALUES_START = 3  # holds the place of the first value
OWN_PARAMS = 4  # the wrapped potential's `params` start here


@helper
def value_place(x: Array, rows: Array, params: Array, data: Array, member: int, b: int) -> int:
    """Return where in `params` the value of the label `x[member, b]` starts; see `CostFunction`."""
    column = data.shape[1] - len(x) + member
    start = params[VALUES_START] if params[_IS_SHARED] else data[rows[b], column]
    # A pairwise form has more labels than these variables can take.
    label = min(float(x[member, b]), params[_LAST_LABEL])
    return i64(start + label * params[N_COMPONENTS])


class Valued(Potential):
    """A potential applied to the values of its members' labels.

    Args:
        potential: one that `_takes_values`.
        values: float64 (variables, labels), or (variables, labels, components) for vectors.
        members: (cliques, size), each member's row of `values`; None if one row serves all variables.
    """

    def __init__(self, potential: Potential, values: Array, members: Array | None) -> None:
        self._potential = potential
        self._size = potential._size
        self._value_shape = values.shape[2:]
        n_labels = values.shape[1]
        n_components = values.shape[2] if self._value_shape else 1
        start = OWN_PARAMS + len(potential._params)
        header = [n_components, n_labels - 1, members is None, start]
        self._params = np.concatenate([header, potential._params, values.ravel()])
        self._data = potential._data
        if members is not None:
            starts = start + members * float(n_labels * n_components)
            own_data = [] if potential._data is None else [potential._data]
            self._data = np.ascontiguousarray(np.hstack([*own_data, starts]))

    def _address(self, size: int) -> int:
        return self._potential._address_for_values(size, self._value_shape)

    def _check(self, size: int, count: int) -> None:
        super()._check(size, count)
        self._address(size)

    def _forbids(self) -> Array:
        return self._potential._forbids()

    def _is_whole(self) -> bool:
        return self._potential._is_whole() and is_whole(self._params)

    def __repr__(self) -> str:
        return f"{self._potential!r} of values"
