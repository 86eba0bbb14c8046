"""The solver `Blocks`, and its registration with `solve` for models of Dask arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cliquecut._checks import integer
from cliquecut.blocks._block_run import BlockRun
from cliquecut.blocks._chunked import Chunked
from cliquecut.model._model import Model
from cliquecut.problem._deferred import prepare_deferred
from cliquecut.solvers._dispatch import SolveOptions, solve_with, solver_for
from cliquecut.solvers._drive import solver_of, supervise
from cliquecut.solvers._result import Result
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.auto._auto import Auto


@dataclass(frozen=True, kw_only=True)
class Blocks(Solver):
    """Solve a grid model block by block on Dask's current scheduler. The labels are a Dask array.

    `solve` uses this solver, with its defaults, for any model that holds a Dask array. Each term must be one
    shared potential on a `Stencil` or `Neighbors`, or a label-set cost. The result has no `lower_bound`.

    Each block is first solved by itself, with a small margin. If neighbours then disagree only in small
    spots, as where the unaries are informative, those are mended and the run ends. Otherwise, as with seeds
    or stereo, it goes on for much longer, with rounds of blocks and moves of whole regions. So it
    does under a label-set cost, from `init`, and when it resumes. A long cut that has no edge to follow, as
    through pure noise, can cost noticeably more than the minimum.

    A run can be stopped on the synchronous, threaded, process and distributed schedulers:

    - At the `time_limit`, blocks hand in what they have. A round whose energy is still unknown 0.7 s later is
      dropped. The limit cuts neither the first labels and their energy, which read the unaries twice, nor
      the last copy to a store's `labels`.
    - The `callback` is called after each round, and twice a second once a round has taken a second. If it
      returns true, the round under way is dropped.
    - Ctrl-C drops that round too. Before the first energy is known, the `KeyboardInterrupt` has no `result`.
    - If a block is short of memory, the run ends as `"stopped"` with the best labels so far, and
      `result.method` says why. Only a block that cannot begin in the first round raises.

    Dask cannot end a task that has begun, such as the read of a chunk. `solve` returns without it, but the
    process waits for it at exit. Retries, lost workers and spilling are left to Dask. Without a store, Dask
    computes a lost worker's labels again, and a round that was cut short does not come out the same; so
    where workers may be lost, use `time_limit` only with a store.

    Attributes:
        method: the solver for each block, whose surroundings are fixed. By default it is expansion,
            after message passing where that is quicker.
        block: the size of a block, for all axes or for each; by default that of the unaries' chunks.
        store: a Zarr store, or its path or URL. The labels end in its array `labels`; without a store they
            are persisted on the workers. A relative path is taken from the caller's working directory. If
            a worker does not share the store, as with a `MemoryStore` under a `distributed.Client`,
            `solve` raises `ValueError`.

            A run on the store of an earlier one, even one that was killed or filled the disk, goes on from
            its last finished round, or from `init` if that is better. The shape must be the same, but the
            model may differ: its mask is applied, and a variable whose stored label it lacks or forbids
            starts at its cheapest.

            Only what cliquecut wrote is changed or deleted. Plain files may lie anywhere in the store, and
            you may add arrays and attributes once a run has begun it. A run refuses a Zarr group that holds
            something and that it did not begin, and `labels` that it did not write or that were edited.

    Examples:
        One pixel prefers label 1, but its neighbours outvote it.

        >>> import dask.array as da
        >>> unary = np.tile([0.0, 1.0], (12, 24, 1))
        >>> unary[6, 12] = [1, 0]
        >>> model = cc.Model(da.from_array(unary)).add(cc.Potts(), cc.Neighbors(4))
        >>> result = cc.solve(model, cc.Blocks(block=12))
        >>> result.energy, int(result.labels.max().compute())
        (1.0, 0)

    References:
        J. Besag, "On the Statistical Analysis of Dirty Pictures", J. Royal Statistical Society B, 1986. The
        rounds are its iterated conditional modes, with blocks in place of single variables.

        T. Kim, S. Nowozin, P. Kohli and C. D. Yoo, "Variable Grouping for Energy Minimization", CVPR 2011,
        for coarse models whose variables are regions.
    """

    _name = "blocks"
    method: str | Solver | None = None
    block: int | tuple[int, ...] | None = None
    store: Any = None


@solver_for.register
def _blocks_for(variables: Chunked, solver: Solver) -> Solver:
    if isinstance(solver, Blocks):
        return solver
    return Blocks() if isinstance(solver, Auto) else Blocks(method=solver)


@solve_with.register
def _solve_in_blocks(solver: Blocks, model: Model, options: SolveOptions) -> Result:
    problem = prepare_deferred(model, Chunked)
    method = None if solver.method is None else solver_of(solver.method)
    if isinstance(method, Blocks):
        raise TypeError("the method of Blocks must be one that solves a block in memory")
    block = _block_shape(solver.block, len(problem.grid.shape))
    run = BlockRun(problem, method, block, solver.store, options)
    return supervise(run, run.minimize, progress=options.progress)


def _block_shape(block: int | tuple[int, ...] | None, ndim: int) -> tuple[int, ...] | None:
    if block is None:
        return None
    sides = tuple(integer("block", side, minimum=1) for side in np.ravel(np.array(block, object)))
    if len(sides) not in (1, ndim):
        raise ValueError(f"block is {block}; expected one size, or one for each of {ndim} axes")
    return sides * (ndim // len(sides))
