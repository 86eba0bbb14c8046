"""Neighbourhoods for `add_grid_edges`."""

import numpy as np
from numpy.typing import NDArray


def moore_structure(ndim: int = 2, directed: bool = False) -> NDArray[np.float64]:
    """1 at all cells around the centre of a cube of side 3; if `directed`, at those after it alone."""
    structure = np.ones((3,) * ndim)
    structure.flat[0 if directed else structure.size // 2 : structure.size // 2 + 1] = 0
    return structure


def vonNeumann_structure(ndim: int = 2, directed: bool = False) -> NDArray[np.float64]:
    """As `moore_structure`, without the diagonals."""
    return np.asarray(
        moore_structure(ndim, directed) * (np.abs(np.indices((3,) * ndim) - 1).sum(axis=0) == 1)
    )
