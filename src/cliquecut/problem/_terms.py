"""A model's clique terms, as solvers see them.

A *term* is one call of `add`, or several that were merged. A *part* holds its cliques of one size and form.
A *group* is a clique of any size whose cost depends on how many of its members agree.
"""

from typing import NamedTuple

from cliquecut._checks import is_whole
from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model.potentials._base import Potential


class StoredTables(NamedTuple):
    """The tables of a potential: one for all cliques, or one for each row of its data."""

    entries: Array  # (n_entries,): the tables one after the other, each in C order
    origins: Array  # (n_tables,): where each starts among the entries
    shapes: Array  # (n_tables, n_arguments)


class CliqueTerm(NamedTuple):
    """A potential and its cliques. These are `parts`, or `groups`, or the same cliques in both forms."""

    potential: Potential
    parts: list[Cliques]  # each has cliques of one size
    groups: Groups | None  # cliques of any size, for a potential that rewards agreement

    @property
    def lookup(self) -> StoredTables | None:
        """The potential's tables, or None if its costs are computed."""
        stored = self.potential._lookup()
        return None if stored is None else StoredTables(*stored)

    @property
    def distance(self) -> tuple[int, float] | None:
        """The power and the cap if a pair costs `min(|a - b| ** power, cap)`, and otherwise None."""
        return self.potential._distance()

    @property
    def forms(self) -> list[Cliques] | list[Groups]:
        """Every clique once: as the groups if there are any, and otherwise as the parts."""
        return self.parts if self.groups is None else [self.groups]

    @property
    def is_whole(self) -> bool:
        """Every weighted cost is known to be an integer."""
        return self.potential._is_whole() and all(is_whole(form.weights) for form in self.forms)

    def largest_cost(self, part: Cliques, n_labels: int) -> float:
        """Return a bound on the size of a part's weighted costs; inf if none is known."""
        return self.potential._largest(n_labels) * float(max(part.weights.max(), -part.weights.min()))
