"""Pairwise graph cuts beside bkgco: one thread, model building included, each to convergence."""

import dataclasses
import os
import statistics
import subprocess
import sys
import tempfile

import numpy as np

import cliquecut as cc
from benchmarks import graphs, peers
from benchmarks.measure import header, row, timed

FIRST_SOLVE = """
import time; start = time.perf_counter()
import cliquecut as cc, numpy as np
unary = np.random.default_rng(0).random((100, 100, 5))
cc.solve(cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.3), "expansion")
print(time.perf_counter() - start)
"""


def compare(name, method, ours, theirs, energy):
    seconds, labels = timed(ours)
    peer_seconds, peer_labels = timed(theirs, 1)
    if peer_seconds < 3:
        peer_seconds = min(peer_seconds, timed(theirs, 2)[0])
    reached, speed_up = energy(labels), peer_seconds / seconds
    change = f"{reached / energy(peer_labels) - 1:+.2%}"
    row(name, method, f"{reached:,.0f}", change, f"{seconds:.2f}", f"{peer_seconds:.2f}", f"{speed_up:.1f}×")
    return speed_up


def compare_header():
    header("problem", "method", "energy", "against bkgco's", "seconds", "bkgco", "speed-up")


def _grid(problems, name, method, peer_method):
    problem = getattr(problems, name)()
    return compare(
        name,
        method if method == peer_method else f"{method}; bkgco: {peer_method}",
        lambda: cc.solve(problem.model(), method, threads=1).labels,
        lambda: peers.bkgco(problem, problems.COSTS, peer_method),
        problem.energy,
    )


def _graph(name):
    unary, edges, weights = getattr(graphs, name)()
    compare(
        name,
        "expansion",
        lambda: cc.solve(cc.Model(unary).add(cc.Potts(), edges, weights), "expansion", threads=1).labels,
        lambda: peers.bkgco_graph(unary, edges, weights, 1 - np.eye(unary.shape[1])),
        lambda x: unary[np.arange(len(x)), x].sum() + weights[x[edges[:, 0]] != x[edges[:, 1]]].sum(),
    )


def _hard_cuts():
    """Where augmenting paths are long."""
    rng = np.random.default_rng(0)
    header("one binary cut", "seconds", "bkgco")
    for name, shape, weight in (
        ("a path of 100,000", (1, 100_000), 10**6),
        ("500×500, very smooth", (500, 500), 10**4),
    ):
        unary = rng.integers(0, 20, (*shape, 2))
        unary[:, : shape[1] // 2, 0] += 2
        unary[:, shape[1] // 2 :, 1] += 2
        index = np.arange(unary.size // 2).reshape(shape)
        edges = np.hstack(
            [[a.ravel(), b.ravel()] for a, b in ((index[1:], index[:-1]), (index[:, 1:], index[:, :-1]))]
        ).T
        model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), weight)
        seconds, result = timed(lambda model=model: cc.solve(model, "expansion", threads=1), 2)
        arguments = unary.reshape(-1, 2), edges, np.full(len(edges), weight), 1 - np.eye(2)
        peer_seconds, labels = timed(lambda arguments=arguments: peers.bkgco_graph(*arguments), 1)
        assert result.energy <= model.energy(labels)
        row(name, f"{seconds:.2f}", f"{peer_seconds:.2f}")


def _overheads(problems):
    header("case", "time")
    whole = problems.teddy()
    noise = np.random.default_rng(0).random(whole.unary.shape)
    for name, problem in (
        ("integers", whole),
        ("floats", dataclasses.replace(whole, unary=whole.unary + noise)),
    ):
        seconds, _ = timed(lambda problem=problem: cc.solve(problem.model(), "expansion", threads=1))
        row(f"teddy, {name}", f"{seconds:.2f} s")
    unary = np.random.default_rng(0).integers(0, 20, (2, 5, 3))
    for method in ("expansion", "auto"):
        seconds, _ = timed(
            lambda m=method: cc.solve(cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 4), m), 200
        )
        row(f"10 variables, {method}", f"{seconds * 1e3:.2f} ms")
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "NUMBA_CACHE_DIR": empty}
        seconds = float(subprocess.check_output([sys.executable, "-c", FIRST_SOLVE], env=environment))
    row("import and first Potts solve, empty kernel cache", f"{seconds:.1f} s")


def run(problems):
    compare_header()
    four = (("tsukuba", "expansion"), ("teddy", "expansion"), ("volume", "expansion"), ("venus", "swap"))
    speed_ups = [_grid(problems, name, method, method) for name, method in four]
    _graph("point_cloud")
    _graph("mesh")
    _grid(problems, "penguin", "expansion", "swap")
    print(f"\nGeometric mean of the first four: {statistics.geometric_mean(speed_ups):.1f}×")
    _hard_cuts()
    _overheads(problems)
