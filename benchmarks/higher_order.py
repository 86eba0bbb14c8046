"""SoSPD with each upper bound, against the energies that its authors' C++ code ends with."""

from functools import partial

import numpy as np

import cliquecut as cc
from benchmarks import energies
from benchmarks.measure import header, in_turns, peak_growth, row, timed
from benchmarks.problem_set import available

# problem: proposals, and the authors' energy
AUTHORS = {"teddy_curvature": ("expansion", 25_069_188), "camera_foe": ("gradient", 27_289.3)}
BOUNDS = ("auto", "levels", "pairwise", "cardinality", "flat")


def bend(x):
    if abs(x[0] - x[1]) > 10 or abs(x[1] - x[2]) > 10:
        return 4
    return min((x[0] - 2 * x[1] + x[2]) ** 2, 4)


def _solve(problem, method):
    return cc.solve(problem.model(), method, threads=1)


def run(problems):
    header("problem", "method", "energy", "against the authors'", "seconds", "passes it after", "peak MB")
    for name, problem in available(AUTHORS, problems):
        proposals, energy = AUTHORS[name]
        methods = {f"sospd, {bound}": cc.SoSPD(proposals=proposals, bound=bound) for bound in BOUNDS}
        methods["default"] = "auto"
        jobs = [partial(_solve, problem, method) for method in methods.values()]
        for method, job, (seconds, result) in zip(methods, jobs, in_turns(jobs, 4), strict=True):
            ours = problem.energy(result.labels)
            building = seconds - result.time
            passed = [f"{building + past.time:.3f}" for past in result.history if past.energy <= energy]
            figures = f"{ours:,.0f}", f"{ours / energy - 1:+.2%}", f"{seconds:.2f}"
            row(name, method, *figures, passed[0] if passed else "", round(peak_growth(job)[0] / 1e6))
    _own_function(energies.motorcycle_curvature())


def _own_function(problem):
    header("motorcycle_curvature with", "energy", "seconds")
    for potential in (cc.Curvature(4, 10), cc.Function(bend)):
        model = cc.Model(problem.unary)
        for term in problem.terms:
            model.add(potential, cc.Stencil(term.offsets), np.asarray(term.weights))
        seconds, result = timed(lambda model=model: cc.solve(model, "sospd", threads=1))
        row(type(potential).__name__, f"{result.energy:,.0f}", f"{seconds:.2f}")
