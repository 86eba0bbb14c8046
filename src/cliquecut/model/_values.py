"""The argument `values` of `Model.add`: what each label stands for at each variable."""

import math
from typing import Any

import numpy as np

from cliquecut._checks import real_array, refuse_where, unlabelled
from cliquecut._jit import Array
from cliquecut._limits import MAX_TABLE_ENTRIES, check_limit
from cliquecut.model._deferred import deferred_kind
from cliquecut.model._scopes import Placement
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._valued import Valued


class Values:
    """A user's values, checked against the model's shape. A term copies those of its own variables.

    Attributes:
        is_shared: all variables have the same values.
    """

    def __init__(self, values: Any, shape: tuple[int, ...], n_labels: int) -> None:
        self._shape = (*shape, n_labels)
        self._is_vector = isinstance(values, tuple)
        named = (
            {f"values[{k}]": each for k, each in enumerate(values)} if self._is_vector else {"values": values}
        )
        self._components = {name: self._checked(name, each) for name, each in named.items()}
        arrays = self._components.values()
        if not any(array.ndim for array in arrays):
            raise ValueError(
                f"values is {values!r}, the same for every label; expected an array or list with a number "
                "for each label, or a tuple of such arrays for a vector"
            )
        self.is_shared = all(math.prod(array.shape[:-1]) == 1 for array in arrays)

    def _checked(self, name: str, component: Any) -> Array:
        component = unlabelled(component)
        if deferred_kind(component):
            raise TypeError(f"{name} is a lazy array; expected one in memory, so compute it first")
        array = real_array(name, component)
        try:
            np.broadcast_to(array, self._shape)
        except ValueError:
            raise ValueError(
                f"{name} has shape {array.shape}; expected one that broadcasts to that of the unary costs, "
                f"{self._shape}. For vectors, give a tuple with such an array for each component"
            ) from None
        return array

    def shared(self, potential: Potential) -> Valued:
        """Return the potential of these values, if they are shared."""
        return Valued(potential, self._of_variables(np.zeros(1, np.intp), None), None)

    def placed(self, potential: Potential, placements: list[Placement], inside: Array | None) -> Valued:
        """Return the potential of these values for the placed cliques. `inside` (n,) is the mask, if any."""
        if self.is_shared:
            return self.shared(potential)
        scopes = np.concatenate([placement.scopes() for placement in placements])
        if potential._data is not None:
            potential._check_count(len(potential._data), len(scopes))
        variables, members = np.unique(scopes, return_inverse=True)
        return Valued(potential, self._of_variables(variables, inside), members.reshape(scopes.shape))

    def _of_variables(self, variables: Array, inside: Array | None) -> Array:
        """Return float64 (len(variables), labels), with a last axis of components for vectors."""
        shape = (len(variables), self._shape[-1], len(self._components))
        check_limit("entries of values", math.prod(shape), MAX_TABLE_ENTRIES, "use fewer labels")
        places = np.unravel_index(variables, self._shape[:-1])
        values = np.empty(shape)
        for k, (name, array) in enumerate(self._components.items()):
            values[..., k] = np.broadcast_to(array, self._shape)[places]
            if inside is not None:
                values[~inside[variables], :, k] = 0.0
            if not np.isfinite(values[..., k]).all():
                wrong = np.zeros(self._shape, bool)
                wrong[places] = ~np.isfinite(values[..., k])
                refuse_where(name, np.broadcast_to(array, self._shape), wrong, "a finite number")
        return values if self._is_vector else values[..., 0]
