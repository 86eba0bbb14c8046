"""Lower bounds and proved optima."""

import itertools

import numpy as np

import cliquecut as cc
from benchmarks.measure import header, row, timed
from benchmarks.problem_set import available, skipped

CASES = {
    "motorcycle": ("exact", 30),
    "tsukuba": ("exact", 30),
    "venus": ("trws", 29),
    "penguin": ("trws", 29),
}


def warm_up(*methods):
    rng = np.random.default_rng(0)
    for dtype, method in itertools.product((np.int32, np.float64), methods):
        model = cc.Model(rng.integers(20, size=(300, 300, 12)).astype(dtype))
        cc.solve(model.add(cc.Potts(), cc.Neighbors(4), 3), method, time_limit=2, threads=1)


def run(problems):
    warm_up("exact")
    header("problem", "method", "limit", "status", "energy", "lower bound", "gap", "seconds")
    for name, problem in available(CASES, problems):
        method, limit = CASES[name]
        seconds, result = timed(
            lambda p=problem, m=method, t=limit: cc.solve(p.model(), m, time_limit=t, threads=1), 1
        )
        energy = problem.energy(result.labels)
        figures = (
            f"{energy:,.0f}",
            f"{result.lower_bound:,.0f}",
            f"{result.gap / energy:.3%}",
            f"{seconds:.1f}",
        )
        row(name, method, limit, result.status, *figures)
    if problems is None:
        skipped("MSRC")
        return
    header("first 40 MSRC images, 3 s each", "mean energy", "mean bound", "proved", "mean seconds", "longest")
    images = [problem for _, problem in itertools.islice(problems.msrc(), 40)]
    for method in ("expansion", "exact", "trws", "lp"):
        results = [cc.solve(problem.model(), method, time_limit=3, threads=1) for problem in images]
        energy, bound, times = np.array([(r.energy, r.lower_bound, r.time) for r in results]).T
        proved = sum(result.status == "optimal" for result in results)
        row(
            method,
            f"{energy.mean():.2f}",
            f"{bound.mean():.2f}",
            proved,
            f"{times.mean():.2f}",
            f"{times.max():.2f}",
        )
