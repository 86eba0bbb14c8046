"""The methods for ordered, convex and repulsive costs, against brute force."""

import itertools
import math
from unittest import mock

import numpy as np
import pytest

import cliquecut as cc
from benchmarks import jobs
from cliquecut.problem._problem import prepare
from cliquecut.problem._structure import Structure
from cliquecut.solvers._run import Run
from cliquecut.solvers.auto import _auto, _facts
from cliquecut.solvers.starts._one_label import ONE_LABEL
from cliquecut.solvers.structured._ordered import solve_ordered

SHAPE, N = (2, 3), 6
EDGES = jobs.grid_edges(SHAPE)

DIRECT = _facts.is_tiny, _facts.is_forest


def without_steps(is_left_out):
    return mock.patch.object(_auto, "STEPS", [row for row in _auto.STEPS if not is_left_out(row)])


def energies(unary, edges, tables):
    """Every labelling, and its energy."""
    every = np.array(list(itertools.product(range(unary.shape[1]), repeat=len(unary))))
    pairs = tables[np.arange(len(edges)), every[:, edges[:, 0]], every[:, edges[:, 1]]]
    return every, unary[np.arange(len(unary)), every].sum(axis=1) + pairs.sum(axis=1)


def convex(rng, count, width):
    return np.sort(rng.integers(-9, 10, (count, width)), axis=1).cumsum(axis=1).astype(float)


def ordered_tables(rng, count, n_labels, outside):
    bends = rng.integers(3, size=(count, n_labels, n_labels)) * (
        rng.random((count, n_labels, n_labels)) < 0.6
    )
    tables = rng.integers(9, size=(count, 1, n_labels)) + rng.integers(9, size=(count, n_labels, 1))
    tables = (tables - bends.cumsum(axis=1).cumsum(axis=2)).astype(float)
    steps = np.subtract.outer(np.arange(n_labels), np.arange(n_labels))
    low, high = rng.integers(0, n_labels, (2, count, 1, 1))
    return tables if outside is None else np.where((-low <= steps) & (steps <= high), tables, outside)


def by_structure(model):
    run, names = Run(prepare(model), "test"), []
    run.begin()
    if run.energy == np.inf:
        run.offer(ONE_LABEL.labels(run.problem, run.check))
    solve_ordered(run, Structure(run.problem), lambda name: names.append(name) or True)
    return run.result("converged"), names


def stated(rng, unary, tables, scale):
    """The same energy in one of several forms, with a table for each edge."""
    weights = rng.integers(1, 4, len(EDGES))
    if len(tables) > 1:
        model = cc.Model(unary * scale).add(cc.Tables(tables), EDGES, weights * scale)
    elif rng.random() < 0.5:
        model = cc.Model(unary * scale).add(cc.Table(tables[0]), EDGES, weights * scale)
    else:
        model = cc.Model(unary.reshape(*SHAPE, -1) * scale)
        model.add(cc.Table(tables[0]), cc.Stencil([(0, 0), (1, 0)]), weights[:3] * scale)
        model.add(cc.Table(tables[0]), cc.Stencil([(0, 0), (0, 1)]), weights[3:].reshape(2, 2).T * scale)
    return model, energies(unary, EDGES, tables * weights[:, None, None])[1].min() * scale


@pytest.mark.parametrize("outside", [None, np.inf, 1e9, 1e5])
def test_one_cut_proves_ordered_labels(outside):
    proved = 0
    for seed in range(80):
        rng = np.random.default_rng(seed)
        n_labels, scale = rng.integers(3, 6), rng.choice([1, 0.1, np.pi * 1e-7, 1e6])
        unary = np.where(rng.random((N, n_labels)) < 0.1, np.inf, rng.integers(-20, 20, (N, n_labels)))
        unary[:, 1] = rng.integers(20, size=N)
        model, optimum = stated(rng, unary, ordered_tables(rng, rng.choice([1, 7]), n_labels, outside), scale)
        result, _ = by_structure(model)
        assert result.lower_bound <= optimum + 1e-14 * abs(optimum)
        if result.status == "optimal":
            proved += 1
            assert result.energy == pytest.approx(optimum)
    # Tables that happen to be metric are left to expansions, such as a band of the diagonal alone.
    assert proved >= {None: 78, np.inf: 80}.get(outside, 74)


