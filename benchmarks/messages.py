"""TRW-S by itself, and as the start of the default method beside plain expansions."""

from functools import partial

import numpy as np

import cliquecut as cc
from benchmarks import energies, graphs
from benchmarks.measure import header, in_new_process, in_turns, peak_growth, row
from benchmarks.problem_set import available

GRIDS = ("motorcycle", "volume", "tsukuba", "teddy", "venus")
ITERATIONS = (4, 14)  # the difference of their times leaves out building, and the last rounding and bound


def _solve(model, method):
    return cc.solve(model(), method, threads=1)


def _mesh():
    unary, edges, weights = graphs.mesh()
    return lambda: cc.Model(unary).add(cc.Potts(), edges, weights)


def _iterations(models):
    header("problem", "variables × labels", "ms an iteration", "ns a variable")
    for name, model in models.items():
        jobs = [partial(_solve, model, cc.TRWS(iterations=count)) for count in ITERATIONS]
        (few, result), (many, _) = in_turns(jobs, 4)
        seconds = (many - few) / np.ptp(ITERATIONS)
        n_variables = result.labels.size
        size = f"{n_variables:,} × {model().n_labels}"
        row(name, size, f"{seconds * 1e3:.1f}", f"{seconds / n_variables * 1e9:.0f}")


def _bytes_a_voxel(side):
    problem = energies.volume(side)
    job = partial(_solve, problem.model, cc.TRWS(iterations=8))
    job()  # loads the kernels
    return round(peak_growth(job)[0] / side**3)


def _default(models):
    header("problem", "expansion's energy", "seconds", "the default's", "seconds", "speed", "its gap")
    for name, model in models.items():
        jobs = [partial(_solve, model, method) for method in ("expansion", "auto")]
        (moves_seconds, moves), (seconds, default) = in_turns(jobs, 3)
        row(
            name,
            f"{moves.energy:,.0f}",
            f"{moves_seconds:.2f}",
            f"{default.energy / moves.energy - 1:+.2%}",
            f"{seconds:.2f}",
            f"{moves_seconds / seconds:.1f}×",
            f"{default.gap / default.energy:.2%}",
        )


def run(problems):
    grids = {name: problem.model for name, problem in available(GRIDS, problems)}
    _iterations(grids | {"mesh": _mesh()})
    print(f"\nBytes a voxel on volume(128): {in_new_process(_bytes_a_voxel, 128)}")
    _default(grids)
