"""A tiled GeoTIFF of 100 million pixels and 8 classes, through the command line"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import header, in_new_process, row

N_CLASSES = 8
BLOCK = 1000  # the side of the windows in which the input is made
FIELD = 70  # the pixels between the centres of fields
PLACE = {"crs": "EPSG:32633", "tiled": True, "bigtiff": "yes"}


def windows(side):
    for top in range(0, side, BLOCK):
        for left in range(0, side, BLOCK):
            yield (top, min(side, top + BLOCK)), (left, min(side, left + BLOCK))


def true_classes(window, side):
    """Slanted fields with winding borders, each of a random class."""
    y, x = np.ogrid[slice(*window[0]), slice(*window[1])]
    across = (0.8 * x + 0.6 * y + 12 * np.sin(y / 31)) // FIELD
    along = (0.8 * y - 0.6 * x + 12 * np.sin(x / 43)) // FIELD
    n_fields = 2 * side // FIELD + 3
    classes = np.random.default_rng(0).integers(N_CLASSES, size=(n_fields, n_fields))
    return classes[across.astype(int), along.astype(int)]


def make_input(folder, side):
    """Write float32 probabilities and a 16-bit image of four bands. Return the best score's accuracy."""
    import rasterio

    rng = np.random.default_rng(1)
    colours = rng.uniform(1000, 3000, (4, N_CLASSES))
    grid = {"width": side, "height": side, "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4.65e6), **PLACE}
    n_right = 0
    with (
        rasterio.open(folder / "scores.tif", "w", count=N_CLASSES, dtype="float32", **grid) as scores,
        rasterio.open(folder / "image.tif", "w", count=4, dtype="uint16", **grid) as image,
    ):
        for window in windows(side):
            truth = true_classes(window, side)
            logits = rng.standard_normal((N_CLASSES, *truth.shape), np.float32)
            logits += 2.5 * (truth == np.arange(N_CLASSES)[:, None, None])
            odds = np.exp(logits)
            scores.write(odds / odds.sum(axis=0), window=window)
            image.write(np.uint16(rng.normal(colours[:, truth], 120).clip(0)), window=window)
            n_right += np.count_nonzero(logits.argmax(axis=0) == truth)
    return n_right / side**2


def accuracy(path, side):
    import rasterio

    with rasterio.open(path) as labels:
        n_right = sum(
            np.count_nonzero(labels.read(1, window=window) == true_classes(window, side))
            for window in windows(side)
        )
    return n_right / side**2


def run(_problems, side=10_000):
    header("pixels", "input, GB", "seconds", "peak memory, GB", "best score right", "labels right")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        before = in_new_process(make_input, folder, side)
        size = sum(path.stat().st_size for path in folder.iterdir())
        words = "segment", "scores.tif", "--image", "image.tif", "-o", "labels.tif"
        start = time.perf_counter()
        command = subprocess.Popen(
            [sys.executable, "-m", "cliquecut", *words], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(command.pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0
        after = accuracy(folder / "labels.tif", side)
    peak = 1024 * usage.ru_maxrss  # Linux counts in KiB
    row(
        f"{side:,}²",
        f"{size / 1e9:.1f}",
        f"{seconds:.0f}",
        f"{peak / 1e9:.2f}",
        f"{before:.1%}",
        f"{after:.2%}",
    )
