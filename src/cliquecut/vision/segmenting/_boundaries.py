"""What a boundary costs between each two neighbours: less where the image changes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import finite_array, refuse_where
from cliquecut.vision._job import Array

Step = tuple[int, ...]


class Boundaries(NamedTuple):
    """Those along one step through the grid."""

    step: Step
    weights: Array

    @property
    def stencil(self) -> cc.Stencil:
        return cc.Stencil([(0,) * len(self.step), self.step])


def checked_spacing(spacing: ArrayLike | None, space: int) -> Array:
    """A length for each axis, of which the shortest is 1."""
    lengths = finite_array("spacing", 1 if spacing is None else spacing)
    refuse_where("spacing", lengths, lengths <= 0, "a positive length")
    if lengths.shape not in ((), (space,)):
        raise ValueError(f"spacing has shape {lengths.shape}; expected a length for each of {space} axes")
    return np.asarray(np.broadcast_to(lengths, space) / lengths.min())


def axis_steps(space: int) -> list[Step]:
    return [tuple(row) for row in np.eye(space, dtype=int).tolist()]


def ends(grid: Array, step: Step) -> tuple[Array, Array]:
    """Views of the values at the two ends of every edge along a step."""
    return grid[tuple(slice(-s or None) for s in step)], grid[tuple(slice(s, None) for s in step)]


def likeness(guide: Array, steps: list[Step], reach: Array, mask: Array | None) -> list[Array]:
    """`exp(-d² / 2σ²)` for the edges along each step, where d is the image's difference across one.

    σ² is the mean of d² within `reach` pixels along each axis, and d counts as 0 outside the image and the
    mask. So an edge's weight depends on nothing that is far from it, nor on how much of the array is empty.
    """
    from scipy.ndimage import uniform_filter

    planes = np.moveaxis(guide, -1, 0)
    unit = max(abs(float(guide.max())), abs(float(guide.min()))) or 1.0  # keeps squares within float32
    planes = np.multiply(
        planes, 2.0 ** -np.round(np.log2(unit)), dtype=np.result_type(guide.dtype, np.float32), order="C"
    )
    squares, nearby = [], np.zeros(guide.shape[:-1], np.float32)
    for step in steps:
        square = np.zeros(ends(nearby, step)[0].shape, np.float32)
        for plane in planes:
            square += np.square(np.subtract(*ends(plane, step)))
        if mask is not None:
            square *= np.logical_and(*ends(mask, step))
        for end in ends(nearby, step):
            end += square
        squares.append(square)
    nearby = uniform_filter(nearby, 2 * np.rint(reach).astype(int) + 1, mode="constant")
    nearby = np.maximum(nearby / (2 * len(steps)), 1e-30)
    return [
        np.exp(-square / np.add(*ends(nearby, step))) for step, square in zip(steps, squares, strict=True)
    ]
