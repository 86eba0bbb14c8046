"""The features of points on a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def scaled_features(
    planes: Sequence[NDArray[Any]], widths: Sequence[np.float32], shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """Return features (d, points): each of d planes, broadcast to the grid's `shape`, over its width."""
    features = np.empty((len(planes), *shape), np.float32)
    for index, (plane, width) in enumerate(zip(planes, widths, strict=True)):
        np.divide(plane, width, out=features[index, ...], dtype=np.float32)
    return features.reshape(len(planes), -1)
