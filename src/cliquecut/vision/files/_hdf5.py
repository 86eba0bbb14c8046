"""HDF5 files as ilastik writes them, through h5py: a dataset whose attribute `axistags` names its axes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut._files import through_memory
from cliquecut.vision.files._raster import Geometry, Raster
from cliquecut.vision.files._scans import check_fits_in_memory, in_native_order, without_single_time

SUFFIXES = (".h5", ".hdf5")
_DATASET = "exported_data"  # ilastik's default name
_TYPE_FLAGS = {"C": 1, "X": 2, "Y": 2, "Z": 2, "T": 8}  # of VIGRA's AxisType, which ilastik uses
# ilastik has no attribute for a place, so ours holds one, as JSON.
_GEOMETRY = "cliquecut_geometry"
_GEOMETRY_VERSION = 1


def file_of(path: Path) -> Path:
    """Return the file that a path such as `cells.h5/volume/data` leads into. Other paths are their own."""
    files = (parent for parent in path.parents if parent.suffix.lower() in SUFFIXES and parent.is_file())
    return next(files, path)


def read(path: Path, as_seen: bool) -> Raster:
    """Read the dataset that the path names, or the only image in the file or group that it names."""
    with optional_import():
        import h5py

    with h5py.File(file_of(path), "r") as file:
        dataset = _find_dataset(file, path)
        check_fits_in_memory(dataset.shape, dataset.dtype.itemsize)
        array = in_native_order(dataset[()])
        if "axistags" in dataset.attrs:
            tags = json.loads(dataset.attrs["axistags"])["axes"]
        else:
            tags = [{"key": dimension.label} for dimension in dataset.dims]
        keys = [tag["key"].upper() for tag in tags]
        axes = "".join(key if key in _TYPE_FLAGS and keys.count(key) == 1 else "?" for key in keys)
        return without_single_time(Raster(array, axes, _geometry(dataset.attrs, tags)))


def _find_dataset(file: Any, path: Path) -> Any:
    """Return the one dataset that the path can mean, or raise an error that lists the choices."""
    with optional_import():
        import h5py

    def is_image(node: Any) -> bool:
        return isinstance(node, h5py.Dataset) and node.ndim >= 2 and node.dtype.kind in "biuf"

    inner_path = path.relative_to(file_of(path))
    named = file.get(inner_path.as_posix())
    if is_image(named):
        return named
    names: list[str] = []
    file.visit(names.append)
    images = [name for name in names if is_image(file[name])]
    if not images:
        raise ValueError("it holds no dataset of numbers with two or more axes")
    inside = [name for name in images if Path(name).is_relative_to(inner_path)]
    if len(inside) != 1:
        example = file_of(path) / (inside or images)[0]
        raise ValueError(f"the file holds the datasets {', '.join(images)}; name one, as in {example}")
    return file[inside[0]]


def _geometry(attributes: Any, tags: list[dict[str, Any]]) -> Geometry | None:
    """Return our own geometry, or else the spacing that ilastik or Fiji's HDF5 plugin has stored."""
    if _GEOMETRY in attributes:
        stored = json.loads(attributes[_GEOMETRY])
        if stored["version"] != _GEOMETRY_VERSION:
            raise ValueError(f"its geometry has version {stored['version']}; upgrade cliquecut")
        return Geometry(np.array(stored["affine"], float).reshape(4, 4), stored["space"], stored["unit"])
    # A resolution of 0 means that it is not known.
    sizes = {tag["key"].upper(): tag["resolution"] for tag in tags if tag.get("resolution", 0) > 0}
    if sizes.keys() & set("XYZ"):
        return Geometry.of_spacing(sizes)
    if "element_size_um" in attributes:
        return Geometry.of_spacing(dict(zip("XYZ", attributes["element_size_um"][::-1], strict=False)), "um")
    return None


def write(path: Path, raster: Raster) -> None:
    """Write one compressed dataset, with the axes in the raster's order."""
    with optional_import():
        import h5py

    array = raster.array if raster.alpha is None else raster.with_alpha_band()
    axes = raster.axes if raster.alpha is None else raster.pixel_axes + "C"
    geometry = raster.geometry
    with through_memory(path) as buffer, h5py.File(buffer, "w") as file:
        dataset = file.create_dataset(_DATASET, data=array, compression="gzip")
        if "?" not in axes:
            dataset.attrs["axistags"] = json.dumps({"axes": [_axis_tag(axis, geometry) for axis in axes]})
        if geometry is not None:
            place = {"affine": geometry.affine.tolist(), "space": geometry.space, "unit": geometry.unit}
            dataset.attrs[_GEOMETRY] = json.dumps({"version": _GEOMETRY_VERSION, **place})


def _axis_tag(axis: str, geometry: Geometry | None) -> dict[str, Any]:
    resolution = float(geometry.spacing(axis)[0]) if geometry is not None and axis in "XYZ" else 0
    return {"key": axis.lower(), "typeFlags": _TYPE_FLAGS[axis], "resolution": resolution, "description": ""}
