"""OpenGM's HDF5 format."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._checks import refuse_where
from cliquecut._files import through_memory
from cliquecut._jit import Array
from cliquecut._limits import MAX_FILE_BYTES, check_limit
from cliquecut.io import _opengm_types as types
from cliquecut.io._builder import ModelBuilder, by_length, records, with_file_name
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

_MOST_PACKING = 2000  # gzip reaches about 1,000


def read_opengm(path: Path) -> ModelBuilder:
    import h5py

    path.open("rb").close()  # a missing file is reported as that
    try:
        with h5py.File(path, "r") as file:
            groups = [
                name
                for name in file
                if isinstance(_member(file, name), h5py.Group) and "header" in file[name]
            ]
            if len(groups) != 1 and "gm" not in groups:
                raise ValueError(f"expected one group with a header, or one named gm, but found {groups}")
            return _read_group(path, file["gm" if "gm" in groups else groups[0]])
    except ValueError as error:
        raise with_file_name(path, error) from None
    except (OSError, KeyError, RuntimeError, TypeError) as error:
        raise ValueError(f"{path}: damaged, or not HDF5: {error}") from None


def _member(group: Any, name: str) -> Any:
    """What the group itself holds under that name. Links to other files are not followed."""
    import h5py

    return group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None


def _dataset(group: Any, name: str, *, whole: bool = True) -> Array:
    import h5py

    place, dataset = f"{group.name}/{name}", _member(group, name)
    if not isinstance(dataset, h5py.Dataset) or dataset.is_virtual or dataset.external:
        raise ValueError(f"{place} is missing, or is stored in another file")
    if dataset.dtype.kind not in ("iu" if whole else "iuf") or dataset.ndim != 1:
        raise ValueError(
            f"{place} holds {dataset.dtype} of shape {dataset.shape}; expected a flat list of numbers"
        )
    check_limit(f"bytes of {place}", 8 * dataset.size, MAX_FILE_BYTES, "split the model")
    stored = dataset.id.get_storage_size()
    check_limit(
        f"bytes of {place}, unpacked from {stored:,}",
        dataset.nbytes,
        _MOST_PACKING * stored + 2**16,
        "store it without compression or fill values",
    )
    numbers: Array = dataset[...].astype(np.int64 if whole else np.float64)
    refuse_where(
        place, numbers, ~(numbers > (-1 if whole else -np.inf)), "an index" if whole else "a number or inf"
    )
    return numbers


def _read_group(path: Path, group: Any) -> ModelBuilder:
    header, counts = _dataset(group, "header").tolist(), _dataset(group, "numbers-of-states")
    if header[:2] != [2, 0] or len(header) < 5 or len(header) - 2 * header[4] not in (5, 6):
        raise ValueError(
            f"the header starts {header[:5]} and has {len(header)} numbers; expected version 2.0"
        )
    if header[2] != len(counts):
        raise ValueError(f"the header counts {header[2]} variables, but numbers-of-states has {len(counts)}")
    refuse_where("numbers-of-states", counts, counts < 1, "at least one label")
    factors = _dataset(group, "factors") if header[3] else np.empty(0, np.int64)
    places, end = records(factors, 0, header[3], skip=2)
    if len(places) < header[3] or end < len(factors):
        fault = "holds more" if len(places) == header[3] else f"ends after {len(places)}"
        raise ValueError(f"the header counts {header[3]} factors, but factors {fault}")
    which, position = factors[places - 2], factors[places - 1]
    refuse_where("the type of factor", position, position >= header[4], f"a type below {header[4]}")
    builder = ModelBuilder(path, counts)
    for index, (kind, count) in enumerate(zip(header[5:-1:2], header[6::2], strict=False)):
        refuse_where(
            "the function of factor", which, (position == index) & (which >= count), f"one below {count}"
        )
        if count:
            functions, own = _functions(group, kind, count), np.flatnonzero(position == index)
            empty = functions.forbid_everything()
            for rows, scopes in by_length(factors, places[own]):
                _check_scopes(functions, which[own[rows]], scopes, own[rows], counts)
                builder.note_empty_factors(own[rows], scopes, empty[which[own[rows]]])
                types.add_factors(builder, functions, which[own[rows]], scopes)
    return builder


def _functions(group: Any, kind: int, count: int) -> types.Functions:
    import h5py

    name = f"function-id-{kind}"
    if kind not in types.KNOWN:
        raise ValueError(f"the function type {kind} is not supported")
    if not isinstance(_member(group, name), h5py.Group):
        raise ValueError(f"{group.name}/{name} is missing")
    arrays = _dataset(group[name], "indices"), _dataset(group[name], "values", whole=False)
    try:
        return types.decode(kind, count, *arrays)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _check_scopes(
    functions: types.Functions, which: Array, scopes: Array, numbers: Array, counts: Array
) -> None:
    def refuse(wrong: Any, cause: str) -> None:
        if wrong.any():
            raise ValueError(
                f"factor {numbers[wrong.argmax()]}, on {scopes[wrong.argmax()].tolist()}, {cause}"
            )

    refuse((scopes >= len(counts)).any(axis=1), f"names a variable past the {len(counts)} that there are")
    refuse(functions.size[which] != scopes.shape[1], "has a function of another number of variables")
    refuse(
        (functions.shapes(which, scopes.shape[1]) != counts[scopes]).any(axis=1),
        "has a function for other numbers of labels",
    )


class _Writer:
    def __init__(self, counts: Array) -> None:
        self.counts = counts
        self._functions: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
        self._factors: list[tuple[int, Array, Array]] = []  # a type, its functions' numbers, the scopes

    def add(self, kind: int, indices: Array, values: Array, scopes: Array, which: Array) -> None:
        """Functions, one a row, and the factors that use them."""
        before = sum(len(rows) for rows, _ in self._functions[kind])
        self._functions[kind].append((indices, values))
        self._factors.append((kind, which + before, scopes))

    def add_parametric(self, kind: int, scopes: Array, values: Array) -> None:
        """For symmetric functions, with a row of values for each factor. Equal ones are shared."""
        scopes, size = np.sort(scopes, axis=1), scopes.shape[1]
        rows, which = np.unique(np.column_stack([self.counts[scopes], values]), axis=0, return_inverse=True)
        shapes = np.insert(rows[:, :size], 0, size, axis=1) if kind == types.POTTS_N else rows[:, :size]
        self.add(kind, shapes, rows[:, size:], scopes, which.ravel())

    def add_batch(self, batch: FactorBatch) -> None:
        for order, places in by_rows(batch.scopes.argsort(axis=1)):  # variables must ascend
            used, which = np.unique(batch.which[places], return_inverse=True)
            tables = batch.tables[used].transpose(0, *(order[::-1] + 1))
            shapes = np.tile([len(order), *tables.shape[:0:-1]], (len(used), 1))
            self.add(
                types.EXPLICIT, shapes, tables.reshape(len(used), -1), batch.scopes[places][:, order], which
            )

    def add_term(self, term: CliqueTerm) -> None:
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
        potential, ids = term.potential, part.ids()
        scopes, weights = part.members(ids).T.astype(np.int64), part.weights_of(ids)
        if isinstance(potential, Potts) and part.size > 1:
            self.add_parametric(
                types.POTTS if part.size == 2 else types.POTTS_N, scopes, np.outer(weights, (0, 1))
            )
        elif isinstance(potential, TruncatedLinear | TruncatedQuadratic) and part.size == 2:
            kind = types.CAPPED_ABSOLUTE if isinstance(potential, TruncatedLinear) else types.CAPPED_SQUARED
            self.add_parametric(kind, scopes, np.column_stack([np.full(len(ids), part.params[0]), weights]))
        elif isinstance(potential, FieldOfExperts) and np.ptp(self.counts[scopes]) == 0:
            experts = part.params.reshape(-1, len(part.arguments) + 1)
            filters = experts[:, 1:] @ np.eye(part.size)[part.arguments]
            for order, places in by_rows(scopes.argsort(axis=1)):
                factors, which = np.unique(weights[places], return_inverse=True)
                values = np.column_stack(
                    [np.tile(filters[:, order].ravel(), (len(factors), 1)), np.outer(factors, experts[:, 0])]
                )
                indices = np.tile([len(experts), part.size, self.counts[scopes[0, 0]]], (len(factors), 1))
                self.add(types.EXPERTS, indices, values, scopes[places][:, order], which)
        else:
            for batch in clique_batches(repr(potential), part, self.counts):
                self.add_batch(batch)

    def datasets(self) -> dict[str, Array]:
        # Only types in use are listed: OpenGM takes a listed type that it lacks for its own first one.
        kinds = sorted(self._functions)
        listed = [n for kind in kinds for n in (kind, sum(len(rows) for rows, _ in self._functions[kind]))]
        factors = [
            np.column_stack([which, np.tile([kinds.index(kind), scopes.shape[1]], (len(which), 1)), scopes])
            for kind, which, scopes in self._factors
        ]
        header = [2, 0, len(self.counts), sum(map(len, factors)), len(kinds), *listed, 1]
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
