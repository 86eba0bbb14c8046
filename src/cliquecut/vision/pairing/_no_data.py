"""Pixels without data: finding them, and giving them values that do no harm."""

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.files import Raster, missing_pixels
from cliquecut.vision.segmenting._scores import is_blank


def missing_scores(raster: Raster) -> Array | None:
    """Like `missing_pixels`, but scores may also be blank without their file saying so."""
    missing = missing_pixels(raster)
    blank = is_blank(raster.array)
    if not blank.any():
        return missing
    return blank if missing is None else missing | blank


def filled(values: Array, missing: Array | None) -> Array:
    """Give each missing pixel of (*shape, n_channels) values those of the nearest pixel with data.

    Whatever is then interpolated or filtered near the border of the data sees only real values.
    """
    from scipy.ndimage import distance_transform_edt

    if missing is None:
        return values
    nearest = distance_transform_edt(missing, return_distances=False, return_indices=True)
    return np.asarray(values[tuple(nearest)])


def enlarged(cells: Array, shape: tuple[int, ...]) -> Array:
    """Look up a coarse grid's nearest cell for each pixel of a finer one with the same extent."""
    sizes = zip(cells.shape, shape, strict=False)
    nearest = [(2 * np.arange(n_pixels) + 1) * n_cells // (2 * n_pixels) for n_cells, n_pixels in sizes]
    return np.asarray(cells[np.ix_(*nearest)])
