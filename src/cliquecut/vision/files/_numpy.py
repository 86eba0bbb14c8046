"""NumPy's files, which say nothing of their axes."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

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
    with path.open("wb") as file:
        # Given a real file, NumPy writes from C, where a full disk can go unreported. This it feeds in parts.
        stream = SimpleNamespace(write=file.write)
        np.save(stream, raster.array if raster.alpha is None else raster.with_alpha_band())