@pytest.mark.parametrize("is_linear", [True, False])
def test_jumps_and_bisection_prove_convex_costs(is_linear):
    for seed in range(80):
        rng = np.random.default_rng(seed)
        n_labels, scale, count = rng.integers(3, 7), rng.choice([1, 0.1, np.pi * 1e-7]), rng.choice([1, 7])
        steps = np.subtract.outer(np.arange(n_labels), np.arange(n_labels))
        tables = convex(rng, count, 2 * n_labels)[:, steps + n_labels]
        tables = rng.integers(1, 4, (count, 1, 1)) * np.abs(steps) if is_linear else tables
        unary = 2 * convex(rng, N, n_labels)
        unary[0, -1] = unary[1, 0] = np.inf
        model, optimum = stated(rng, unary, tables, scale)
        result, names = by_structure(model)
        assert names == ["bisection"] if is_linear else names in (["jumps"], ["bisection"])
        assert (result.status, result.energy) == ("optimal", pytest.approx(optimum))
        assert result.lower_bound <= optimum + 1e-14 * abs(optimum)
        assert cc.solve(model, cc.SoSPD(proposals="jump")).energy == pytest.approx(optimum)


@pytest.mark.parametrize("convex_unaries", [True, False])
def test_one_odd_clique_that_the_sample_misses_spoils_the_proof(convex_unaries):
    rng, edges = np.random.default_rng(0), np.tile(EDGES, (30, 1))
    unary = 30 * (convex(rng, N, 4) if convex_unaries else rng.integers(9, size=(N, 4)))
    tables = np.tile(np.subtract.outer(range(4), range(4)) ** 2.0, (len(edges), 1, 1))
    tables[3, 0, 3] = -1e4
    result, _ = by_structure(cc.Model(unary).add(cc.Tables(tables), edges))
    assert (result.status, result.lower_bound) == ("converged", -np.inf)


def huber(x):
    step = abs(x[0] - x[1])
    return step**2 / 6 if step < 3 else step - 1.5


def test_structure_is_recognised_in_any_form():
    rng, shape = np.random.default_rng(0), (6, 7, 8)
    unary, mask = (rng.normal(20, 6, (*shape, 1)) - np.arange(40)) ** 2 / 30, rng.random(shape) < 0.9
    table = np.array([[huber((a, b)) for b in range(40)] for a in range(40)])
    forms = [(cc.Function(huber), cc.Neighbors(6)), (cc.Table(table), jobs.grid_edges(shape))]
    results = [
        cc.solve(cc.Model(unary, mask).add(*form), method) for form in forms for method in ("auto", "exact")
    ]
    assert {result.status for result in results} == {"optimal"}
    assert [result.energy for result in results] == pytest.approx([results[0].energy] * 4)
    assert results[0].method == "jumps"
    narrow = cc.Model(unary.astype(np.float32), mask).add(cc.Table(table.astype(np.float32)), cc.Neighbors(6))
    assert cc.solve(narrow).energy == pytest.approx(results[0].energy)


def test_a_layered_network_that_does_not_fit_is_named():
    model = jobs.layers(40, 30).model()
    assert cc.solve(model).method == "layered cut"
    with mock.patch("cliquecut.solvers.structured._layers._BYTES_AN_EDGE", 10**12):
        result = cc.solve(model)
    assert result.method.startswith("layered cut too large+expansion+trws")
    assert result.energy < math.inf


def test_an_edit_of_ordered_labels_is_solved_exactly():
    live = cc.Incremental(jobs.layers(40, 30).model())
    live.solve()
    live.fix((20, 15), 2)
    assert (live.solve().status, live.solve().energy) == (
        "optimal",
        pytest.approx(cc.solve(live.model).energy),
    )


