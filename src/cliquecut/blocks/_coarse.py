"""A move of the whole model, in which each region of each block keeps its label or changes it as one.

Block moves cannot grow an object whose gain shows only once it spans several blocks, as with seeds. Here the
regions are the variables of one coarse model, which fits in memory. Its energy is the true one, but for a
constant. Its first variables, one for each label and fixed to it, stand for all that lies in no region.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Tile
from cliquecut.blocks._block import Block
from cliquecut.blocks._block_solver import BlockSolver
from cliquecut.blocks._graphs import Call, array_of
from cliquecut.blocks._regions import regions_of
from cliquecut.blocks._scheduler import Flag
from cliquecut.blocks._tiling import Tiling, tiles_of
from cliquecut.model._model import Model
from cliquecut.model.potentials._base import Potential

# A region with its edges takes the memory of about this many variables of a grid. The coarse model gets as
# many regions as take the memory of one block.
_REGION_SIZE = 4
# However small the blocks, regions times labels squared may reach this: tens of megabytes, and a second.
_LEAST_COSTS = 2**19
# However many the blocks, each may have this many regions. A round choice.
_LEAST_REGIONS = 64


class _Piece(NamedTuple):
    """One block's share of the coarse model."""

    nodes: Array  # (regions,) ascending
    labels: Array  # (regions,)
    unary: Array  # (regions, labels)
    cliques: list[tuple[Array, Array]]  # for each stencil: nodes (cliques, members) and weights (cliques,)


def coarse_nodes(tiling: Tiling, labels: Any, stop: Flag) -> Any:
    """Return a Dask array of each variable's node in the coarse model; -1 outside the mask."""
    chunks = tiling.chunks()
    tiles = list(tiles_of(chunks))
    n_labels = tiling.unary.shape[-1]
    most_in_all = max(math.prod(tiling.block) // _REGION_SIZE, _LEAST_COSTS // n_labels**2)
    most = max(most_in_all // len(tiles), _LEAST_REGIONS)
    calls = (
        tiling.call(partial(_nodes, tile, n_labels + index * most, most, stop), tile, before=1, after=1)
        for index, tile in enumerate(tiles)
    )
    return array_of("regions", calls, tiling.arrays(labels), chunks)


def coarse_labels(tiling: Tiling, labels: Any, nodes: Any, allowed: Array, solver: BlockSolver) -> Any:
    """Return a delayed table of each node's label once the coarse model is solved; None if none changes."""
    import dask

    pieces = tiling.over_blocks("coarse", partial(_piece, solver.stop), labels, nodes)
    potentials = [potential for potential, _ in tiling.stencils]
    return dask.delayed(partial(_solve, potentials, allowed, solver), pure=False)(pieces)


def relabelled(tiling: Tiling, nodes: Any, table: Array) -> Any:
    """Return a Dask array of the labels that the table gives the variables' nodes."""
    chunks = tiling.chunks()
    look_up = partial(np.take, np.append(table, -1).astype(np.int32))  # node -1 gets label -1
    return array_of("relabel", (Call(look_up, tile.window()) for tile in tiles_of(chunks)), [nodes], chunks)


def _nodes(tile: Tile, first: int, most: int, stop: Flag, block: Block, labels: Array) -> Array:
    """Give the tile's regions the nodes from `first` on, and other variables those of their labels."""
    core = block.window_of(tile)
    if stop.is_set():
        return labels[core]
    regions = regions_of(block, labels, core, most)
    return np.where(regions >= 0, first + regions, labels[core]).astype(np.int32)


def _piece(stop: Flag, tile: Tile, block: Block, labels: Array, nodes: Array) -> _Piece | None:
    """Sum the costs of the tile's regions, and the weights of the cliques whose first corner lies in it."""
    if stop.is_set():
        return None
    core = block.window_of(tile)
    n_labels = block.unary.shape[-1]
    in_region = nodes[core] >= n_labels
    region_nodes, first_member, region = np.unique(
        nodes[core][in_region], return_index=True, return_inverse=True
    )
    region_labels = labels[core][in_region][first_member]
    unary = [np.bincount(region, costs, len(region_nodes)) for costs in block.unary[core][in_region].T]
    cliques = []
    for _, windows, weights in block.cliques(tile.shape):
        members = [nodes[window] for window in windows]
        matters = (weights != 0) & np.any([member >= n_labels for member in members], axis=0)
        scopes = np.stack([member[matters] for member in members], axis=-1)
        cliques.append(_summed(scopes, weights[matters]))
    return _Piece(region_nodes, region_labels, np.stack(unary, axis=-1), cliques)


def _summed(scopes: Array, weights: Array) -> tuple[Array, Array]:
    """Return the distinct rows of `scopes`, (cliques, members), and the sum of the weights of each."""
    order = np.lexsort(scopes.T)
    scopes = scopes[order]
    is_first = np.ones(len(scopes), bool)
    is_first[1:] = (scopes[1:] != scopes[:-1]).any(axis=1)
    starts = np.flatnonzero(is_first)
    return scopes[starts], np.add.reduceat(weights[order], starts)


def _solve(
    potentials: list[Potential], allowed: Array, solver: BlockSolver, shares: list[_Piece | None]
) -> Array | None:
    """Join the pieces and solve the coarse model. Return each node's label, or None if none changes."""
    pieces = [piece for piece in shares if piece is not None]
    if len(pieces) < len(shares):  # some block was stopped
        return None
    fixed = np.arange(len(allowed))
    nodes = np.concatenate([fixed, *(piece.nodes for piece in pieces)])
    labels = np.concatenate([fixed, *(piece.labels for piece in pieces)]).astype(np.int32)
    unary = [np.where(allowed, piece.unary, math.inf) for piece in pieces]
    fixed_unary = np.where(fixed[:, None] == fixed, 0, math.inf)
    model = Model(np.concatenate([fixed_unary, *unary]))
    for index, potential in enumerate(potentials):
        scopes = np.concatenate([piece.cliques[index][0] for piece in pieces])
        weights = np.concatenate([piece.cliques[index][1] for piece in pieces])
        if len(scopes):
            # Two rows alone could be taken for an edge list on its side.
            for part in np.split(np.arange(len(scopes)), 2 if len(scopes) == 2 else 1):
                model.add(potential, np.searchsorted(nodes, scopes[part]), weights[part])
    solved = solver.solve(model, labels)
    if np.array_equal(solved, labels):
        return None
    table = np.zeros(nodes[-1] + 1, np.int32)
    table[nodes] = solved
    return table
