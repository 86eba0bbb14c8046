"""NumPy's files, which say nothing of their axes."""

from pathlib import Path

import numpy as np

from cliquecut._files import through_memory
from cliquecut.vision.files._raster import Raster


def read(path: Path, as_seen: bool) -> Raster:
    """Read a file's one array. A .npy is memory-mapped, so that a job too large is refused before loading."""
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return Raster(np.asarray(loaded), "?" * loaded.ndim)
    with loaded:
        if len(loaded.files) != 1:
            raise ValueError(f"it holds {len(loaded.files)} arrays; expected one")
        array = np.asarray(loaded[loaded.files[0]])
    return Raster(array, "?" * array.ndim)


def write(path: Path, raster: Raster) -> None:
    """Write the array with its axes as they are. Alpha becomes a last band."""
    with through_memory(path) as file:
        np.save(file, raster.array if raster.alpha is None else raster.with_alpha_band())
