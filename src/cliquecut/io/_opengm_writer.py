"""The writer of OpenGM's HDF5 format, whose layout `_opengm_reader.py` describes."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from cliquecut._extras import optional_import
from cliquecut._files import through_memory
from cliquecut._jit import Array
from cliquecut.io import _opengm_types as types
from cliquecut.io._tabulate import (
    FactorBatch,
    by_rows,
    clique_batches,
    counts_of,
    refuse_label_sets,
    term_batches,
    unary_batches,
)
from cliquecut.model._cliques import Cliques
from cliquecut.model.potentials._experts import FieldOfExperts
from cliquecut.model.potentials._smoothness import Potts, TruncatedLinear, TruncatedQuadratic
from cliquecut.problem._problem import Problem
from cliquecut.problem._terms import CliqueTerm


class _Writer:
    """A collector of a model's functions and factors. `counts` (n,) is each variable's number of labels."""

    def __init__(self, counts: Array) -> None:
        self.counts = counts
        # For each function type, batches of indices and values, with a function in each row.
        self._functions: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
        self._factors: list[tuple[int, Array, Array]] = []  # a type, its functions' numbers, the scopes

    def add(self, kind: int, indices: Array, values: Array, scopes: Array, which: Array) -> None:
        """Add functions of one type, and the factors that use them.

        Args:
            indices: (functions, any length).
            values: (functions, any length).
            scopes: (factors, size), each in ascending order.
            which: (factors,) the row of each factor's function.
        """
        before = self._n_functions(kind)
        self._functions[kind].append((indices, values))
        self._factors.append((kind, which + before, scopes))

    def _n_functions(self, kind: int) -> int:
        return sum(len(indices) for indices, _ in self._functions[kind])

    def add_parametric(self, kind: int, scopes: Array, values: Array) -> None:
        """Add symmetric functions, with a row of `values` for each factor. Equal ones are stored once."""
        scopes = np.sort(scopes, axis=1)
        size = scopes.shape[1]
        rows, which = np.unique(np.column_stack([self.counts[scopes], values]), axis=0, return_inverse=True)
        shapes = rows[:, :size]
        if kind == types.POTTS_N:
            shapes = np.insert(shapes, 0, size, axis=1)
        self.add(kind, shapes, rows[:, size:], scopes, which.ravel())

    def add_batch(self, batch: FactorBatch) -> None:
        """Add explicit tables. OpenGM needs ascending variables, of which the first runs fastest."""
        for order, places in by_rows(batch.scopes.argsort(axis=1)):
            used, which = np.unique(batch.which[places], return_inverse=True)
            tables = batch.tables[used].transpose(0, *(order[::-1] + 1))
            shapes = np.tile([len(order), *tables.shape[:0:-1]], (len(used), 1))
            self.add(
                types.EXPLICIT, shapes, tables.reshape(len(used), -1), batch.scopes[places][:, order], which
            )

    def add_term(self, term: CliqueTerm) -> None:
        """Add a term as OpenGM's function type of the same name if there is one, and otherwise as tables."""
        if isinstance(term.potential, Potts) and term.groups is not None:
            cliques = np.split(term.groups.members, term.groups.start[1:-1])
            for members, weight in zip(cliques, term.groups.weights, strict=True):
                self.add_parametric(types.POTTS_N, np.unique(members)[None], np.array([[0, weight]]))
        elif term.groups is not None:
            for batch in term_batches(term, self.counts):
                self.add_batch(batch)
        else:
            for part in term.parts:
                self._add_part(term, part)

    def _add_part(self, term: CliqueTerm, part: Cliques) -> None:
        potential = term.potential
        ids = part.ids()
        scopes = part.members(ids).T.astype(np.int64)
        weights = part.weights_of(ids)
        if isinstance(potential, Potts) and part.size > 1:
            kind = types.POTTS if part.size == 2 else types.POTTS_N
            self.add_parametric(kind, scopes, np.outer(weights, (0, 1)))
        elif isinstance(potential, TruncatedLinear | TruncatedQuadratic) and part.size == 2:
            kind = types.CAPPED_ABSOLUTE if isinstance(potential, TruncatedLinear) else types.CAPPED_SQUARED
            self.add_parametric(kind, scopes, np.column_stack([np.full(len(ids), part.params[0]), weights]))
        elif isinstance(potential, FieldOfExperts) and np.ptp(self.counts[scopes]) == 0:
            self._add_experts(part, scopes, weights)
        else:
            for batch in clique_batches(repr(potential), part, self.counts):
                self.add_batch(batch)

    def _add_experts(self, part: Cliques, scopes: Array, weights: Array) -> None:
        """Add a Field of Experts, with a function for each distinct weight and order of the variables."""
        experts = part.params.reshape(-1, len(part.arguments) + 1)
        alphas = experts[:, 0]
        filters = experts[:, 1:] @ np.eye(part.size)[part.arguments]  # sums the taps of a repeated member
        n_labels = self.counts[scopes[0, 0]]
        for order, places in by_rows(scopes.argsort(axis=1)):
            distinct, which = np.unique(weights[places], return_inverse=True)
            taps = np.tile(filters[:, order].ravel(), (len(distinct), 1))
            values = np.column_stack([taps, np.outer(distinct, alphas)])
            indices = np.tile([len(experts), part.size, n_labels], (len(distinct), 1))
            self.add(types.EXPERTS, indices, values, scopes[places][:, order], which)

    def datasets(self) -> dict[str, Array]:
        """Return the file's flat arrays by name. Those with nothing to hold are left out."""
        # Only types in use are listed: OpenGM takes a listed type that it lacks for its own first one.
        kinds = sorted(self._functions)
        factors = []
        for kind, which, scopes in self._factors:
            type_and_size = np.tile([kinds.index(kind), scopes.shape[1]], (len(which), 1))
            factors.append(np.column_stack([which, type_and_size, scopes]))
        header = [2, 0, len(self.counts), sum(map(len, factors)), len(kinds)]
        for kind in kinds:
            header += [kind, self._n_functions(kind)]
        header.append(1)  # the values are float64

        whole = {"header": [np.array(header)], "numbers-of-states": [self.counts], "factors": factors}
        real = {}
        for kind, functions in self._functions.items():
            whole[f"function-id-{kind}/indices"] = [indices for indices, _ in functions]
            real[f"function-id-{kind}/values"] = [values for _, values in functions]
        return {
            name: np.concatenate([array.ravel().astype(dtype) for array in arrays])
            for named, dtype in ((whole, np.uint64), (real, np.float64))
            for name, arrays in named.items()
            if arrays
        }


def write_opengm(problem: Problem, path: Path) -> None:
    """Write a problem to the group `gm` of a new file."""
    with optional_import():
        import h5py

    refuse_label_sets(problem, "OpenGM's format")
    writer = _Writer(counts_of(problem))
    for batch in unary_batches(problem):
        writer.add_batch(batch)
    for term in problem.terms:
        writer.add_term(term)
    with through_memory(path) as buffer, h5py.File(buffer, "w") as file:
        for name, numbers in writer.datasets().items():
            file.create_dataset(f"gm/{name}", data=numbers).attrs["reverse-shape"] = np.uint8(1)
