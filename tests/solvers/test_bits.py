"""Two labels under cliques of three or more: flips, crossover, constraints and parity checks."""

import itertools
import math

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.factors._build import clique_factors
from cliquecut.factors._crossover import crossed
from cliquecut.problem._problem import prepare
from cliquecut.solvers._run import Run
from cliquecut.solvers.annealing._flips import FlipSampler

PATCH = cc.Stencil(list(np.ndindex(3, 3)))


def scopes_of(rng, n, count, size):
    return np.array([rng.choice(n, size, replace=False) for _ in range(count)])


def test_rises_stay_true_while_variables_flip():
    rng = np.random.default_rng(0)
    unary = rng.random((20, 2))
    unary[3, 1] = unary[7, 0] = math.inf
    model = cc.Model(unary).add(cc.Potts(), scopes_of(rng, 20, 15, 2), rng.normal(size=15))
    model.add(cc.Tables(rng.random((12, 2, 2, 2, 2))), scopes_of(rng, 20, 12, 4), rng.normal(size=12))
    run = Run(prepare(model), "annealing")
    run.begin()
    sampler = FlipSampler(run, clique_factors(run.problem).build())
    sampler.start(run.labels)
    sampler.sweep(np.full(50, 2.0))
    rises = sampler.quench()
    labels = sampler.labels()
    expected = [model.energy(labels ^ flip) - model.energy(labels) for flip in np.eye(20, dtype=int)]
    assert rises == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_crossover_takes_the_best_of_each_region(seed):
    rng = np.random.default_rng(seed)
    tables = rng.random((4, 2, 2, 2))
    tables[0, 0, 0, 0] = tables[1, 1, 1, 1] = math.inf
    model = cc.Model(rng.random((12, 2))).add(cc.Tables(tables), np.arange(12).reshape(4, 3))
    labels = crossed(clique_factors(prepare(model)).build(), np.zeros(12, np.int32), np.ones(12, np.int32))
    best = min(model.energy(np.repeat(choice, 3)) for choice in itertools.product((0, 1), repeat=4))
    assert model.energy(labels) == pytest.approx(best)


@pytest.mark.parametrize(("cost", "softness"), [(math.inf, 0), (math.inf, 1), (1e9, 1)])
def test_hard_clauses_are_satisfied(cost, softness):
    rng = np.random.default_rng(1)
    planted = rng.integers(2, size=200)
    scopes = scopes_of(rng, 200, 900, 3)
    tables = np.zeros((900, 8))
    tables[np.arange(900), (planted[scopes] @ [4, 2, 1]) ^ rng.integers(1, 7, 900)] = cost
    model = cc.Model(softness * rng.random((200, 2))).add(cc.Tables(tables.reshape(-1, 2, 2, 2)), scopes)
    labels = cc.solve(model).labels
    assert not tables[np.arange(900), labels[scopes] @ [4, 2, 1]].any()


@pytest.mark.parametrize(("cost", "unit"), [(30, 1), (math.inf, 1), (30, 0.01), (30, 100)])
def test_parity_checks_are_decoded_in_any_unit(cost, unit):
    rng = np.random.default_rng(0)
    scopes = np.concatenate([rng.permutation(600).reshape(-1, 6) for _ in range(3)])
    word = rng.integers(2, size=600)
    evidence = 2 * (1 - 2 * word + rng.normal(0, 0.8, 600)) / 0.8**2
    is_broken = (np.indices((2,) * 6).sum(axis=0).ravel() + word[scopes].sum(axis=1, keepdims=True)) % 2
    checks = cc.Tables(np.where(is_broken, cost, 0.0).reshape(-1, *(2,) * 6))
    result = cc.solve(cc.Model(unit * np.c_[np.zeros(600), evidence]).add(checks, scopes, unit))
    assert result.method.startswith("bp")
    assert result.labels.tolist() == word.tolist()


def test_a_blurred_picture_is_recovered_inside_a_mask():
    picture = np.random.default_rng(0).integers(2, size=(16, 16)).repeat(2, axis=0).repeat(2, axis=1)
    sums = np.lib.stride_tricks.sliding_window_view(picture, (3, 3)).sum(axis=(2, 3))
    tables = (np.indices((2,) * 9).sum(axis=0).ravel() - sums.reshape(-1, 1)) ** 2
    mask = np.ones(picture.shape, bool)
    mask[:2, :2] = False
    model = cc.Model(0.2 * (picture[..., None] != np.arange(2)), mask=mask)
    model.add(cc.Tables(tables.reshape(-1, *(2,) * 9)), PATCH)
    result = cc.solve(model, init=1 - picture)
    assert result.method.startswith("annealing")
    assert (result.labels == picture)[mask].all()
