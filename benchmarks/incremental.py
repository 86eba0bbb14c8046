"""Solving again after an edit, on one thread."""

import statistics

import numpy as np

import cliquecut as cc
from benchmarks import jobs
from benchmarks.chart import record
from benchmarks.measure import header, row, timed
from benchmarks.problem_set import available


def _painting():
    painting = jobs.painting()
    live, paint = cc.Incremental(painting.model(), threads=1), painting.specialist()
    live.solve()
    ours, theirs = [], []
    for where, label in painting.strokes:
        seconds, result = timed(lambda w=where, a=label: (live.fix(w, a), live.solve())[1], 1)
        ours.append(seconds)
        seconds, labels = timed(lambda w=where, a=label: paint(w, a), 1)
        theirs.append(seconds)
        assert result.status == "optimal"
        assert result.energy <= painting.energy(labels.astype(int)) * (1 + 1e-9)
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    record("other jobs", "a stroke", "PyMaxflow, trees reused", theirs / ours)
    row("painting: median stroke", f"{ours * 1e3:.1f}", "PyMaxflow, trees reused", f"{theirs * 1e3:.1f}")


def _stereo(name, problem):
    fresh, _ = timed(lambda: cc.solve(problem.model(), "expansion", threads=1), 2)
    live, rng, times = cc.Incremental(problem.model(), "expansion", threads=1), np.random.default_rng(0), []
    live.solve()
    for y, x, label in rng.integers(np.subtract(problem.unary.shape, (6, 10, 0)), size=(9, 3)):
        where = np.s_[y : y + 6, x : x + 10]
        times.append(timed(lambda w=where, a=label: (live.fix(w, a), live.solve()), 1)[0])
    median = statistics.median(times)
    row(f"{name}: fixing 60 pixels, median", f"{median * 1e3:.1f}", "a fresh solve", f"{fresh * 1e3:.0f}")


def run(problems):
    header("edit", "ms", "beside", "ms")
    _painting()
    for name, problem in available(("motorcycle", "teddy"), problems):
        _stereo(name, problem)
