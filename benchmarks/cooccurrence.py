"""Label-set costs: energy and time on MSRC-21, and label costs beside bkgco."""

import dataclasses
import itertools

import numpy as np

import cliquecut as cc
from benchmarks import energies, peers
from benchmarks.measure import header, row, timed
from benchmarks.pairwise import compare, compare_header
from benchmarks.problem_set import skipped


def _solve_all(problems):
    return [cc.solve(problem.model(), "expansion", threads=1).labels for problem in problems]


def _msrc(problems):
    header("MSRC test images", "mean energy", "seconds an image", "without the label-set cost", "ratio")
    for stride, step in ((8, 1), (1, 8)):
        every = [problem for _, problem in itertools.islice(problems.msrc(stride=stride), 0, None, step)]
        plain = [dataclasses.replace(problem, pair_costs=None) for problem in every]
        seconds, labels = timed(lambda every=every: _solve_all(every), 2)
        base, _ = timed(lambda plain=plain: _solve_all(plain), 2)
        energy = np.mean([problem.energy(x) for problem, x in zip(every, labels, strict=True)])
        times = f"{seconds / len(every):.3f}", f"{base / len(every):.3f}", f"{seconds / base:.1f}"
        row(f"{len(every)} at stride {stride}", f"{energy:,.1f}", *times)


def _model_fitting():
    rng = np.random.default_rng(0)
    lines = rng.normal(size=(8, 2))[rng.integers(8, size=5000)]
    x = rng.uniform(-3, 3, 5000)
    y = lines[:, 0] * x + lines[:, 1] + rng.normal(0, 0.03, 5000)
    a, b = rng.integers(5000, size=(2, 1000))
    slopes = (y[a] - y[b]) / (x[a] - x[b] + 1e-9)
    unary = np.minimum(((y[:, None] - y[a] - slopes * (x[:, None] - x[a])) / 0.03) ** 2, 1e4).astype(np.int32)
    model = cc.Model(unary).add(cc.LabelCosts(500))
    compare(
        "1,000 lines for 5,000 points",
        "expansion",
        lambda: cc.solve(model, "expansion", threads=1).labels,
        lambda: peers.bkgco_graph(unary, None, None, None, label_cost=500),
        model.energy,
    )


def run(problems):
    if problems is None:
        skipped("MSRC")
    else:
        _msrc(problems)
    compare_header()
    stereo = energies.motorcycle()
    compare(
        "motorcycle, 2,000 a label",
        "expansion",
        lambda: cc.solve(stereo.model().add(cc.LabelCosts(2000)), "expansion", threads=1).labels,
        lambda: peers.bkgco(stereo, label_cost=2000),
        lambda labels: stereo.energy(labels) + 2000 * len(np.unique(labels)),
    )
    _model_fitting()
    header("Potts on regions of", "seconds for 262,144 variables")
    unary = np.random.default_rng(0).random((512, 512, 4))
    for side in (16, 64, 256):
        ids = np.add.outer(np.arange(512) // side * 512, np.arange(512) // side)
        model = cc.Model(unary).add(cc.Potts(), cc.Regions(ids), 0.31 * side**2)
        row(f"{side**2:,}", f"{timed(lambda model=model: cc.solve(model, 'expansion', threads=1))[0]:.2f}")
