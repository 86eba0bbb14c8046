"""One binary cut beside PyMaxflow, model building included"""

import dataclasses
import statistics

import numpy as np

import cliquecut as cc
from benchmarks import cuts
from benchmarks.chart import record
from benchmarks.measure import header, row, timed


def _as_floats(problem, jitter):
    """In another unit. With jitter they share no divisor, and the network is another, with fewer ties."""
    rng = np.random.default_rng(0)

    def blurred(costs):
        return costs * rng.uniform(1 - jitter, 1 + jitter, costs.shape) * np.pi / 1000

    weights = problem.weights
    weights = (
        {step: blurred(w) for step, w in weights.items()} if isinstance(weights, dict) else blurred(weights)
    )
    return dataclasses.replace(problem, unary=blurred(problem.unary), weights=weights)


def _solve(problem, threads=1):
    return timed(lambda: cc.solve(problem.model(), threads=threads), 2)


def run(_problems):
    header(
        "instance",
        "seconds",
        "PyMaxflow",
        "speed",
        "time with floats",
        "jittered by 1%",
        "with labels exchanged",
        "gain from two threads",
    )
    speeds = []
    for name, make in cuts.INSTANCES.items():
        problem = make()
        graph, (first, _) = problem.as_graph(), _solve(problem)
        theirs, labels = timed(lambda graph=graph: cuts.pymaxflow(graph), 1 if "26" in name else 2)
        again, result = _solve(problem)
        assert (result.status, problem.energy(result.labels)) == ("optimal", problem.energy(labels))
        ours, exchanged = (
            min(first, again),
            dataclasses.replace(problem, unary=problem.unary[..., ::-1].copy()),
        )
        ratios = (
            *(_solve(_as_floats(problem, jitter))[0] / ours for jitter in (0, 0.01)),
            _solve(exchanged)[0] / ours,
            ours / _solve(problem, 2)[0],
        )
        speeds.append(theirs / ours)
        speed = record("one cut", name, "PyMaxflow", theirs / ours)
        row(name, f"{ours:.2f}", f"{theirs:.2f}", speed, *(f"{ratio:.2f}×" for ratio in ratios))
    print(f"\nGeometric mean of the eight grids: {statistics.geometric_mean(speeds[:8]):.1f}×")
