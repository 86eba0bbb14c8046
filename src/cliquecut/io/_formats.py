"""Reading and writing a model, in the format that the file's name gives."""

import math
import os
import warnings
from collections.abc import Mapping
from pathlib import Path

from cliquecut._files import replacing
from cliquecut.io._builder import ModelBuilder
from cliquecut.io._evidence import observe
from cliquecut.io._opengm_reader import read_opengm
from cliquecut.io._opengm_writer import write_opengm
from cliquecut.io._table_order import AUTO, STANDARD, TABLE_ORDERS
from cliquecut.io._text import COMPRESSED
from cliquecut.io._uai import read_uai, write_uai
from cliquecut.io._wcsp import read_wcsp
from cliquecut.model._model import Model, check_model
from cliquecut.problem._problem import prepare

_HDF5 = (".h5", ".hdf5")
PathLike = str | os.PathLike[str]


def _suffix(path: Path) -> str:
    """Return the format's suffix in lower case, skipping a suffix of compression."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def read(
    path: PathLike, evidence: PathLike | Mapping[int, int] | None = None, *, table_order: str = AUTO
) -> Model:
    """Read a model, as a flat list of variables.

    A WCSP file means what it means to toulbar2: a labelling whose total reaches the file's upper bound has
    the energy `inf`, and `energy_by_term` shows the costs behind it. Solvers minimise the plain sum, so they
    find their way down from such a labelling, and say `"infeasible"` only if their lower bound reaches the
    file's. The model keeps the bound only if the dearest allowed costs of all functions together reach it.
    Then terms that you add, and the edits of an `Incremental`, count towards it too.

    Args:
        path: `.uai`, whose energy is `-ln` of the product of its tables; `.lg`, whose tables hold those
            logarithms; toulbar2's `.wcsp`, whose costs are added, and forbid if the sum reaches its bound;
            any of these followed by `.gz` or `.xz`; or OpenGM's `.h5` or `.hdf5`, whose values are added.
        evidence: a UAI evidence file, or a mapping from variables to their observed labels.
        table_order: of a UAI or LG file. `"last-fastest"` is the format's own. For Bayesian networks,
            pgmpy writes `"first-fastest"` and pyAgrum `"parents-reversed"`. `"auto"` takes the format's
            own, unless a `BAYES` file shows one of the others.

    Returns:
        A `Model` of shape `(variables,)`, in which the evidence forbids all other labels.

    Warns:
        UserWarning: if a table or a variable allows nothing, by itself or under the evidence.

    Examples:
        >>> cc.write(cc.Model([[0, 3], [1, 0]]).add(cc.Potts(), [(0, 1)], 2), "pair.lg")
        >>> cc.read("pair.lg").energy([0, 1])
        2.0
        >>> cc.read("pair.lg", evidence={0: 1}).energy([0, 1])
        inf
    """
    builder = assemble(Path(path), evidence, table_order)
    model = builder.model()
    for note in builder.notes():
        warnings.warn(note, stacklevel=2)
    return model


def assemble(path: Path, evidence: PathLike | Mapping[int, int] | None, table_order: str) -> ModelBuilder:
    """Collect a file's factors and the evidence. The arguments are those of `read`."""
    if table_order not in TABLE_ORDERS:
        raise ValueError(f"table_order is {table_order!r}; expected one of {', '.join(TABLE_ORDERS)}")
    if table_order not in (AUTO, STANDARD) and _suffix(path) in _HDF5:
        raise ValueError(f"table_order is {table_order!r}, but {path} is OpenGM's, which has only one order")
    if table_order not in (AUTO, STANDARD) and _suffix(path) == ".wcsp":
        raise ValueError(f"table_order is {table_order!r}, but {path} lists tuples, which have no order")
    if _suffix(path) not in (".uai", ".lg", ".wcsp", *_HDF5):
        path.stat()  # a missing file is reported as that
        raise ValueError(
            f"{path}: cannot tell the format; expected a name that ends in .uai, .lg, .wcsp, .h5 or .hdf5"
        )
    if _suffix(path) in _HDF5:
        builder = read_opengm(path)
    elif _suffix(path) == ".wcsp":
        builder = read_wcsp(path)
    else:
        builder = read_uai(path, logarithmic=_suffix(path) == ".lg", order=table_order)
    if evidence is not None:
        observe(builder, evidence if isinstance(evidence, Mapping) else Path(evidence))
    return builder


def write(model: Model, path: PathLike) -> None:
    """Write a model as UAI, LG or OpenGM, named as for `read`, with its variables in flat C order.

    A variable outside the mask gets one free label. A term that the format cannot hold is an error.

    - Label-set costs are not written; write `pairwise_form(model).model` instead.
    - UAI and LG hold only tables, so a clique must be small enough to tabulate. OpenGM holds `Potts` of any
      size.
    - UAI holds `exp(-cost)`, which leaves float64 near a cost of 700. Such a table is written as up to 64
      equal factors; past that, use LG.
    - toulbar2 knows LG only by the suffix `.LG`, in capitals. It holds costs as integers: at 7 decimals, it
      finds no solution if the optimum must pay about 10⁹ or more.
    - An OpenGM file lists only the function types that it uses, and the program that loads it needs those.

    Warns:
        UserWarning: if the model is from a WCSP file whose upper bound a total may reach. No written format
            holds the bound, so such totals read back finite.

    Examples:
        >>> model = cc.Model(np.zeros((2, 3, 4))).add(cc.Potts(), cc.Neighbors(4))
        >>> cc.write(model, "grid.uai.gz")
        >>> cc.read("grid.uai.gz").shape
        (6,)
    """
    check_model(model)
    path = Path(path)
    if path.suffix.lower() not in _HDF5 and _suffix(path) not in (".uai", ".lg"):
        raise ValueError(
            f"{path}: expected a name that ends in .uai or .lg, perhaps with .gz or .xz, or in .h5"
        )
    problem = prepare(model, merge=False)
    if problem.ceiling < math.inf:
        warnings.warn(
            f"{path} cannot hold the model's upper bound of {problem.ceiling:.0f}; "
            "it has the same costs, but allows totals that reach the bound",
            stacklevel=2,
        )
    with replacing(path) as temporary:
        if path.suffix.lower() in _HDF5:
            write_opengm(problem, temporary)
        else:
            write_uai(problem, temporary, logarithmic=_suffix(path) == ".lg")
