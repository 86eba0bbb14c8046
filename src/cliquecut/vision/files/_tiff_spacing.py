"""The size of a voxel, as OME-XML, ImageJ's description or the resolution tags of a TIFF give it."""

import math
from typing import Any

from cliquecut.vision.files._raster import Geometry

# Each unit as these files spell it, in lower case, with a unit of `Geometry` and the number of those in it.
# ImageJ writes letters outside ASCII as escapes.
_UNITS = {
    **dict.fromkeys(("\u00e5", "\\u00c5", "\\u212b", "angstrom"), ("um", 1e-4)),
    **dict.fromkeys(("nm", "nanometer", "nanometers"), ("um", 1e-3)),
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", "\\u00b5m", "\\u03bcm"), ("um", 1.0)),
    **dict.fromkeys(("micron", "microns", "micrometer", "micrometers"), ("um", 1.0)),
    **dict.fromkeys(("mm", "millimeter", "millimeters"), ("mm", 1.0)),
    **dict.fromkeys(("cm", "centimeter", "centimeters"), ("mm", 10.0)),
    **dict.fromkeys(("in", "inch", "inches"), ("mm", 25.4)),
    **dict.fromkeys(("m", "meter", "meters"), ("m", 1.0)),
}
_METRES = {"um": 1e-6, "mm": 1e-3, "m": 1.0}
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}  # by the value of the tag ResolutionUnit
# Pixels an inch that programs write when they know nothing: those of screens, and 1.
_DEFAULT_RESOLUTIONS = (1, 72, 96)

Lengths = dict[str, tuple[float, str]]  # for some of X, Y and Z: a number, and its unit as the file spells it


def tiff_geometry(file: Any, page: Any) -> Geometry | None:
    """Return the spacing of an open `TiffFile`, whose image starts with `page`, or None if it gives none."""
    lengths = _ome_lengths(file.ome_metadata) if file.is_ome else {}
    if not lengths:
        lengths = _tag_lengths(page, file.imagej_metadata or {})
    if not {"X", "Y"} <= set(lengths) or not all(0 < size < math.inf for size, _ in lengths.values()):
        return None

    # A slice of unknown thickness is taken to be as thick as a pixel is wide.
    lengths = {"Z": lengths["X"], **lengths}
    if not all(spelling.lower() in _UNITS for _, spelling in lengths.values()):
        sizes = {axis: size for axis, (size, _) in lengths.items()}
        return None if set(sizes.values()) == {1} else Geometry.of_spacing(sizes)
    common_unit, _ = _UNITS[lengths["X"][1].lower()]
    sizes = {}
    for axis, (size, spelling) in lengths.items():
        unit, factor = _UNITS[spelling.lower()]
        sizes[axis] = size * factor * (_METRES[unit] / _METRES[common_unit])
    return Geometry.of_spacing(sizes, common_unit)


def _ome_lengths(xml: str) -> Lengths:
    """Read the first image's physical sizes. The schema's default unit is the micrometre."""
    from xml.etree import ElementTree

    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    stated = {} if pixels is None else pixels.attrib
    return {
        axis: (float(stated[f"PhysicalSize{axis}"]), stated.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "XYZ"
        if f"PhysicalSize{axis}" in stated
    }


def _tag_lengths(page: Any, imagej: dict[str, Any]) -> Lengths:
    """Read the resolution tags. ImageJ's description adds their unit, and the step between slices."""
    sizes = {}
    for axis in "XY":
        n_pixels, n_units = page.tags.valueof(f"{axis}Resolution", (1, 1))[:2]
        sizes[axis] = n_units / n_pixels if n_pixels else math.nan
    tag_unit = _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit", 2), "")
    if "unit" in imagej or "spacing" in imagej:
        sizes["Z"] = abs(float(imagej.get("spacing", 1)))  # ImageJ leaves out a step of 1
        unit = imagej.get("unit", "")
        return {axis: (size, str(imagej.get(f"{axis.lower()}unit", unit))) for axis, size in sizes.items()}
    is_default = tag_unit == "inch" and any(
        math.isclose(sizes["X"] * resolution, 1, rel_tol=1e-3) for resolution in _DEFAULT_RESOLUTIONS
    )
    if sizes["X"] == sizes["Y"] and (is_default or not tag_unit):
        return {}
    return {axis: (size, tag_unit) for axis, size in sizes.items()}
