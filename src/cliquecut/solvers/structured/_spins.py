"""Annealing on two labels, with each variable's local field kept up to date. A visit then costs O(1)."""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel, u32
from cliquecut.problem._quadratic import Quadratic
from cliquecut.solvers._run import Run
from cliquecut.solvers._temperatures import cooling

_STEP = 2**23  # visits and couplings between checks of the clock
_SWEEP_OVERHEAD = 32  # visits that a sweep counts for by itself, which keeps a batch's temperatures few
_DRAWS = 2**16  # exponential variates; each sweep reads them from another place
_HARD = 2.0**20  # typical costs: as good as inf, and small enough to cancel exactly


class _Spins(NamedTuple):
    start: Array  # variable u has the couplings start[u] to start[u + 1]
    neighbours: Array
    couplings: Array
    fields: Array  # what label 1 costs more than label 0, given the neighbours' labels
    signs: Array  # 1.0 at label 0, and -1.0 at label 1


def anneal_spins(run: Run, form: Quadratic, labels: Array, free: Array, sweeps: int) -> Array:
    """Heat the variables `free` of a labelling, cool them in `sweeps` sweeps, and offer and return it."""
    spins, free = _spins(form, labels, _HARD * run.scale.typical), free.astype(np.uint32)
    draws = run.rng.standard_exponential(_DRAWS)

    def sweep(temperatures: Array) -> None:
        _metropolis(spins, free, temperatures, draws, run.rng.integers(_DRAWS, size=len(temperatures)))

    sweep(np.zeros(5))
    schedule = cooling((spins.fields * spins.signs)[free], sweeps, run.scale.typical)
    batch = max(1, _STEP // (len(free) + len(spins.couplings) // 8 + _SWEEP_OVERHEAD))
    try:
        for temperatures in schedule.batches(batch):
            sweep(temperatures)
            run.check()
    finally:
        sweep(np.zeros(5))
        labels = (spins.signs < 0).astype(np.int32)
        run.offer(labels)
    run.step()
    return labels


def _spins(form: Quadratic, labels: Array, hard: float) -> _Spins:
    from scipy.sparse import coo_array

    unary, tables, n = np.minimum(form.unary, hard), np.minimum(form.tables, hard), len(labels)
    both = tables[0, 0] + tables[1, 1] - tables[0, 1] - tables[1, 0]
    ends = np.hstack([form.ends, form.ends[::-1]])
    matrix = coo_array((np.tile(both, 2), tuple(ends)), shape=(n, n)).tocsr()
    alone = np.concatenate([tables[1, 0], tables[0, 1]]) - np.tile(tables[0, 0], 2)
    fields = unary[:, 1] - unary[:, 0] + np.bincount(ends[0], alone, n) + matrix @ labels
    return _Spins(
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.uint32),
        matrix.data,
        fields,
        1.0 - 2 * labels,
    )


@kernel
def _metropolis(spins: _Spins, free: Array, temperatures: Array, draws: Array, places: Array) -> None:
    """One sweep at each temperature: flip each free variable whose rise is below it times the next draw."""
    start, neighbours, couplings, fields, signs = spins
    for t in range(len(temperatures)):
        temperature, place = temperatures[t], places[t]
        for position in range(len(free)):
            u = free[position]
            sign = signs[u]
            if fields[u] * sign < temperature * draws[u32((place + position) & (_DRAWS - 1))]:
                signs[u] = -sign
                for k in range(start[u], start[u32(u + 1)]):
                    fields[neighbours[u32(k)]] += sign * couplings[u32(k)]
