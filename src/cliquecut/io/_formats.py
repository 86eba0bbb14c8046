"""Reading and writing a model, in the format that the file's name gives."""

import os
from collections.abc import Mapping
from pathlib import Path

from cliquecut._files import replacing
from cliquecut.io._evidence import observe
from cliquecut.io._opengm import read_opengm, write_opengm
from cliquecut.io._text import COMPRESSED
from cliquecut.io._uai import read_uai, write_uai
from cliquecut.model._model import Model, check_model

_HDF5 = (".h5", ".hdf5")
PathLike = str | os.PathLike[str]


def _suffix(path: Path) -> str:
    """The format's suffix, before any of compression."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def read(path: PathLike, evidence: PathLike | Mapping[int, int] | None = None) -> Model:
    """Read a model, as a flat list of variables.

    Args:
        path: `.uai`, whose energy is `-ln` of the product of its tables; `.lg`, whose tables hold those
            logarithms; either followed by `.gz` or `.xz`; or OpenGM's `.h5` or `.hdf5`, whose values are
            added and minimised.
        evidence: a UAI evidence file, or a mapping from variables to their observed labels.
    """
    path = Path(path)
    if _suffix(path) not in (".uai", ".lg", *_HDF5):
        path.stat()
        raise ValueError(
            f"{path}: cannot tell the format; expected a name that ends in .uai, .lg, .h5 or .hdf5"
        )
    draft = (
        read_opengm(path) if _suffix(path) in _HDF5 else read_uai(path, logarithmic=_suffix(path) == ".lg")
    )
    if evidence is not None:
        observe(draft, evidence if isinstance(evidence, Mapping) else Path(evidence))
    return draft.model()


def write(model: Model, path: PathLike) -> None:
    """Write a model in one of the formats of `read`, with its variables in flat C order.

    A variable outside the mask gets one free label. A term that the format cannot hold is an error.
    """
    check_model(model)
    path = Path(path)
    if path.suffix.lower() not in _HDF5 and _suffix(path) not in (".uai", ".lg"):
        raise ValueError(
            f"{path}: expected a name that ends in .uai or .lg, perhaps with .gz or .xz, or in .h5"
        )
    with replacing(path) as draft:
        if path.suffix.lower() in _HDF5:
            write_opengm(model, draft)
        else:
            write_uai(model, draft, logarithmic=_suffix(path) == ".lg")
