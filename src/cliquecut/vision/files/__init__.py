"""Images, volumes and maps, each read into a `Raster`; and the tables of classes that go with them."""

from cliquecut.vision.files._aligning import align
from cliquecut.vision.files._formats import READERS, WRITERS, check_writable, files_in, read, suffix_of, write
from cliquecut.vision.files._hdf5 import file_of
from cliquecut.vision.files._label_maps import (
    LABEL_MAPS,
    LABEL_OUTPUTS,
    labels_to_store,
    read_label_image,
    read_label_map,
    write_labels,
)
from cliquecut.vision.files._raster import RAS, Geometry, Raster, missing_pixels

__all__ = [
    "LABEL_MAPS",
    "LABEL_OUTPUTS",
    "RAS",
    "READERS",
    "WRITERS",
    "Geometry",
    "Raster",
    "align",
    "check_writable",
    "file_of",
    "files_in",
    "labels_to_store",
    "missing_pixels",
    "read",
    "read_label_image",
    "read_label_map",
    "suffix_of",
    "write",
    "write_labels",
]
