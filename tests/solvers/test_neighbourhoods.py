"""Large-neighbourhood search, against brute force."""

import math

import numpy as np
import pytest
from reference import GROUPS, SIZES, random_case

import cliquecut as cc
from cliquecut.factors._build import clique_factors
from cliquecut.problem._problem import prepare
from cliquecut.solvers._neighbourhoods import _ALL, Neighbourhoods
from cliquecut.solvers._run import Run


def started(model):
    """A run, its search, and a labelling of the factor graph."""
    problem = prepare(model)
    run, graph = Run(problem, "neighbourhoods"), clique_factors(problem).build()
    run.begin()
    return run, Neighbourhoods(run, graph), np.pad(run.labels, (0, graph.n - problem.n_variables))


@pytest.mark.parametrize("kind", [*SIZES, *GROUPS])
def test_it_finds_the_optimum_of_small_models(kind):
    for seed in range(3):
        case = random_case(seed, [kind], shape=(2, 3), n_labels=3, hard=False)
        run, search, labels = started(case.model())
        before = labels.copy()
        search.search(labels, math.inf, patience=12)
        assert case.energy(run.result("converged").labels) == pytest.approx(case.optimum())
        assert (labels == before).all()


@pytest.mark.parametrize("seed", range(20))
def test_a_patch_gets_its_best_labels_and_the_rest_stay(seed):
    rng = np.random.default_rng(seed)
    model = cc.Model(rng.random((7, 3)))
    for size in (2, 3):
        model.add(cc.Tables(rng.normal(size=(4, *[3] * size))), [rng.permutation(7)[:size] for _ in range(4)])
    _, search, labels = started(model)
    free, before = np.sort(rng.permutation(7)[:3]), labels.copy()

    def with_patch(patch):
        x = before.copy()
        x[free] = patch
        return x

    best = min(map(with_patch, np.ndindex(3, 3, 3)), key=model.energy)
    assert search._solve(labels, free, _ALL) == (model.energy(best) < model.energy(before))
    assert labels.tolist() == best.tolist()


def test_patches_shrink_until_they_can_be_solved():
    rng = np.random.default_rng(0)
    edges = np.argwhere(np.triu(np.ones((12, 12)), 1))
    model = cc.Model(rng.random((12, 20))).add(cc.Tables(rng.random((len(edges), 20, 20))), edges)
    run, search, labels = started(model)
    assert search._solve(labels, np.arange(12), _ALL) is None
    search.search(labels, math.inf, patience=10)
    assert run.energy == pytest.approx(model.energy(run.labels))
    assert run.energy < model.energy(labels)
