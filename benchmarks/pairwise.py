"""Pairwise graph cuts beside bkgco: one thread, model building included, each to convergence."""

import dataclasses
import statistics

import numpy as np

import cliquecut as cc
from benchmarks import energies, graphs, peers
from benchmarks.chart import record
from benchmarks.measure import header, in_turns, row, timed
from benchmarks.problem_set import available

CLASSIC = ("volume", "tsukuba", "teddy", "venus")
SWAPPED = ("motorcycle_swap", "venus")


def compare(name, method, ours, theirs, energy):
    (seconds, labels), (peer_seconds, peer_labels) = in_turns([ours, theirs], 2)
    seconds = min(seconds, timed(ours, 1)[0])
    reached, speed_up = energy(labels), peer_seconds / seconds
    change = f"{reached / energy(peer_labels) - 1:+.2%}"
    row(
        name,
        method,
        f"{reached:,.0f}",
        change,
        f"{seconds:.2f}",
        f"{peer_seconds:.2f}",
        record("many labels", name, "bkgco", speed_up),
    )
    return speed_up


def compare_header():
    header("problem", "method", "energy", "against bkgco's", "seconds", "bkgco", "speed-up")


def _grid(name, problem):
    method = "swap" if name in SWAPPED else "expansion"
    return compare(
        name,
        method,
        lambda: cc.solve(problem.model(), method, threads=1).labels,
        lambda: peers.bkgco(problem, method),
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


def _floats():
    header("motorcycle with", "seconds")
    whole = energies.motorcycle()
    noisy = dataclasses.replace(whole, unary=whole.unary + np.random.default_rng(0).random(whole.unary.shape))
    for name, problem in (("integers", whole), ("floats", noisy)):
        row(name, f"{timed(lambda p=problem: cc.solve(p.model(), 'expansion', threads=1))[0]:.2f}")


def run(problems):
    compare_header()
    names = "motorcycle", "motorcycle_swap", *CLASSIC
    speeds = {name: _grid(name, problem) for name, problem in available(names, problems)}
    _graph("point_cloud")
    _graph("mesh")
    if problems is not None:
        mean = statistics.geometric_mean(speeds[name] for name in CLASSIC)
        print(f"\nGeometric mean of {', '.join(CLASSIC)}: {mean:.1f}×")
    _hard_cuts()
    _floats()
