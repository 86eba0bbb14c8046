"""Stand-ins for pydensecrf's wrapped Eigen matrices, which are NumPy arrays here."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cliquecut._checks import real_array

__all__ = ["MatrixXf", "VectorXf", "matrixXf", "vectorXf"]

MatrixXf = np.ndarray
"""The type of matrices, and of probabilities."""

VectorXf = np.ndarray
"""The type of vectors."""


def matrixXf(arr: ArrayLike) -> NDArray[np.float32]:
    """Return a copy of a float32 matrix. As in pydensecrf, any other dtype is a `ValueError`."""
    return _copy(arr, ndim=2)


def vectorXf(arr: ArrayLike) -> NDArray[np.float32]:
    """Return a copy of a float32 vector. As in pydensecrf, any other dtype is a `ValueError`."""
    return _copy(arr, ndim=1)


def _copy(value: ArrayLike, ndim: int) -> NDArray[Any]:
    array = real_array("arr", value)
    if array.ndim != ndim or array.dtype != np.float32:
        raise ValueError(f"arr is {array.dtype} of shape {array.shape}; expected a {ndim}D float32 array")
    return array.copy(order="F")
