"""The model that a reader assembles from a file's factors and evidence."""

from pathlib import Path

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_CLIQUE_SIZE, MAX_FILE_UNARIES, TooLarge, check_limit
from cliquecut.factors._graph import ranges
from cliquecut.io._tabulate import by_rows
from cliquecut.model._model import Model, ragged_model
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._tables import shared_tables

# Table entries that are tested against the evidence at a time, which bounds the memory. A round choice.
_ENTRIES_AT_A_TIME = 2**20


class ModelBuilder:
    """A collector of factors, which also notes the first plain reason why the model is infeasible.

    Attributes:
        counts: (n,) the number of labels of each variable.
        unary: (n, most labels) the sum of the one-variable factors so far; inf past a variable's labels.
        ceiling: the file forbids a labelling whose costs add up to this or more.
    """

    def __init__(self, path: Path, counts: Array) -> None:
        most = int(counts.max(initial=1))
        check_limit(
            f"{path}: {len(counts):,} variables times {most:,} labels",
            len(counts) * most,
            MAX_FILE_UNARIES,
            "a model holds a unary cost for each, so split it or use fewer labels",
        )
        self.path = path
        self.counts = counts.astype(np.int64)
        self.unary = np.where(np.arange(most) < self.counts[:, None], 0.0, np.inf)
        self.ceiling = np.inf
        self._terms: list[tuple[Potential, Array, Array | int]] = []
        self._tables: list[tuple[Array, Array, Array]] = []  # the arguments of `add_tables`, for `observe`
        self._infeasible: str | None = None  # the first cause found

    def notes(self) -> list[str]:
        """Return warnings about a file that is legal, but hardly what was meant."""
        self._note_empty_variables("its factors together forbid every label")
        return [f"{self.path}: the model is infeasible: {self._infeasible}"] if self._infeasible else []

    def note_empty_factors(self, numbers: Array, scopes: Array, empty: Array) -> None:
        """Note the first factor that forbids all its entries.

        Args:
            numbers: (factors,) their positions in the file.
            scopes: (factors, size).
            empty: (factors,) true for those that forbid everything.
        """
        if empty.any():
            f = empty.argmax()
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
        empty = self.unary.min(axis=1) == np.inf
        if empty.any():
            self._note_infeasible(f"variable {empty.argmax()} is left with nothing, since {cause}")

    def _note_emptied_tables(self, scopes: Array, values: Array, origins: Array) -> None:
        """Note the first table whose finite entries all need a label that the unaries forbid."""
        if not len(scopes):
            return
        for shape, places in by_rows(self.counts[scopes]):
            size = shape.prod()
            n_batches = min(len(places), 1 + len(places) * size // _ENTRIES_AT_A_TIME)
            for batch in np.array_split(places, n_batches):
                entries = values[origins[batch, None] + np.arange(size)]
                allowed = (entries < np.inf).reshape(-1, *shape)
                for members in scopes[batch].T:  # each pass removes the first member's axis
                    possible = self.unary[members, : allowed.shape[1]] < np.inf
                    possible = possible.reshape(possible.shape + (1,) * (allowed.ndim - 2))
                    allowed = (allowed & possible).any(axis=1)
                if not allowed.all():
                    scope = scopes[batch[allowed.argmin()]]
                    self._note_infeasible(f"the table on {_named(scope)} allows nothing under the evidence")

    def add(self, potential: Potential, scopes: Array, weights: Array | int = 1) -> None:
        self._terms.append((potential, scopes, weights))

    def add_constant(self, cost: float) -> None:
        """Add a constant to the energy, through the unary costs of the first variable."""
        if cost and not len(self.unary):
            raise ValueError(
                f"{self.path}: a constant factor needs a variable to carry it, but there is none"
            )
        self.unary[:1] += cost

    def add_tables(self, scopes: Array, values: Array, origins: Array) -> None:
        """Add factors of one size that are given as tables.

        Args:
            scopes: (factors, size).
            values: flat, with the entries of each table in C order.
            origins: (factors,) where each table starts in `values`. Factors may share one.
        """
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
            new_origins = sizes.cumsum() - sizes
            is_packed = sizes.sum() == len(values) and np.array_equal(distinct, new_origins)
            entries = values if is_packed else values[ranges(distinct, sizes)]  # each table in use, once
            self.add(shared_tables(entries, new_origins[which], shapes), scopes)

    def model(self) -> Model:
        try:
            model = ragged_model(self.unary, self.counts, self.ceiling)
            for term in self._terms:
                model.add(*term)
        except ValueError as error:
            raise with_file_name(self.path, error) from None
        return model


def with_file_name(path: Path, error: ValueError) -> ValueError:
    """Return the error with the file's name before its message. A `TooLarge` keeps its type."""
    kind = TooLarge if isinstance(error, TooLarge) else ValueError
    return kind(f"{path}: {str(error).removeprefix(f'{path}: ')}")


def _named(scope: Array) -> str:
    return f"variable {scope[0]}" if len(scope) == 1 else f"variables {scope.tolist()}"
