"""The programs, exact search, and what every method with a bound owes."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import SET_COSTS, random_case
from test_conformance import check

import cliquecut as cc

seeds = st.integers(0, 2**31)


@pytest.fixture
def no_elimination(monkeypatch):
    monkeypatch.setattr("cliquecut.factors._elimination._OVERHEAD", np.inf)


def badly_scaled(seed, share=0.15):
    case, rng = random_case(seed), np.random.default_rng(seed)
    case.unary[rng.random(case.unary.shape) < share] = rng.choice([1e9, -1e9, 1e30])
    return case


@pytest.mark.parametrize("block", range(3))
def test_no_false_claim_on_hundreds_of_models(block):
    for seed in range(200 * block, 200 * block + 200):
        case = random_case(seed) if seed % 3 else badly_scaled(seed)
        check(case, ["trws", "lp", "bp", cc.Exact(formulation="full")][seed % 4])
        result = check(case, "exact")
        # What is allowed for HiGHS's rounding can be too much for a proof, beside a tiny cost.
        assert result.status in ("optimal", "infeasible") or result.gap < 1e-7 or seed % 3 == 0


def test_no_false_claim_when_most_costs_are_huge():
    for seed in range(150):
        case = badly_scaled(seed, share=0.7)
        result = check(case, ["exact", "trws", cc.Exact(formulation="full")][seed % 3])
        if result.status == "optimal":
            assert result.energy == pytest.approx(case.optimum(), rel=1e-13, abs=1e-7)


def test_exact_search_through_highs(no_elimination):
    for seed in range(60):
        assert check(random_case(seed, shape=(2, 4), n_labels=3, terms=4), "exact").status != "converged"


@settings(max_examples=40)
@given(seeds)
def test_the_compact_program_agrees_with_the_full_one(seed):
    case = random_case(seed, ["tables", *SET_COSTS], terms=4)
    compact, full = (check(case, cc.Exact(formulation=form)) for form in ("compact", "full"))
    assert compact.energy == pytest.approx(full.energy) == case.optimum()
    compact, full = (check(case, cc.LP(formulation=form)) for form in ("compact", "full"))
    assert full.lower_bound >= compact.lower_bound - 1e-6 or full.status == "optimal"


@pytest.mark.parametrize(("seed", "label_set"), [(0, False), (1, False), (2, False), (1, True)])
def test_the_undecided_core_grows_to_the_optimum(seed, label_set):
    rng = np.random.default_rng(seed)
    model = cc.Model(rng.random((12, 12, 4)) * 2).add(cc.TruncatedQuadratic(3), cc.Neighbors(8), 0.06)
    model.add(cc.Tables(rng.random((30, 4, 4)) * 2), [(i, i + 13) for i in rng.integers(130, size=30)])
    if label_set:
        model.add(cc.Cooccurrence(np.full((4, 4), 2.5), rng.random(4) * 6))
    core, whole = cc.solve(model, "exact"), cc.solve(model, cc.Exact(formulation="full"))
    assert (core.status, whole.status) == ("optimal", "optimal")
    assert core.energy == pytest.approx(whole.energy, rel=1e-9)


def spin_glass():
    rng = np.random.default_rng(0)
    edges = list(itertools.combinations(range(90), 2))
    return cc.Model(rng.random((90, 2))).add(cc.Potts(), edges, rng.normal(size=len(edges)))


def test_the_time_limit_ends_highs():
    result = cc.solve(spin_glass(), "exact", time_limit=1)
    assert result.status == "time_limit"
    assert -np.inf < result.lower_bound < result.energy
