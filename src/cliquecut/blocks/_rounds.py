"""Dask graphs of block moves, and what a worker does with one block."""

import math
import threading
from functools import partial
from typing import Any

import numpy as np

from cliquecut._checks import refuse_where
from cliquecut._jit import Array
from cliquecut._tiles import Tile
from cliquecut.blocks._block import Block
from cliquecut.blocks._graphs import Call, array_of
from cliquecut.blocks._scheduler import POLL_SECONDS, Flag
from cliquecut.blocks._tiling import Tiling, tiles_of
from cliquecut.model._model import Model
from cliquecut.problem._problem import prepare
from cliquecut.solvers._drive import drive, name_of
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver

# The opening round's margin, in reaches of a clique. On noisy volumes a wider one costs more than it saves.
_MARGIN = 3


def first_labels(tiling: Tiling, given: Any = None, *, strict: bool = False) -> Any:
    """The given labels where the model allows them, and elsewhere the cheapest; -1 outside the mask.

    If `strict`, a number that is no label of the model is an error.
    """
    chunks = tiling.chunks()
    calls = (Call(partial(_first, tile.origin, strict), tile.window()) for tile in tiles_of(chunks))
    return array_of("first", calls, [tiling.unary, tiling.mask, given], chunks)


def opening(tiling: Tiling, labels: Any, allowed: Array, method: Solver, stop: Flag, seed: int) -> Any:
    """Solve each block with a margin and no wall. Walls of the cheapest labels would only mislead it."""
    chunks = tiling.chunks()
    calls = (
        tiling.call(partial(_open, tile, allowed, method, stop, seed), tile, before=_MARGIN, after=_MARGIN)
        for tile in tiles_of(chunks)
    )
    return array_of("open", calls, tiling.arrays(labels), chunks)


def improved(
    tiling: Tiling,
    labels: Any,
    shift: int,
    stale: set[Tile],
    allowed: Array,
    method: Solver,
    stop: Flag,
    seed: int,
) -> Any:
    """Solve the stale blocks. Each keeps a wall as thick as a clique reaches, so no clique moves in two."""
    chunks = tiling.chunks(shift)
    calls = []
    for tile in tiles_of(chunks):
        moving = tuple(
            slice(reach * (start > 0), size - reach * (start + size < n))
            for start, size, reach, n in zip(tile.origin, tile.shape, tiling.reach, tiling.shape, strict=True)
        )
        if tile in stale:
            calls.append(tiling.call(partial(_improve, moving, allowed, method, stop, seed), tile))
        else:
            calls.append(Call(np.asarray, tile.window(), reads=slice(-1, None)))
    return array_of("improve", calls, tiling.arrays(labels), chunks)


def _open(
    tile: Tile, allowed: Array, method: Solver, stop: Flag, seed: int, block: Block, labels: Array
) -> Array:
    return _improve((slice(None),), allowed, method, stop, seed, block, labels)[block.window_of(tile)]


def _first(
    origin: tuple[int, ...], strict: bool, unary: Array, mask: Array | None, given: Array | None
) -> Array:
    labels = unary.argmin(axis=-1)
    inside = np.ones(labels.shape, bool) if mask is None else mask.astype(bool)
    if given is not None:
        known = (given >= 0) & (given < unary.shape[-1])
        if strict:
            refuse_where(f"in the block that starts at {origin}: init", given, inside & ~known, "a label")
        given = np.where(known, given.astype(np.intp), labels)
        labels = np.where(np.take_along_axis(unary, given[..., None], -1)[..., 0] < math.inf, given, labels)
    return np.where(inside, labels, -1).astype(np.int32)


def _improve(
    moving: tuple[slice, ...],
    allowed: Array,
    method: Solver,
    stop: Flag,
    seed: int,
    block: Block,
    labels: Array,
) -> Array:
    """Solve for the variables of `moving`. The others form a wall, and change only if not `allowed`."""
    inside = block.inside()
    if not inside.any() or stop.is_set():
        return labels
    unary = block.unary.astype(np.result_type(block.unary.dtype, np.float32))
    labels = np.where(inside, labels, 0).astype(np.int32)
    if not allowed.all():
        restricted = np.where(allowed, unary, math.inf)
        possible = (restricted < math.inf).any(axis=-1)
        unary[possible] = restricted[possible]
        labels = np.where(allowed[labels], labels, unary.argmin(axis=-1))
    wall = np.ones(labels.shape, bool)
    wall[moving] = False
    unary[wall] = np.where(labels[wall, None] == np.arange(unary.shape[-1]), 0, math.inf)
    return solve_until(stop, block.model(unary), method, labels, seed)


def solve_until(stop: Flag, model: Model, method: Solver, init: Array, seed: int) -> Array:
    """The best labels when the method ends or the flag is set, whichever is first."""
    problem = prepare(model)
    run = Run(problem, name_of(method), init=problem.unary.flat_labels("init", init), seed=seed, threads=1)
    solved = threading.Event()

    def watch() -> None:
        while not solved.wait(2 * POLL_SECONDS):
            if stop.is_set():
                run.close()
                return

    threading.Thread(target=watch, name="cliquecut-watch", daemon=True).start()
    try:
        return drive(method, run).labels
    finally:
        solved.set()
