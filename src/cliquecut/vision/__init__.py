"""Image problems, ready to run: arrays in, arrays out."""

from cliquecut.vision._denoise import denoise
from cliquecut.vision._stereo import stereo
from cliquecut.vision.files._class_tables import read_cooccurrence, write_cooccurrence
from cliquecut.vision.segmenting._confidence import confidence
from cliquecut.vision.segmenting._fit import fit
from cliquecut.vision.segmenting._scribble import scribble
from cliquecut.vision.segmenting._segment import segment

__all__ = [
    "confidence",
    "denoise",
    "fit",
    "read_cooccurrence",
    "scribble",
    "segment",
    "stereo",
    "write_cooccurrence",
]
