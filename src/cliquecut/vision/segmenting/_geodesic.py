"""Distances from strokes along the shortest paths of a grid, by Dijkstra's algorithm with buckets.

Only the ratios of distances matter to `scribble`, and they span many orders of magnitude, so the buckets are
evenly spaced in the logarithm. Within a bucket pixels are taken in order of arrival, which may overstate a
distance by a few percent. Each is taken once, so the time is linear however much the paths wind.

References:
    L. Yatziv, A. Bartesaghi and G. Sapiro, "O(N) implementation of the fast marching algorithm", Journal of
    Computational Physics 212(2), 2006.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, i64, kernel, u32

_BUCKETS_PER_NAT = 256  # a bucket spans 0.4% of its distance. A round choice; wider ones are less exact
_N_BUCKETS = 90 * _BUCKETS_PER_NAT  # enough for any float32
_PIXELS_PER_CALL = 2**19  # about a tenth of a second, after which Ctrl-C can act
_NOT_QUEUED = -1


class _Grid(NamedTuple):
    """The pixels, numbered in row-major order."""

    strides: Array  # (n_axes,), the difference between the numbers of neighbours along each axis
    step_costs: Array  # (n_pixels, n_axes)
    resistances: Array  # (n_pixels,)
    distances: Array  # (n_pixels,), lowered in place


class _Queue(NamedTuple):
    """A circular, doubly linked list of pixels for each bucket. Node `n_pixels + b` heads bucket b."""

    following: Array  # (n_pixels + n_buckets,) int32; _NOT_QUEUED for a pixel in no list
    preceding: Array  # the same shape


def geodesic_distances(step_costs: Array, resistances: Array, sources: Array) -> Array:
    """Return the (*shape) float32 cost of the cheapest path from a source, or inf if there is none.

    Args:
        step_costs: (*shape, n_axes) float32, positive: the cost of a step, in either direction, between a
            pixel and the next along an axis. It must be inf at the last pixel of that axis.
        resistances: (*shape) float32, positive: multiplies the cost of a step into a pixel. inf is a wall.
        sources: (*shape) bool.
    """
    shape = sources.shape
    strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)
    distances = np.full(shape, np.inf, np.float32)
    distances[sources] = 0

    heads = np.arange(sources.size, sources.size + _N_BUCKETS, dtype=np.int32)
    following = np.concatenate([np.full(sources.size, _NOT_QUEUED, np.int32), heads])
    preceding = following.copy()
    first_list = np.append(np.flatnonzero(sources), heads[0])
    following[first_list] = np.roll(first_list, -1)
    preceding[first_list] = np.roll(first_list, 1)

    queue = _Queue(following, preceding)
    grid = _Grid(strides, step_costs.reshape(sources.size, -1), resistances.ravel(), distances.ravel())
    bucket = 0
    while bucket < _N_BUCKETS:
        bucket = _spread(grid, queue, bucket)
    return distances


@kernel
def _spread(grid: _Grid, queue: _Queue, bucket: int) -> int:
    """Take a bounded number of pixels off the queue, from `bucket` on, and offer their neighbours a path.

    Returns:
        The bucket to go on from, which is `_N_BUCKETS` if the queue is empty.
    """
    n_pixels = len(grid.distances)
    for _ in range(_PIXELS_PER_CALL):
        if bucket == _N_BUCKETS:
            break
        pixel = i64(queue.following[u32(n_pixels + bucket)])
        if pixel >= n_pixels:
            bucket += 1
            continue
        _unlink(queue, pixel)
        distance = grid.distances[u32(pixel)]
        for axis in range(len(grid.strides)):
            after = pixel + grid.strides[axis]
            if after < n_pixels:
                _offer(grid, queue, after, distance, grid.step_costs[u32(pixel), axis])
            before = pixel - grid.strides[axis]
            if before >= 0:
                _offer(grid, queue, before, distance, grid.step_costs[u32(before), axis])
    return bucket


@helper
def _offer(grid: _Grid, queue: _Queue, pixel: int, start: float, step_cost: float) -> None:
    """If a step from the distance `start` is the best way to a pixel so far, queue the pixel by it."""
    distance = start + step_cost * grid.resistances[u32(pixel)]
    if not distance < grid.distances[u32(pixel)]:
        return
    if queue.following[u32(pixel)] != _NOT_QUEUED:
        _unlink(queue, pixel)
    elif grid.distances[u32(pixel)] < math.inf:
        return  # it has been taken already
    grid.distances[u32(pixel)] = distance
    head = len(grid.distances) + i64(_BUCKETS_PER_NAT * math.log(1 + f64(distance)))
    last = queue.preceding[u32(head)]
    queue.following[u32(last)] = pixel
    queue.preceding[u32(pixel)] = last
    queue.following[u32(pixel)] = head
    queue.preceding[u32(head)] = pixel


@helper
def _unlink(queue: _Queue, pixel: int) -> None:
    """Take a pixel out of its list."""
    following = queue.following[u32(pixel)]
    preceding = queue.preceding[u32(pixel)]
    queue.following[u32(preceding)] = following
    queue.preceding[u32(following)] = preceding
    queue.following[u32(pixel)] = _NOT_QUEUED
