"""A guess at the structure of the costs may cost time, but never quality."""

import numpy as np
import pytest

import cliquecut as cc
from benchmarks import jobs
from cliquecut.problem._problem import prepare
from cliquecut.problem._structure import Structure

LEVELS = np.arange(8)
LINEAR = np.abs(LEVELS - LEVELS[:, None]) * 1.0
EDGES = jobs.grid_edges((12, 12))


def square_with_a_cheap_contour():
    """Convex unaries and linear tables, but for the few Potts tables around a small bright square."""
    truth = np.zeros((12, 12), int)
    truth[5:7, 5:7] = 7
    on_contour = np.ptp(truth.ravel()[EDGES], axis=1) > 0
    return truth.ravel(), np.abs(truth.reshape(-1, 1) - LEVELS), on_contour


def linear_up_to(x, cap):
    return min(abs(x[0] - x[1]), cap[0])


@pytest.mark.parametrize("can_check", [True, False])
def test_tables_that_the_sample_misses(can_check, monkeypatch):
    truth, unary, on_contour = square_with_a_cheap_contour()
    monkeypatch.setattr("cliquecut.problem._pair_structure._SAMPLED_PAIRS", 2)
    monkeypatch.setattr("cliquecut.solvers.auto._facts.MEDIUM", 0)  # no exact search to make up for it
    if can_check:
        potential = cc.Tables(np.where(on_contour[:, None, None], LINEAR.clip(max=1), LINEAR))
    else:
        monkeypatch.setattr("cliquecut.problem._pair_structure._MOST_COMPUTED_COSTS", 0)
        potential = cc.Function(linear_up_to, data=np.where(on_contour, 1.0, 9.0)[:, None])
    model = cc.Model(unary).add(potential, EDGES, 2)
    assert Structure(prepare(model)).seems_convex
    assert cc.solve(model).energy == model.energy(truth) == 16


def test_one_odd_table_is_neither_metric_nor_potts():
    tables = np.tile(LINEAR.clip(max=1), (len(EDGES), 1, 1))
    unary = np.zeros((144, 8))

    def structure(sign):
        return Structure(prepare(cc.Model(unary).add(cc.Tables(sign * tables), EDGES)))

    assert structure(1).is_metric and structure(-1).is_signed_potts
    tables[3, 2, 5] = 9
    assert structure(1).seems_metric
    assert not structure(1).is_metric and not structure(-1).is_signed_potts


@pytest.mark.parametrize("constant", [-10, 1e9])
@pytest.mark.parametrize("table", [LINEAR, LINEAR.clip(max=3), (LINEAR**2).clip(max=9), -LINEAR.clip(max=1)])
def test_a_constant_changes_nothing(table, constant, monkeypatch):
    monkeypatch.setattr("cliquecut.solvers.auto._facts.MEDIUM", 0)
    unary = np.random.default_rng(0).integers(4, size=(144, 8)) * 1.0
    plain = cc.solve(cc.Model(unary).add(cc.Table(table), EDGES))
    in_unaries = cc.solve(cc.Model(unary + constant).add(cc.Table(table), EDGES))
    in_table = cc.solve(cc.Model(unary).add(cc.Table(table + constant), EDGES))
    assert in_unaries.method == in_table.method == plain.method
    assert in_unaries.energy - 144 * constant == in_table.energy - len(EDGES) * constant == plain.energy


def disagree(x):
    return 1.0 * (x[0] != x[1] or x[1] != x[2])


def disagree_with_a_slope(x):
    return 0.05 * (abs(x[0] - x[1]) + abs(x[0] - x[2])) + 3.0 * (x[0] != x[1] or x[0] != x[2])


@pytest.mark.parametrize("n_labels", [100, 101, 200])
def test_expansions_follow_where_the_gradient_misleads(n_labels):
    noisy = np.random.default_rng(0).normal(np.where(np.arange(12) < 6, 30, 70), 8, (12, 12))
    model = cc.Model(np.abs(noisy[..., None] - np.arange(n_labels)) / 3)
    model.add(cc.Function(disagree_with_a_slope), cc.Stencil([(0, 0), (0, 1), (1, 0)]))
    assert cc.solve(model, threads=1).energy <= 1.005 * cc.solve(model, "sospd").energy


def test_many_classes_are_not_taken_for_grey_levels():
    rng = np.random.default_rng(0)
    unary = 2 * rng.random((8, 8, 101)) + 0.7 * (np.arange(101) != 40)
    triples = cc.Stencil([(0, 0), (0, 1), (1, 0)])
    classes = cc.Model(unary).add(cc.Function(disagree), triples, 1.5)
    assert cc.solve(classes, threads=1).energy <= cc.solve(classes, "sospd").energy
    convex = np.zeros((8, 8, 1)) + (np.arange(101) - 50.0) ** 2
    assert not Structure(prepare(cc.Model(convex).add(cc.Function(disagree), triples))).is_sloped
    experts = cc.FieldOfExperts([[1, -2, 1]], [1])
    assert Structure(prepare(cc.Model(convex).add(experts, triples))).is_sloped
