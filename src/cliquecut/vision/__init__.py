"""Image problems, ready to run: arrays in, arrays out."""

from cliquecut.vision._denoise import denoise
from cliquecut.vision._stereo import stereo

__all__ = ["denoise", "stereo"]
