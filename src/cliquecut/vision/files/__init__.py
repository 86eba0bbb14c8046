"""Images, volumes and maps, each read into a `Raster`; and the tables of classes that go with them."""

from cliquecut.vision.files._aligning import align
from cliquecut.vision.files._formats import READERS, WRITERS, check_writable, files_in, read, suffix_of, write
from cliquecut.vision.files._raster import RAS, Geometry, Raster

__all__ = [
    "RAS",
    "READERS",
    "WRITERS",
    "Geometry",
    "Raster",
    "align",
    "check_writable",
    "files_in",
    "read",
    "suffix_of",
    "write",
]
