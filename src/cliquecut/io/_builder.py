"""A model while a file is being read, and the walk over variable-length records that both formats need."""

from pathlib import Path

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._limits import MAX_CLIQUE_SIZE, MAX_FILE_UNARIES, TooLarge, check_limit
from cliquecut.factors._graph import ranges
from cliquecut.io._tabulate import by_rows
from cliquecut.model._model import Model, ragged_model
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._tables import shared_tables

_STEP = 2**20


class ModelBuilder:
    def __init__(self, path: Path, counts: Array) -> None:
        most = int(counts.max(initial=1))
        check_limit(
            f"{path}: {len(counts):,} variables times {most:,} labels",
            len(counts) * most,
            MAX_FILE_UNARIES,
            "a model holds a unary cost for each, so split it or use fewer labels",
        )
        self.path, self.counts = path, counts.astype(np.int64)
        self.unary = np.where(np.arange(most) < self.counts[:, None], 0.0, np.inf)
        self._terms: list[tuple[Potential, Array, Array | int]] = []
        self._tables: list[tuple[Array, Array, Array]] = []
        self._infeasible: str | None = None  # the first cause found

    def notes(self) -> list[str]:
        """What the reader should know of a file that is legal, but hardly what was meant."""
        self._note_empty_variables("its factors together forbid every label")
        return [f"{self.path}: the model is infeasible: {self._infeasible}"] if self._infeasible else []

    def note_empty_factors(self, numbers: Array, scopes: Array, empty: Array) -> None:
        for f in np.flatnonzero(empty)[:1]:
            self._note_infeasible(f"factor {numbers[f]}, on {_named(scopes[f])}, forbids every entry")

    def observe(self, variables: Array, labels: Array) -> None:
        """Forbid all other labels of each observed variable."""
        self._note_empty_variables("its factors together forbid every label")
        kept = self.unary[variables, labels]
        self.unary[variables] = np.inf
        self.unary[variables, labels] = kept
        self._note_empty_variables("the evidence gives it a label that the model forbids")
        for scopes, values, origins in self._tables:
            observed = np.isin(scopes, variables).any(axis=1)
            self._note_emptied_tables(scopes[observed], values, origins[observed])

    def _note_infeasible(self, cause: str) -> None:
        self._infeasible = self._infeasible or cause

    def _note_empty_variables(self, cause: str) -> None:
        for i in np.flatnonzero(self.unary.min(axis=1) == np.inf)[:1]:
            self._note_infeasible(f"variable {i} is left with nothing, since {cause}")

    def _note_emptied_tables(self, scopes: Array, values: Array, origins: Array) -> None:
        for shape, places in by_rows(self.counts[scopes]) if len(scopes) else []:
            size = shape.prod()
            for some in np.array_split(places, min(len(places), 1 + len(places) * size // _STEP)):
                allowed = (values[origins[some, None] + np.arange(size)] < np.inf).reshape(-1, *shape)
                for members in scopes[some].T:  # each pass removes the first member's axis
                    left = self.unary[members, : allowed.shape[1]] < np.inf
                    allowed = (allowed & left.reshape(left.shape + (1,) * (allowed.ndim - 2))).any(axis=1)
                for scope in scopes[some[~allowed]][:1]:
                    self._note_infeasible(f"the table on {_named(scope)} allows nothing under the evidence")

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
            self._tables.append((scopes, values, origins))
            distinct, first, which = np.unique(origins, return_index=True, return_inverse=True)
            sizes = shapes[first].prod(axis=1)
            self.add(
                shared_tables(values[ranges(distinct, sizes)], (sizes.cumsum() - sizes)[which], shapes),
                scopes,
            )

    def model(self) -> Model:
        try:
            model = ragged_model(self.unary, self.counts)
            for term in self._terms:
                model.add(*term)
        except ValueError as error:
            raise with_file_name(self.path, error) from None
        return model


def with_file_name(path: Path, error: ValueError) -> ValueError:
    """The same fault with the file's name before it. A limit stays a limit."""
    kind = TooLarge if isinstance(error, TooLarge) else ValueError
    return kind(f"{path}: {str(error).removeprefix(f'{path}: ')}")


def _named(scope: Array) -> str:
    return f"variable {scope[0]}" if len(scope) == 1 else f"variables {scope.tolist()}"


def records(numbers: Array, position: int, count: float, skip: int = 0) -> tuple[Array, int]:
    """Walk over up to `count` records: `skip` numbers, a length, and that many more.

    Returns where each whole record's length stands, and where the walk ended.
    """
    places = np.empty(int(min(count, len(numbers) - position)), np.int64)
    found, position = _walk(numbers, position, skip, places)
    return places[:found], position


@kernel
def _walk(numbers: Array, position: int, skip: int, places: Array) -> tuple[int, int]:
    """Write to `places` where each record's length stands. Returns their number, and where the walk ended."""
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
