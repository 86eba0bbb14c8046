"""Neighbourhoods for `add_grid_edges`."""

import numpy as np
from numpy.typing import NDArray


def moore_structure(ndim: int = 2, directed: bool = False) -> NDArray[np.float64]:
    """Make the neighbourhood that includes diagonals.

    Args:
        ndim: the grid's number of axes.
        directed: keep only the neighbours that follow the centre in row-major order.

    Returns:
        An array of shape (3,) * ndim, with 1 at each neighbour and 0 elsewhere.
    """
    structure = np.ones((3,) * ndim)
    centre = structure.size // 2
    structure.flat[centre] = 0
    if directed:
        structure.flat[:centre] = 0
    return structure


def vonNeumann_structure(ndim: int = 2, directed: bool = False) -> NDArray[np.float64]:
    """Make the neighbourhood without diagonals. The arguments are those of `moore_structure`.

    Returns:
        An array of shape (3,) * ndim, with 1 at each neighbour and 0 elsewhere.
    """
    distance_from_centre = np.abs(np.indices((3,) * ndim) - 1).sum(axis=0)
    return np.asarray(moore_structure(ndim, directed) * (distance_from_centre == 1))
