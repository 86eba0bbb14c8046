"""Message passing, the programs, exact search and the pairwise form."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import SET_COSTS, Case, add_random_term, random_case, subsets
from test_conformance import check

import cliquecut as cc
from cliquecut.solvers._run import Run
from cliquecut.factors._build import clique_factors
from cliquecut.solvers.messages._messages import Messages

seeds = st.integers(0, 2**31)


@pytest.fixture
def no_elimination(monkeypatch):
    monkeypatch.setattr("cliquecut.factors._elimination._OVERHEAD", np.inf)


def badly_scaled(seed, share=0.15):
    case, rng = random_case(seed), np.random.default_rng(seed)
    case.unary[rng.random(case.unary.shape) < share] = rng.choice([1e9, -1e9, 1e30])
    return case


@pytest.mark.parametrize("block", range(10))
def test_no_false_claim_on_thousands_of_models(block):
    for seed in range(200 * block, 200 * block + 200):
        case = random_case(seed) if seed % 3 else badly_scaled(seed)
        check(case, ["trws", "lp", "bp", cc.Exact(formulation="full")][seed % 4])
        status = check(case, "exact").status
        assert status in ("optimal", "infeasible") or seed % 3 == 0


def test_no_false_claim_when_most_costs_are_huge():
    for seed in range(150):
        case = badly_scaled(seed, share=0.7)
        result = check(case, ["exact", "trws", cc.Exact(formulation="full")][seed % 3])
        if result.status == "optimal":
            assert result.energy == pytest.approx(case.optimum(), rel=1e-13, abs=1e-7)


def test_exact_search_through_highs(no_elimination):
    for seed in range(150):
        assert check(random_case(seed, shape=(2, 4), n_labels=3, terms=4), "exact").status != "converged"


@settings(max_examples=40)
@given(seeds)
def test_the_compact_program_agrees_with_the_full_one(seed):
    case = random_case(seed, ["tables", *SET_COSTS], terms=4)
    compact, full = (check(case, cc.Exact(formulation=form)) for form in ("compact", "full"))
    assert compact.energy == pytest.approx(full.energy) == case.optimum()
    compact, full = (check(case, cc.LP(formulation=form)) for form in ("compact", "full"))
    assert full.lower_bound >= compact.lower_bound - 1e-6 or full.status == "optimal"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("label_set", [False, True])
def test_the_undecided_core_grows_to_the_optimum(seed, label_set):
    rng = np.random.default_rng(seed)
    model = cc.Model(rng.random((12, 12, 4)) * 2).add(cc.TruncatedQuadratic(3), cc.Neighbors(8), 0.06)
    model.add(cc.Tables(rng.random((30, 4, 4)) * 2), [(i, i + 13) for i in rng.integers(130, size=30)])
    if label_set:
        model.add(cc.Cooccurrence(np.full((4, 4), 2.5), rng.random(4) * 6))
    core, whole = cc.solve(model, "exact"), cc.solve(model, cc.Exact(formulation="full"))
    assert (core.status, whole.status) == ("optimal", "optimal")
    assert core.energy == pytest.approx(whole.energy, rel=1e-9)


@given(seeds)
def test_the_bound_of_trws_never_falls_and_stays_below_the_relaxation(seed):
    case = random_case(seed, ["tables", "curvature", "quadratic", "regions"], hard=False, terms=4)
    messages = Messages(clique_factors(case.model()).build(), Run(case.model(), "trws"))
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


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("monotone", [False, True])
@settings(max_examples=25)
@given(seed=seeds)
def test_theorem_1_and_the_monotone_closure(exact, monotone, seed):
    case = random_case(seed, ["potts", "tables", "regions"], shape=(4,), n_labels=3, signed=False)
    add_random_term(case, np.random.default_rng(seed), SET_COSTS[seed % 4], seed % 5 == 0, not monotone)
    cost = case.set_costs[0]
    if not exact:
        case.set_costs = [lambda used: min(cost(larger) for larger in subsets(3) if used <= larger)]
    form = cc.pairwise_form(case.model(), exact=exact)
    result = cc.solve(form.model, "exact")
    assert result.energy == pytest.approx(case.optimum())
    assert case.energy(form.labels(result.labels)) == pytest.approx(result.energy)
    if monotone:
        assert case.model().energy(form.labels(result.labels)) == pytest.approx(result.energy)


def test_theorem_1_fails_for_every_cost_that_is_not_monotone():
    rng = np.random.default_rng(0)
    for values in rng.integers(9, size=(20, 8)):
        cost = cc.LabelSetFunction(dict(zip(subsets(3), values, strict=True)).get)
        loose = [
            used
            for used in subsets(3)[1:]
            if any(used < more and cost(more) < cost(used) for more in subsets(3))
        ]
        for used in subsets(3)[1:]:
            model = cc.Model(np.where(np.eye(3)[sorted(used)], 0, np.inf)).add(cost)
            assert (cc.solve(cc.pairwise_form(model).model, "exact").energy < cost(used)) == (used in loose)


@pytest.mark.parametrize("method", ["lp", "exact", "trws"])
def test_what_is_too_large_is_refused_with_a_way_out(method):
    model = cc.Model(np.zeros((4, 4, 256))).add(cc.FieldOfExperts(np.ones((1, 4)), [1]), [range(4)])
    with pytest.raises(ValueError, match=r"FieldOfExperts.*limit.*sospd"):
        cc.solve(model, method)
    with pytest.raises(ValueError, match=r"LabelSetFunction.*limit"):
        cc.solve(cc.Model(np.zeros((4, 30))).add(cc.LabelSetFunction(len)), method)


def spin_glass():
    rng = np.random.default_rng(0)
    edges = list(itertools.combinations(range(90), 2))
    return cc.Model(rng.random((90, 2))).add(cc.Potts(), edges, rng.normal(size=len(edges)))


def test_the_time_limit_ends_highs():
    result = cc.solve(spin_glass(), "exact", time_limit=1)
    assert result.status == "time_limit"
    assert -np.inf < result.lower_bound < result.energy
