"""Simulated annealing, against brute force."""

import contextlib
import itertools
import math

import numpy as np
import pytest
from reference import GROUPS, SIZES, random_case

import cliquecut as cc
from cliquecut.factors._build import clique_factors
from cliquecut.factors._graph import seats_by_variable
from cliquecut.problem._problem import prepare
from cliquecut.solvers._run import Run, Stop
from cliquecut.solvers.annealing import anneal
from cliquecut.solvers.annealing._gibbs import _gibbs, _potts_neighbours


def annealed(model, coolings, seed=0):
    problem = prepare(model)
    run = Run(problem, "annealing", seed=seed, callback=lambda _: run.steps >= coolings)
    run.begin()
    graph = clique_factors(problem).build()
    start = np.pad(run.labels, (0, graph.n - problem.n_variables))
    with contextlib.suppress(Stop):
        anneal(run, graph, start, math.inf)
    return run.result("converged")


def spin_glass(seed, n):
    rng, edges = np.random.default_rng(seed), list(itertools.combinations(range(n), 2))
    unary, weights = rng.random((n, 2)), rng.normal(size=len(edges))
    return unary, np.array(edges), weights


@pytest.mark.parametrize("kind", [*SIZES, *GROUPS])
def test_it_finds_the_optimum_of_small_models(kind):
    for seed in range(4):
        case = random_case(seed, [kind], shape=(2, 3), n_labels=3, hard=False)
        result = annealed(case.model(), 100)
        assert case.energy(result.labels) == pytest.approx(result.energy) == case.optimum()


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_the_ground_state_of_a_spin_glass(seed):
    unary, edges, weights = spin_glass(seed, 14)
    every = np.array(list(itertools.product(range(2), repeat=14)))
    energies = (
        unary[range(14), every].sum(axis=1) + (every[:, edges[:, 0]] != every[:, edges[:, 1]]) @ weights
    )
    result = annealed(cc.Model(unary).add(cc.Potts(), edges, weights), 30)
    assert result.energy == pytest.approx(energies.min())


def test_forbidden_labellings_are_never_preferred():
    for seed in range(30):
        case = random_case(seed, ["tables"], hard=True)
        result = annealed(case.model(), 10)
        assert result.energy == pytest.approx(case.energy(result.labels))
        assert case.optimum() - 1e-9 <= result.energy <= result.history[0].energy


def test_the_seed_decides_the_labels():
    unary, edges, weights = spin_glass(0, 150)
    model = cc.Model(unary).add(cc.Potts(), edges, weights)
    first, again, other = (annealed(model, 1, seed).labels.tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_sweeps_draw_from_the_boltzmann_distribution():
    rng, temperature, draws = np.random.default_rng(0), 0.7, 20_000
    model = cc.Model([[0, 1], [0.5, 0, np.inf], [0.2, 0.4, 0]]).add(
        cc.Table(rng.random((3, 3, 3))), [(2, 0, 1)]
    )
    graph = clique_factors(prepare(model)).build()
    seats, labels, entries = seats_by_variable(graph), np.zeros(3, np.int32), graph.origin.copy()
    seen, expected = np.zeros((2, 2, 2, 3))
    for uniform in rng.random((draws, 1, 3)):
        _gibbs(
            graph,
            seats,
            _potts_neighbours(graph, seats),
            np.array([temperature]),
            uniform,
            0,
            3,
            labels,
            entries,
            np.empty(3),
            np.empty(3),
        )
        seen[tuple(labels)] += 1
    for x in np.ndindex(expected.shape):
        expected[x] = math.exp(-model.energy(x) / temperature)
    assert seen / draws == pytest.approx(expected / expected.sum(), abs=0.01)
