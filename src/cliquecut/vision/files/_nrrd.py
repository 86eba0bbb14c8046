"""NRRD files, through pynrrd, whose arrays have the header's order of axes.

The fields are those of https://teem.sourceforge.net/nrrd/format.html.
"""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.vision.files._raster import Geometry, Raster
from cliquecut.vision.files._scans import (
    LPS_TO_RAS,
    check_fits_in_memory,
    for_writing,
    in_itk_frame,
    in_native_order,
    placed_geometry,
    without_single_time,
)
from cliquecut.vision.files._slicer import segment_fields, with_segments

# From each `space` to RAS. ITK, and so Slicer, takes every other space for LPS.
_TO_RAS = {
    **dict.fromkeys(("right-anterior-superior", "ras", "rast"), np.eye(4)),
    **dict.fromkeys(("left-anterior-superior", "las", "last"), np.diag([-1.0, 1, 1, 1])),
}
_SPACE_KINDS = ("domain", "space", "???", "none")  # the last two mean that the kind is not known
_UNIT_SPELLINGS = {"micron": "um", "microns": "um", "µm": "um", "μm": "um", "millimeters": "mm"}
_GZIP_LEVEL = 6  # zlib's own default; pynrrd's 9 is many times slower on label maps


def read(path: Path, as_seen: bool) -> Raster:
    """Read a file, or a detached header and its data. A segmentation of Slicer's becomes one label map."""
    with optional_import():
        import nrrd

    with path.open("rb") as file:
        # From bytes, pynrrd would drop the letters that are not ASCII. It stops at the header's last line.
        header = nrrd.read_header(line.decode(errors="replace") for line in file)
        check_fits_in_memory(header.get("sizes", ()), _bytes_per_value(header.get("type", "")))
        array = in_native_order(nrrd.read_data(header, file, str(path)))
    kinds = [kind.lower() for kind in header.get("kinds", ["none"] * array.ndim)]
    axes = _axes(header, kinds)
    raster = Raster(array, axes, _geometry(header, axes), header=header)
    if "C" in axes and kinds[axes.index("C")] == "rgba-color":
        rgba = raster.bands_last()
        raster = replace(rgba, array=rgba.array[..., :3], alpha=rgba.array[..., 3])
    return with_segments(without_single_time(raster), header)


def _bytes_per_value(type_name: str) -> int:
    """Return the size of a type, under any of its spellings, such as "ushort" or "uint16_t"."""
    sizes = {"char": 1, "int8": 1, "short": 2, "16": 2, "long": 8, "64": 8, "double": 8}
    return next((size for part, size in sizes.items() if part in type_name), 4)


def _axes(header: dict[str, Any], kinds: list[str]) -> str:
    """Name the axes by their kinds, and by which of them have a direction or a spacing."""
    steps = header.get("space directions", header.get("spacings", np.full(len(kinds), np.nan)))
    has_step = [bool(np.isfinite(step).all()) for step in steps]
    if len(kinds) > 3 and "kinds" not in header and not any(has_step):
        return "?" * len(kinds)
    axes = ""
    for kind, is_measured in zip(kinds, has_step, strict=True):
        if kind == "time":
            letters = "T"
        elif kind in _SPACE_KINDS and (is_measured or not any(has_step)):
            letters = "XYZC"  # ITK calls a fourth axis space too
        else:
            letters = "C"
        axes += next((letter for letter in letters if letter not in axes), "?")
    return axes


def _geometry(header: dict[str, Any], axes: str) -> Geometry | None:
    """Return the place if the header has directions, or else the spacing if it has that."""
    space_axes = [axes.index(letter) for letter in "XYZ" if letter in axes]
    if len(space_axes) < 2:
        return None
    if "space directions" in header:
        steps = np.array([header["space directions"][axis] for axis in space_axes]).T
        origin = header.get("space origin", np.zeros(len(steps)))
        to_ras = _TO_RAS.get(header.get("space", "").lower().removesuffix("-time"), LPS_TO_RAS)
        unit = header.get("space units", [""])[0] or "mm"
        return placed_geometry(steps, origin, to_ras, _UNIT_SPELLINGS.get(unit, unit))
    if "spacings" in header:
        sizes = np.abs(np.nan_to_num(header["spacings"][space_axes], nan=1))
        unit = header["units"][space_axes[0]] if "units" in header else ""
        return Geometry.of_spacing(
            dict(zip("XYZ", sizes, strict=False)), _UNIT_SPELLINGS.get(unit, unit) or None
        )
    return None


def write(path: Path, raster: Raster) -> None:
    """Write an image as ITK does: compressed, in LPS, and with any bands first."""
    _write(path, raster, {})


def write_segmentation(path: Path, raster: Raster) -> None:
    """Write a label map as a segmentation of Slicer's, which is always a volume."""
    volume = for_writing(raster).transposed("XYZ")
    _write(path, volume, segment_fields(volume))


def _write(path: Path, raster: Raster, key_values: dict[str, str]) -> None:
    with optional_import():
        import nrrd

    # Slicer ignores `space units`, so only a file in its source's own unit lies on that source there.
    unit = None
    if raster.geometry is not None and isinstance(raster.header, dict) and "space units" in raster.header:
        unit = raster.geometry.unit
        raster = replace(raster, geometry=replace(raster.geometry, unit=None))
    raster, steps, origin = in_itk_frame(raster)
    n_axes = len(origin)
    header: dict[str, Any] = {
        "kinds": ["domain"] * n_axes,
        "space directions": steps.T,
        "space origin": origin,
    }
    header |= {"space": "left-posterior-superior"} if n_axes == 3 else {"space dimension": n_axes}
    if unit is not None:
        header["space units"] = [unit] * n_axes
    array = raster.array
    if "C" in raster.axes:
        array = np.moveaxis(array, -1, 0)
        header["kinds"].insert(0, "vector")
        header["space directions"] = np.vstack([np.full(n_axes, np.nan), steps.T])
    buffer = io.BytesIO()
    nrrd.write(buffer, array, header, compression_level=_GZIP_LEVEL)
    # pynrrd writes only ASCII, and names are UTF-8. A blank line ends the header.
    fields, _, values = buffer.getvalue().partition(b"\n\n")
    lines = "".join(f"\n{key}:={value}" for key, value in key_values.items())
    path.write_bytes(fields + lines.encode() + b"\n\n" + values)
