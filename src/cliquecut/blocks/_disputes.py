"""Where neighbouring blocks disagree, after each was solved by itself with a margin.

Two neighbours both label the slab in which their margins overlap, and the seam between their tiles runs
through its middle. A *dispute* is a connected set of variables there that they label differently. One that
does not cross the seam is settled by the block that it belongs to. One that does leaves a flaw, which a
small patch can mend.

An object that gains only as a whole, such as one grown from a seed, shows as a dispute too: with nothing
fixed around it, some block gains from its part of the object, and the next block does not take it up. That
dispute runs through the whole slab, and the unary costs there are too weak to end it.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Tile
from cliquecut.blocks._block import Block

# A dispute reaches far if the unary costs of this many slabs would not outweigh its pull. Disputes of noisy
# volumes stay under half of it, and those of stereo pairs and seeded objects are far past it.
_MOST_SLABS = 4
# The standard deviation of normal noise over the median of its size, which a few large costs cannot sway.
_DEVIATION_PER_MEDIAN = 1.48


class Rim(NamedTuple):
    """What one block makes of the slab that it shares with a neighbour. The arrays have the slab's shape."""

    labels: Array
    costs: Array  # the unary cost of each label
    tie: float  # the most that the cliques across the seam can charge, for each variable next to it


class Dispute(NamedTuple):
    """A disagreement across a seam."""

    box: Tile  # the least box of the grid that holds it
    reaches_far: bool  # its cause may lie beyond any patch


def rim_of(block: Block, labels: Array, slab: Tile, axis: int, cost_ranges: list[float]) -> Rim:
    """Return the part of a solved block in a slab, whose seam lies across `axis`.

    Args:
        cost_ranges: for each stencil, how far the costs of a clique of weight 1 differ.
    """
    window = block.window_of(slab)
    own = labels[window]
    costs = np.take_along_axis(block.unary[window], own[..., None], -1)[..., 0]
    tie = 0.0
    for (_, offsets, weights), cost_range in zip(block.terms, cost_ranges, strict=True):
        heaviest = np.abs(weights[window] if np.ndim(weights) else weights, dtype=np.float64).max()
        tie += heaviest * cost_range * np.ptp(offsets[:, axis])
    return Rim(own.astype(np.min_scalar_type(-block.unary.shape[-1])), costs, tie)


def disputes_in(slab: Tile, axis: int, seam: int, reach: list[int], lower: Rim, upper: Rim) -> list[Dispute]:
    """List the disputes that cross a seam, which lies before position `seam` of the grid along `axis`."""
    from scipy import ndimage

    differs = lower.labels != upper.labels
    middle = seam - slab.origin[axis]
    # Variables that one clique can join count as connected.
    widened = differs if max(reach) == 1 else ndimage.maximum_filter(differs, np.maximum(reach, 1))
    if not widened.take(middle, axis).any():
        return []
    numbers, _ = ndimage.label(widened, np.ones((3,) * differs.ndim))
    boxes = ndimage.find_objects(numbers)
    disputes = []
    for number in np.intersect1d(numbers.take(middle - 1, axis), numbers.take(middle, axis)):
        if number == 0:
            continue
        box = boxes[number - 1]
        shape = tuple(side.stop - side.start for side in box)
        reaches_far = False
        if shape[axis] == slab.shape[axis]:
            members = (numbers[box] == number) & differs[box]
            with np.errstate(invalid="ignore"):  # a variable may have no allowed label
                stakes = np.abs(np.subtract(lower.costs[box], upper.costs[box], dtype=np.float64))
            reaches_far = not _is_outweighed(members, stakes, lower.tie, axis)
        origin = tuple(start + side.start for start, side in zip(slab.origin, box, strict=True))
        disputes.append(Dispute(Tile(origin, shape), reaches_far))
    return disputes


def _is_outweighed(members: Array, stakes: Array, tie: float, axis: int) -> bool:
    """Return True if unary costs like these would end a dispute within `_MOST_SLABS` slabs.

    They are taken for noise, whose sum grows with the root of the number of variables.

    Args:
        members: a mask of the dispute, in a box that runs through the slab along `axis`.
        stakes: in that box, how far the unary costs of the two labels differ.
    """
    from scipy import ndimage

    depth = members.shape[axis]
    count = np.count_nonzero(members)
    pull = tie * count / depth
    noise = _DEVIATION_PER_MEDIAN * np.median(stakes[members])
    if not noise * math.sqrt(_MOST_SLABS * count) > pull:
        return False
    # A thin object may run through a dispute of other variables, which say nothing about it.
    is_indifferent = members & (stakes * math.sqrt(_MOST_SLABS * depth) <= tie)
    strands, _ = ndimage.label(is_indifferent, np.ones((3,) * members.ndim))
    return not np.intersect1d(strands.take(0, axis), strands.take(-1, axis)).any()
