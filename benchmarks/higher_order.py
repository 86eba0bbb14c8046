"""SoSPD, against the figures of its authors' C++ code. Those are in units of bkgco's time on tsukuba."""

from functools import partial

import numpy as np

import cliquecut as cc
from benchmarks import energies, peers
from benchmarks.chart import record
from benchmarks.measure import header, in_turns, peak_growth, row, timed
from benchmarks.problem_set import available

# problem: proposals, and the authors' energy and time in units
AUTHORS = {"teddy_curvature": ("expansion", 25_069_188, 9.2), "camera_foe": ("gradient", 27_289.3, 2.9)}
# bkgco's times in units, as recorded with those. The ratio varies by machine, so each gives an estimate.
YARDSTICKS = {"tsukuba": 1, "volume": 5.5}
BOUNDS = ("auto", "levels", "pairwise", "cardinality", "flat")


def bend(x):
    if abs(x[0] - x[1]) > 10 or abs(x[1] - x[2]) > 10:
        return 4
    return min((x[0] - 2 * x[1] + x[2]) ** 2, 4)


def _solve(problem, proposals, bound):
    return cc.solve(problem.model(), cc.SoSPD(proposals=proposals, bound=bound), threads=1).labels


def run(problems):
    yardsticks = dict(available(YARDSTICKS, problems))
    peer_jobs = [partial(peers.bkgco, problem) for problem in yardsticks.values()]
    speed_columns = [f"speed by {name}" for name in yardsticks]
    header("problem", "bound", "energy", "against the authors'", "seconds", *speed_columns, "peak MB")
    for name, problem in available(AUTHORS, problems):
        proposals, energy, units = AUTHORS[name]
        jobs = [partial(_solve, problem, proposals, bound) for bound in BOUNDS]
        runs = in_turns(jobs + peer_jobs, 4)
        our_runs, peer_runs = runs[: len(jobs)], runs[len(jobs) :]
        authors_seconds = [
            units * seconds / YARDSTICKS[yardstick]
            for yardstick, (seconds, _) in zip(yardsticks, peer_runs, strict=True)
        ]
        for bound, job, (seconds, labels) in zip(BOUNDS, jobs, our_runs, strict=True):
            ours, memory = problem.energy(labels), peak_growth(job)[0]
            speeds = [theirs / seconds for theirs in authors_seconds]
            if bound == "auto":
                record("higher order", name, "the SoSPD authors' code", min(speeds))
            figures = f"{ours:,.0f}", f"{ours / energy - 1:+.2%}", f"{seconds:.2f}"
            row(name, bound, *figures, *(f"{speed:.1f}×" for speed in speeds), round(memory / 1e6))
    _own_function(energies.motorcycle_curvature())


def _own_function(problem):
    header("motorcycle_curvature with", "energy", "seconds")
    for potential in (cc.Curvature(4, 10), cc.Function(bend)):
        model = cc.Model(problem.unary)
        for term in problem.terms:
            model.add(potential, cc.Stencil(term.offsets), np.asarray(term.weights))
        seconds, result = timed(lambda model=model: cc.solve(model, "sospd", threads=1))
        row(type(potential).__name__, f"{result.energy:,.0f}", f"{seconds:.2f}")
