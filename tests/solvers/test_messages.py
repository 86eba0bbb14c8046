"""TRW-S and belief propagation."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Case, random_case
from test_conformance import check

import cliquecut as cc
from cliquecut.factors._build import clique_factors
from cliquecut.problem._problem import prepare
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._factor_messages import FactorMessages

seeds = st.integers(0, 2**31)


@given(seeds)
def test_the_bound_of_trws_never_falls_and_stays_below_the_relaxation(seed):
    case = random_case(seed, ["tables", "curvature", "quadratic", "regions"], hard=False, terms=4)
    problem = prepare(case.model())
    messages = FactorMessages(clique_factors(problem).build(), Run(problem, "trws"))
    bounds = [messages.iterate() for _ in range(30)]
    assert all(later >= earlier - 1e-9 for earlier, later in itertools.pairwise(bounds))
    relaxed = cc.solve(case.model(), "lp")
    assert bounds[-1] <= relaxed.lower_bound + 1e-5


@pytest.mark.parametrize("method", ["trws", "bp"])
@pytest.mark.parametrize(
    ("potential", "formula"),
    [(cc.Potts(), lambda d: d > 0)]
    + [(cc.TruncatedLinear(cap), lambda d, cap=cap: np.minimum(d, cap)) for cap in (0.5, 2.5, 9, np.inf)]
    + [(cc.TruncatedQuadratic(cap), lambda d, cap=cap: np.minimum(d * d, cap)) for cap in (7, 700, np.inf)],
)
def test_quick_messages_equal_those_of_the_table(method, potential, formula):
    rng = np.random.default_rng(0)
    unary = np.where(rng.random((3, 4, 40)) < 0.2, np.inf, rng.random((3, 4, 40)) * 30)
    table = cc.Table(formula(np.abs(np.subtract.outer(np.arange(40), np.arange(40)))))
    quick, plain = (
        cc.solve(cc.Model(unary).add(p, cc.Neighbors(4), 0.7), method) for p in (potential, table)
    )
    assert (quick.energy, quick.lower_bound) == pytest.approx((plain.energy, plain.lower_bound))


@pytest.mark.parametrize("method", ["trws", "bp"])
@given(seed=seeds)
def test_trees_are_solved_exactly(method, seed):
    rng = np.random.default_rng(seed)
    case, names = Case(rng.random((7, 3))), rng.permutation(7)
    for scope in ([0, 1, 2], [2, 3], [2, 4], [4, 5, 6]):
        table = np.where(rng.random((3,) * len(scope)) < 0.4, np.inf, rng.random((3,) * len(scope)))
        case.add(
            cc.Table(table), lambda c, x, table=table: table[tuple(x)], [names[scope]], [names[scope]], 1
        )
    assert check(case, method).status != "converged"


@pytest.mark.parametrize("method", ["trws", "bp"])
def test_twenty_one_classes_need_no_state_for_each_set(method):
    rng = np.random.default_rng(0)
    model = cc.Model(rng.random((6, 6, 21))).add(cc.Potts(), cc.Neighbors(4), 0.1)
    result = cc.solve(model.add(cc.Cooccurrence(np.full((21, 21), 0.2))), method)
    assert result.energy < result.history[0].energy
