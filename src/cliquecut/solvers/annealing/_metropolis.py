"""Metropolis sampling of two labels with pairs only, which is an Ising model.

Each variable's local field is kept up to date, so a visit that flips nothing takes constant time.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel, u32
from cliquecut.problem._huge import huge_cost
from cliquecut.problem._quadratic import Quadratic
from cliquecut.solvers._control import Stop
from cliquecut.solvers._run import Run

# Visits between two looks at the clock. A round choice, which takes some tens of milliseconds.
_VISITS_PER_BATCH = 2**23
# Couplings that count as one visit, since only a flip reads them. A rough estimate.
_COUPLINGS_PER_VISIT = 8
# Visits that a sweep counts for by itself. It keeps a tiny model's batch to 2¹⁸ temperatures.
_SWEEP_OVERHEAD = 32
# Exponential variates that are drawn once; each sweep reads them from a random place. A power of two, so that
# a mask wraps the index, and few enough (512 kB) to stay in the processor's cache.
_N_DRAWS = 2**16
# Sweeps at zero temperature in a quench. A round choice.
_QUENCH_SWEEPS = 5


class _Spins(NamedTuple):
    """The couplings as a symmetric sparse matrix, by rows, and the state of the chain."""

    start: Array  # (n + 1,) variable u has the couplings from start[u] to start[u + 1]
    neighbours: Array  # (n_couplings,)
    couplings: Array  # (n_couplings,) what the neighbour's label 1 adds to the field
    fields: Array  # (n,) the cost of label 1 less that of label 0, given the neighbours' labels
    signs: Array  # (n,) 1.0 at label 0, and -1.0 at label 1


class MetropolisSampler:
    """A `Sampler` that starts at `labels`, (n,), and flips only the variables `free`, (n_free,)."""

    has_true_energy = True

    def __init__(self, run: Run, form: Quadratic, labels: Array, free: Array) -> None:
        self._run = run
        self._spins = _spins(form, labels, huge_cost(run.scale.typical))
        self._free = free.astype(np.uint32)
        self._draws = run.rng.standard_exponential(_N_DRAWS)
        visits = len(free) + len(self._spins.couplings) // _COUPLINGS_PER_VISIT + _SWEEP_OVERHEAD
        self.batch = max(1, _VISITS_PER_BATCH // visits)

    def sweep(self, temperatures: Array) -> None:
        try:
            self._flip(temperatures)
            self._run.check()
        except (Stop, KeyboardInterrupt):
            self.quench()  # this is quick, and makes the hot labels worth offering
            raise

    def quench(self) -> Array:
        self._flip(np.zeros(_QUENCH_SWEEPS))
        rises: Array = self._spins.fields * self._spins.signs
        return np.take(rises, self._free)

    def labels(self) -> Array:
        return (self._spins.signs < 0).astype(np.int32)

    def _flip(self, temperatures: Array) -> None:
        first_draws = self._run.rng.integers(_N_DRAWS, size=len(temperatures))
        _metropolis(self._spins, self._free, temperatures, self._draws, first_draws)


def _spins(form: Quadratic, labels: Array, largest_cost: float) -> _Spins:
    """Convert a quadratic form to couplings, and to fields at `labels`. Larger costs are clipped."""
    from scipy.sparse import coo_array

    n = len(labels)
    unary = np.minimum(form.unary, largest_cost)
    tables = np.minimum(form.tables, largest_cost)
    couplings = tables[0, 0] + tables[1, 1] - tables[0, 1] - tables[1, 0]
    ends = np.hstack([form.ends, form.ends[::-1]])  # each pair in both directions
    matrix = coo_array((np.tile(couplings, 2), tuple(ends)), shape=(n, n)).tocsr()
    # What a pair adds to the field of one end while its other end has label 0.
    pair_fields = np.concatenate([tables[1, 0], tables[0, 1]]) - np.tile(tables[0, 0], 2)
    fields = unary[:, 1] - unary[:, 0] + np.bincount(ends[0], pair_fields, n) + matrix @ labels
    return _Spins(
        start=matrix.indptr.astype(np.int64),
        neighbours=matrix.indices.astype(np.uint32),
        couplings=matrix.data,
        fields=fields,
        signs=1.0 - 2 * labels,
    )


@kernel
def _metropolis(spins: _Spins, free: Array, temperatures: Array, draws: Array, first_draws: Array) -> None:
    """Sweep once at each temperature, and update `spins.signs` and `spins.fields` in place.

    A variable flips if that costs less than the temperature times an exponential variate, which happens
    with Metropolis's probability.

    Args:
        free: (n_free,) the variables to visit.
        temperatures: (n_sweeps,)
        draws: (_N_DRAWS,) standard exponential variates.
        first_draws: (n_sweeps,) where in `draws` each sweep starts to read.
    """
    start, neighbours, couplings, fields, signs = spins
    for t in range(len(temperatures)):
        temperature = temperatures[t]
        first_draw = first_draws[t]
        for position in range(len(free)):
            u = free[position]
            sign = signs[u]
            if fields[u] * sign < temperature * draws[u32((first_draw + position) & (_N_DRAWS - 1))]:
                signs[u] = -sign
                for k in range(start[u], start[u32(u + 1)]):
                    fields[neighbours[u32(k)]] += sign * couplings[u32(k)]