@pytest.mark.parametrize("hard", [None, np.inf, 1e9, 1e30])
def test_every_optimum_has_the_persistent_labels(hard):
    decided = missed = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        unary, edges = rng.integers(-9, 10, (9, 2)).astype(float), rng.integers(9, size=(14, 2))
        tables = rng.integers(-5, 6, (14, 2, 2)).astype(float)
        if hard is not None:
            tables[rng.random(tables.shape) < 0.08] = unary[0, seed % 2] = hard
        model = cc.Model(unary).add(cc.Tables(tables), edges)
        labels, (every, energy) = cc.persistent_labels(model), energies(unary, edges, tables)
        if energy.min() < 1e8:
            assert ((every[energy == energy.min()] == labels) | (labels == -1)).all()
            decided += np.count_nonzero(labels >= 0)
            missed += cc.solve(model, "annealing").energy > energy.min()
        with without_steps(lambda row: row.conditions[0] in DIRECT):
            result = cc.solve(model)
        assert result.lower_bound <= energy.min() * (1 + 1e-15 * np.sign(energy.min()))
        assert result.energy == pytest.approx(energy.min())
    assert decided > 600
    assert missed <= (10 if hard is None else 25)  # single flips cannot pass some constraints


def test_costs_too_small_to_round_still_count_in_persistent_labels():
    # The hub prefers label 0 by 3e-8. Each of its 90 leaves must agree with it, and prefers 1 by 1e-9.
    unary = np.array([[0, 3e-8], *[[1e-9, 0]] * 90, *[[0, 1]] * 900])
    edges = np.column_stack([np.zeros(90, int), np.arange(1, 91)])
    labels = cc.persistent_labels(cc.Model(unary).add(cc.Potts(), edges))
    assert (labels[:91] != 0).all() and (labels[91:] == 0).all()


def test_persistent_labels_of_a_frustrated_cycle_a_mask_and_other_models():
    model = cc.Model([[0, 0], [0, 0], [0, 0], [0, 5], [5, 0]], mask=[1, 1, 1, 1, 0])
    assert cc.persistent_labels(model.add(cc.Potts(), [(0, 1), (1, 2), (2, 0)], -1)).tolist() == [
        -1,
        -1,
        -1,
        0,
        -1,
    ]
    with pytest.raises(ValueError, match="roof duality takes two labels"):
        cc.persistent_labels(cc.Model(np.zeros((2, 3))))


def test_clusterings_reach_the_optimum_of_small_graphs():
    edges = np.array(list(itertools.combinations(range(6), 2)))
    for seed in range(20):
        weights = np.random.default_rng(seed).normal(size=len(edges))
        tables = weights[:, None, None] * (1 - np.eye(6))
        model = cc.Model(np.zeros((6, 6))).add(
            *((cc.Tables(tables), edges) if seed % 2 else (cc.Potts(), edges, weights))
        )
        with without_steps(lambda row: row.conditions[0] in (*DIRECT, _facts.may_prove_by_messages)):
            result = cc.solve(model)
        assert result.method.startswith("contraction")
        assert result.energy == pytest.approx(energies(np.zeros((6, 6)), edges, tables)[1].min())


def test_the_default_on_small_jobs():
    planted = jobs.clustering(400, 6)
    assert cc.solve(planted.model()).energy <= planted.energy(planted.specialist())
    for job in (jobs.layers(50, 60), jobs.nested(14), jobs.total_variation(40), jobs.quadratic(40)):
        result = cc.solve(job.model())
        assert (result.status, result.energy) == ("optimal", pytest.approx(job.energy(result.labels)))
    # A graph with two sides, and no more, can have all its edges cut.
    edges = np.random.default_rng(0).integers(1500, size=(9000, 2)) * 2 + (0, 1)
    assert cc.solve(cc.Model(np.zeros((3000, 2))).add(cc.Potts(), edges, -1)).energy == -9000


def test_a_second_opinion_is_taken_only_without_a_guarantee():
    unary = np.random.default_rng(0).random((150, 150, 6))
    metric, other = (
        cc.Model(unary).add(kind(3), cc.Neighbors(4), 0.1)
        for kind in (cc.TruncatedLinear, cc.TruncatedQuadratic)
    )
    assert cc.solve(metric).method == "expansion"
    result = cc.solve(other)
    assert result.method.startswith("expansion+trws")
    assert -np.inf < result.lower_bound <= result.energy < cc.solve(other, "expansion").energy


def test_a_time_limit_only_adds_to_the_work():
    for job in (jobs.max_cut(1500), jobs.clustering(300, 5), jobs.spin_glass(40)):
        untimed = cc.solve(job.model())
        with without_steps(lambda row: row.time_share is not None):
            assert (cc.solve(job.model(), time_limit=1000).labels == untimed.labels).all()
