"""SoSPD, against the figures of its authors' C++ code. Those are in units of bkgco's time on tsukuba."""

import numpy as np

import cliquecut as cc
from benchmarks import energies, peers
from benchmarks.chart import record
from benchmarks.measure import header, peak_growth, row, timed
from benchmarks.problem_set import available

# problem: proposals, and the authors' energy and time in units
AUTHORS = {"teddy_curvature": ("expansion", 25_069_188, 9.2), "camera_foe": ("gradient", 27_289.3, 2.9)}
VOLUME_UNITS = 5.5  # bkgco's time on volume, as recorded with those


def bend(x):
    if abs(x[0] - x[1]) > 10 or abs(x[1] - x[2]) > 10:
        return 4
    return min((x[0] - 2 * x[1] + x[2]) ** 2, 4)


def run(problems):
    reference, units = (energies.volume(), VOLUME_UNITS) if problems is None else (problems.tsukuba(), 1)
    unit = timed(lambda: peers.bkgco(reference))[0] / units
    print(f"\nOne unit: {unit:.2f} s")
    header("problem", "bound", "energy", "against the authors'", "seconds", "speed", "peak MB")
    for name, problem in available(AUTHORS, problems):
        proposals, energy, units = AUTHORS[name]
        for bound in ("auto", "levels", "pairwise", "cardinality", "flat"):

            def job(problem=problem, solver=cc.SoSPD(proposals=proposals, bound=bound)):  # noqa: B008
                return cc.solve(problem.model(), solver, threads=1).labels

            seconds, labels = timed(job)
            ours, memory = problem.energy(labels), peak_growth(job)[0]
            speed = units * unit / seconds
            if bound == "auto":
                record("higher order", name, "the SoSPD authors' code", speed)
            figures = f"{ours:,.0f}", f"{ours / energy - 1:+.2%}", f"{seconds:.2f}", f"{speed:.1f}×"
            row(name, bound, *figures, round(memory / 1e6))
    _own_function(energies.motorcycle_curvature())


def _own_function(problem):
    header("motorcycle_curvature with", "energy", "seconds")
    for potential in (cc.Curvature(4, 10), cc.Function(bend)):
        model = cc.Model(problem.unary)
        for term in problem.terms:
            model.add(potential, cc.Stencil(term.offsets), np.asarray(term.weights))
        seconds, result = timed(lambda model=model: cc.solve(model, "sospd", threads=1))
        row(type(potential).__name__, f"{result.energy:,.0f}", f"{seconds:.2f}")
