"""Claims of optimality on models that mix huge costs with small ones."""

import math

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.solvers._verdict import judge

BOUNDING = ("auto", "exact", "trws", "bp", "lp", cc.Exact(formulation="full"))


@pytest.mark.parametrize(
    ("energy", "bound", "expected"),
    [
        (5, 4.95, ("optimal", 4.95)),
        (5, 5.05, ("optimal", 5)),
        (5, 3, (None, 3)),
        (5, 7, (None, -math.inf)),
        (5, math.inf, (None, -math.inf)),
        (math.inf, math.inf, ("infeasible", math.inf)),
        (math.inf, 1e300, (None, 1e300)),
    ],
)
def test_verdicts(energy, bound, expected):
    assert judge(energy, bound, 0.1) == expected


@pytest.mark.parametrize("method", BOUNDING, ids=str)
def test_a_negative_factor_of_one_member_beside_a_huge_cost(method):
    pair = cc.Table([[1e7, 7, 4], [8, 8, 1], [0, 1, 3]])
    model = cc.Model([[4, 0, 9], [9, 0, 5]]).add(pair, [(0, 1)]).add(cc.Table([-50] * 3), [(0,)])
    result = cc.solve(model, method)
    assert (result.status, result.energy, result.lower_bound) == ("optimal", -44, -44)


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_the_gap_follows_the_unit_where_no_costs_differ(unit):
    unary = np.array([[np.inf, -3.5], [np.inf, 7], [1, np.inf]]) * unit
    result = cc.solve(cc.Model(unary).add(cc.SubsetCost([0, 1], 0)))
    assert result.status == "optimal" and result.gap <= 1e-7 * unit


@pytest.mark.parametrize("size", [1e8, 1e10, 1e14])
def test_label_set_costs_far_above_the_unaries(size):
    pairs = np.array([[0, 1, 8, 1], [1, 0, 6, 4], [8, 6, 0, 6], [1, 4, 6, 0]]) * size
    model = cc.Model([[np.inf, 1, 2, 0], [2, np.inf, 1, np.inf]])
    model.add(cc.Cooccurrence(pairs, np.array([1, 1, 4, 1]) * size))
    assert cc.solve(model, "exact").energy == 3 * size + 2


@pytest.mark.parametrize("method", [*BOUNDING, "expansion"], ids=str)
def test_costs_that_cancel_leave_the_small_ones_whole(method):
    model = cc.Model([[1e30, 1e30], [0.25, 0.5], [1e18, 1e18]])
    model.add(cc.Table([[-1e30] * 2] * 2), [(0, 1)]).add(cc.Table([-1e18] * 2), [(2,)])
    model.add(cc.Potts(), [(1, 2)], 0.125)
    result = cc.solve(model, method, init=[0, 1, 0])
    assert result.energy == [0.25, 0.5][result.labels[1]] + 0.125 * (result.labels[1] != result.labels[2])
    assert result.lower_bound <= 0.25
    assert result.status == "converged" or result.energy == 0.25


def test_a_cut_from_a_start_that_pays_huge_costs_is_proved_finely():
    unary = np.random.default_rng(0).random((30, 30, 2))
    unary[0, :, 0] = 1e15
    result = cc.solve(cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.3), init=np.zeros((30, 30)))
    assert result.status == "optimal"
    assert result.gap < 1e-5
