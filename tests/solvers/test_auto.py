import itertools

import numpy as np
import pytest
from reference import random_case
from test_conformance import check

import cliquecut as cc


def test_small_models_are_proved():
    for seed in range(300):
        assert check(random_case(seed), "auto").status != "converged"


def test_a_dozen_variables_with_many_labels_are_proved():
    rng = np.random.default_rng(0)
    edges = list(itertools.combinations(range(12), 2))
    model = cc.Model(rng.random((12, 5))).add(cc.Tables(rng.random((len(edges), 5, 5))), edges)
    assert cc.solve(model).status == "optimal"


def test_it_says_what_ran():
    rng = np.random.default_rng(0)
    chain = cc.Model(rng.random((50_000, 5))).add(cc.Table(rng.random((5, 5))), cc.Neighbors())
    binary = cc.Model(rng.random((60, 60, 2))).add(cc.Potts(), cc.Neighbors(4), 0.3)
    tiny = cc.Model(rng.random((3, 3, 3))).add(cc.Potts(), cc.Neighbors(4), 0.3)
    results = [cc.solve(model) for model in (chain, binary, tiny)]
    assert [result.method for result in results] == ["dynamic programming", "cut", "elimination"]
    assert {result.status for result in results} == {"optimal"}
    assert (
        cc.solve(cc.Model(rng.random((200, 200, 4))).add(cc.Potts(), cc.Neighbors(4), 0.3)).method
        == "expansion"
    )


def colouring(n, edges, colours):
    return cc.Model(np.zeros((n, colours))).add(cc.Table(np.where(np.eye(colours), np.inf, 0)), edges)


@pytest.mark.parametrize("time_limit", [None, 30])
def test_hard_constraints(time_limit):
    rng = np.random.default_rng(0)
    planted, pairs = rng.integers(3, size=90), rng.integers(90, size=(400, 2))
    model = colouring(90, pairs[planted[pairs[:, 0]] != planted[pairs[:, 1]]], 3)
    assert cc.solve(model, "expansion").energy == np.inf
    assert cc.solve(model, time_limit=time_limit).energy == 0
    crowded = colouring(40, list(itertools.combinations(range(4), 2)), 3)
    assert cc.solve(crowded, time_limit=time_limit).status == "infeasible"


def test_independent_components_are_solved_apart():
    rng = np.random.default_rng(0)
    unary, tables, edges = (
        rng.random((300, 5, 3)),
        rng.random((300, 10, 3, 3)),
        np.array(list(itertools.combinations(range(5), 2))),
    )
    whole = cc.Model(unary).add(
        cc.Tables(tables.reshape(-1, 3, 3)), np.vstack([edges + 5 * c for c in range(300)])
    )
    apart = sum(
        cc.solve(cc.Model(u).add(cc.Tables(t), edges)).energy for u, t in zip(unary, tables, strict=True)
    )
    result = cc.solve(whole)
    assert (result.status, result.energy) == ("optimal", pytest.approx(apart))


def test_a_time_limit_is_used_to_improve():
    rng = np.random.default_rng(0)
    model = cc.Model(rng.random((40, 40, 4))).add(cc.Tables(rng.random((3120, 4, 4)) * 3), cc.Neighbors(4))
    timed = cc.solve(model, time_limit=3)
    assert timed.energy < cc.solve(model, "expansion").energy
    assert timed.lower_bound > -np.inf
