"""Image problems, ready to run: arrays in, arrays out."""

from cliquecut.vision._class_tables import read_cooccurrence, write_cooccurrence
from cliquecut.vision._denoise import denoise
from cliquecut.vision._segment import segment
from cliquecut.vision._stereo import stereo

__all__ = ["denoise", "read_cooccurrence", "segment", "stereo", "write_cooccurrence"]
