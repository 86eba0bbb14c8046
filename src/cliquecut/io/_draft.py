"""A model while a file is being read, and the walk over variable-length records that both formats need."""

from pathlib import Path

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._limits import MAX_CLIQUE_SIZE, MAX_FILE_UNARIES, check_limit
from cliquecut.model._model import Model
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._tables import Tables
from cliquecut.solvers.factors._graph import ranges


class Draft:
    def __init__(self, path: Path, counts: Array) -> None:
        most = int(counts.max(initial=1))
        check_limit(
            f"{path}: variables times most labels", len(counts) * most, MAX_FILE_UNARIES, "is it damaged?"
        )
        self.path, self.counts = path, counts.astype(np.int64)
        self.unary = np.where(np.arange(most) < self.counts[:, None], 0.0, np.inf)
        self._terms: list[tuple[Potential, Array, Array | int]] = []

    def add(self, potential: Potential, scopes: Array, weights: Array | int = 1) -> None:
        self._terms.append((potential, scopes, weights))

    def add_constant(self, cost: float) -> None:
        if cost and not len(self.unary):
            raise ValueError(
                f"{self.path}: a constant factor needs a variable to carry it, but there is none"
            )
        self.unary[:1] += cost

    def add_tables(self, scopes: Array, values: Array, origins: Array) -> None:
        """Factors of one size, whose C-ordered tables start at `origins` and may be shared."""
        shapes = self.counts[scopes]
        if scopes.shape[1] == 0:
            self.add_constant(values[origins].sum())
        elif scopes.shape[1] == 1:
            places = ranges(scopes[:, 0] * self.unary.shape[1], shapes[:, 0])
            np.add.at(self.unary.ravel(), places, values[ranges(origins, shapes[:, 0])])
        else:
            check_limit(f"{self.path}: clique size", scopes.shape[1], MAX_CLIQUE_SIZE, "split the factor")
            distinct, first, which = np.unique(origins, return_index=True, return_inverse=True)
            sizes = shapes[first].prod(axis=1)
            self.add(
                Tables._of_entries(values[ranges(distinct, sizes)], (sizes.cumsum() - sizes)[which], shapes),
                scopes,
            )

    def model(self) -> Model:
        try:
            model = Model(self.unary)
            model._unary.counts = self.counts if (self.counts < model.n_labels).any() else None
            for term in self._terms:
                model.add(*term)
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        return model


def records(numbers: Array, position: int, count: float, skip: int = 0) -> tuple[Array, int]:
    """Walk over up to `count` records: `skip` numbers, a length, and that many more.

    Returns where each whole record's length stands, and where the walk ended.
    """
    places = np.empty(int(min(count, len(numbers) - position)), np.int64)
    found, position = _walk(numbers, position, skip, places)
    return places[:found], position


@kernel
def _walk(numbers: Array, position: int, skip: int, places: Array) -> tuple[int, int]:
    for found in range(len(places)):
        at = position + skip
        if at >= len(numbers) or not 0 <= numbers[at] < len(numbers) - at or numbers[at] % 1:
            return found, position
        places[found], position = at, at + 1 + int(numbers[at])
    return len(places), position


def by_length(numbers: Array, places: Array) -> list[tuple[Array, Array]]:
    """For each length: which records have it, and their numbers as rows."""
    lengths = numbers[places].astype(np.int64)
    groups = ((np.flatnonzero(lengths == length), length) for length in np.unique(lengths))
    return [
        (which, numbers[places[which, None] + 1 + np.arange(length)].astype(np.int64))
        for which, length in groups
    ]
