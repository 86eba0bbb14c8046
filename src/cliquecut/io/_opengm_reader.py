"""The reader of OpenGM's HDF5 format.

A model is an HDF5 group of flat arrays:

- `header`: the version (2, 0); the numbers of variables, factors and function types; each type's id and
  number of functions; and perhaps a code for the type of the values.
- `numbers-of-states`: the number of labels of each variable.
- `factors`: for each, its function's index, that function's type as a position in the header, the number
  of its variables, and those variables.
- `function-id-<type>/indices` and `/values`: the functions, which `_opengm_types.py` decodes.
"""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._checks import refuse_where
from cliquecut._extras import optional_import
from cliquecut._jit import Array
from cliquecut._limits import MAX_FILE_BYTES, check_limit
from cliquecut.io import _opengm_types as types
from cliquecut.io._builder import ModelBuilder, with_file_name
from cliquecut.io._records import by_length, records

# A dataset that unpacks to more than this many times its stored size is refused, since a tiny file could
# otherwise fill the memory. It is twice the ratio of about 1,000 that gzip can reach.
_MOST_COMPRESSION = 2000
# Bytes that any dataset may unpack to beyond that, so that small ones always pass.
_SPARE_BYTES = 2**16


def read_opengm(path: Path) -> ModelBuilder:
    """Read the file's only model, or the one in the group `gm`."""
    with optional_import():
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
    """Return a member of an HDF5 group, or None if it is missing or a link, which is not followed."""
    with optional_import():
        import h5py

    return group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None


def _dataset(group: Any, name: str, *, whole: bool = True) -> Array:
    """Read and check a flat array: of int64 indices if `whole`, and otherwise of float64 values."""
    with optional_import():
        import h5py

    place = f"{group.name}/{name}"
    dataset = _member(group, name)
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
        _MOST_COMPRESSION * stored + _SPARE_BYTES,
        "store it without compression or fill values",
    )
    numbers: Array = dataset[...].astype(np.int64 if whole else np.float64)
    if whole:
        refuse_where(place, numbers, numbers < 0, "an index")
    else:
        refuse_where(place, numbers, ~(numbers > -np.inf), "a number or inf")
    return numbers


def _read_group(path: Path, group: Any) -> ModelBuilder:
    header = _dataset(group, "header").tolist()
    counts = _dataset(group, "numbers-of-states")
    if header[:2] != [2, 0] or len(header) < 5 or len(header) - 2 * header[4] not in (5, 6):
        raise ValueError(
            f"the header starts {header[:5]} and has {len(header)} numbers; expected version 2.0"
        )
    n_variables, n_factors, n_types = header[2:5]
    if n_variables != len(counts):
        raise ValueError(
            f"the header counts {n_variables} variables, but numbers-of-states has {len(counts)}"
        )
    refuse_where("numbers-of-states", counts, counts < 1, "at least one label")

    factors = _dataset(group, "factors") if n_factors else np.empty(0, np.int64)
    places, end = records(factors, 0, n_factors, skip=2)
    if len(places) < n_factors or end < len(factors):
        fault = "holds more" if len(places) == n_factors else f"ends after {len(places)}"
        raise ValueError(f"the header counts {n_factors} factors, but factors {fault}")
    function_of = factors[places - 2]
    type_of = factors[places - 1]
    refuse_where("the type of factor", type_of, type_of >= n_types, f"a type below {n_types}")

    builder = ModelBuilder(path, counts)
    for index, (kind, count) in enumerate(zip(header[5:-1:2], header[6::2], strict=False)):
        has_type = type_of == index
        out_of_range = has_type & (function_of >= count)
        refuse_where("the function of factor", function_of, out_of_range, f"one below {count}")
        if not count:
            continue
        functions = _functions(group, kind, count)
        empty = functions.forbid_everything()
        of_type = np.flatnonzero(has_type)
        for rows, scopes in by_length(factors, places[of_type]):
            numbers = of_type[rows]
            which = function_of[numbers]
            _check_scopes(functions, which, scopes, numbers, counts)
            builder.note_empty_factors(numbers, scopes, empty[which])
            types.add_factors(builder, functions, which, scopes)
    return builder


def _functions(group: Any, kind: int, count: int) -> types.Functions:
    """Read the `count` functions of one type."""
    with optional_import():
        import h5py

    name = f"function-id-{kind}"
    if kind not in types.KNOWN:
        raise ValueError(f"the function type {kind} is not supported")
    if not isinstance(_member(group, name), h5py.Group):
        raise ValueError(f"{group.name}/{name} is missing")
    indices = _dataset(group[name], "indices")
    values = _dataset(group[name], "values", whole=False)
    try:
        return types.decode(kind, count, indices, values)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _check_scopes(
    functions: types.Functions, which: Array, scopes: Array, numbers: Array, counts: Array
) -> None:
    """Raise unless each factor's function fits its variables.

    Args:
        which: (factors,) the function of each.
        scopes: (factors, size).
        numbers: (factors,) their positions in the file.
        counts: (n,) the number of labels of each variable.
    """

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
