"""What every solver owes on every term, against brute force."""

import dataclasses
import functools
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import GROUPS, KINDS, SET_COSTS, SIZES, VALUED, Case, random_case, submodular_table

import cliquecut as cc

MOVES = {
    "sospd": cc.SoSPD(),
    "sospd-levels": cc.SoSPD(bound="levels"),
    "sospd-cardinality": cc.SoSPD(bound="cardinality"),
    "sospd-flat": cc.SoSPD(bound="flat"),
    "sospd-height": cc.SoSPD(proposals="best_height"),
    "sospd-gradient": cc.SoSPD(proposals="gradient"),
    "sospd-blur": cc.SoSPD(proposals="blur_random"),
    "sospd-guaranteed": cc.SoSPD(guaranteed=True),
    "sospd-jump": cc.SoSPD(proposals="jump"),
    "expansion": cc.Expansion(),
    "swap": cc.Swap(),
    "fusion": cc.Fusion(),
    "fusion-blur": cc.Fusion(proposals="blur_random"),
    "fusion-height": cc.Fusion(proposals="best_height"),
}
SOLVERS = {**MOVES, **{name: name for name in ("trws", "bp", "lp", "exact", "auto", "annealing")}}
every_solver = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)
every_move_solver = pytest.mark.parametrize("solver", MOVES.values(), ids=MOVES)
seeds = st.integers(0, 2**31)


def check(case, solver, init=None):
    result = cc.solve(case.model(), solver, init=init)
    optimum = case.optimum()
    assert result.labels.shape == case.unary.shape[:-1]
    assert ((result.labels == -1) == (False if case.mask is None else ~case.mask)).all()
    assert result.energy == pytest.approx(case.energy(result.labels), rel=1e-12, abs=1e-12)
    assert result.lower_bound <= optimum + 1e-15 * abs(optimum)
    assert result.status in ("converged", "optimal", "infeasible")
    if result.status == "optimal":
        assert np.isfinite(optimum)
        assert result.energy == pytest.approx(optimum, rel=1e-9, abs=1e-8)
    if result.status == "infeasible":
        assert optimum == np.inf
    if init is not None:
        assert result.energy <= case.model().energy(init)
    for earlier, later in itertools.pairwise(result.history):
        assert later.time >= earlier.time
        assert later.energy <= earlier.energy
        assert later.lower_bound >= earlier.lower_bound
    assert result.history[-1][1:] == (result.energy, result.lower_bound)
    return result


@every_solver
@pytest.mark.parametrize("kind", [*KINDS, *VALUED])
@settings(max_examples=10)
@given(seed=seeds)
def test_each_term(solver, kind, seed):
    check(random_case(seed, [kind]), solver)


@every_solver
@given(seed=seeds)
def test_mixed_terms_from_any_start(solver, seed):
    case = random_case(seed, [*KINDS, *VALUED])
    check(
        case, solver, np.random.default_rng(seed).integers(case.unary.shape[-1], size=case.unary.shape[:-1])
    )


@every_solver
def test_in_chunks(solver, tiny_chunks):
    for seed in range(25):
        check(random_case(seed), solver)
    for seed in range(4):
        check(random_case(seed, VALUED), solver)


@every_move_solver
@settings(max_examples=25)
@given(seed=seeds, scale=st.sampled_from([1, 0.1, np.pi * 1e-7]))
def test_binary_submodular_models_are_proved(solver, seed, scale):
    rng = np.random.default_rng(seed)
    case = Case(rng.integers(-9, 10, (10, 2)) * scale)
    for size in rng.integers(1, 7, 5):
        table, scopes = submodular_table(rng, size), [rng.permutation(10)[:size] for _ in range(2)]
        case.add(cc.Table(table), lambda c, x, table=table: table[tuple(x)], scopes, scopes, scale)
    assert check(case, solver, rng.integers(2, size=10)).status == "optimal"


@every_solver
def test_repeatable_and_leaves_everything_unchanged(solver):
    case = random_case(5, shape=(3, 3), n_labels=3, terms=4)
    model, init = case.model(), np.ones((3, 3), np.int32)
    first = cc.solve(model, solver, init=init, seed=3)
    for again in (model, pickle.loads(pickle.dumps(model))):
        assert (cc.solve(again, solver, init=init, seed=3).labels == first.labels).all()
    assert (init == 1).all()
    assert model.energy(init) == pytest.approx(case.energy(init))


@every_solver
def test_the_unit_of_cost_changes_nothing(solver):
    def scaled(seed, by):
        case = random_case(seed, shape=(2, 4), n_labels=4, hard=False)
        model = cc.Model(case.unary * by, mask=case.mask)
        for term, *rest in case.terms:
            if rest:
                model.add(term, rest[0], rest[1] * by)
            else:
                model.add(cc.LabelSetFunction(lambda used, term=term: term(used) * by))
        return cc.solve(model, solver).energy / by

    for seed in range(6):
        energies = [scaled(seed, factor) for factor in (1e-9, 1e-3, 0.1, 1e6, 1e12)]
        assert energies == pytest.approx([scaled(seed, 1)] * 5)


@every_solver
@pytest.mark.parametrize("huge", [1e9, 1e30])
@pytest.mark.parametrize("n_labels", [2, 3])
def test_a_huge_cost_does_not_blur_small_ones(solver, huge, n_labels):
    if getattr(solver, "proposals", "") == "blur_random" and n_labels > 2:
        solver = dataclasses.replace(solver, proposals=np.random.default_rng(0).integers(3, size=(60, 8)))
    rng = np.random.default_rng(1)
    unary, edges = rng.random((8, n_labels)) * 1e-3, [(i, i + 1) for i in range(5)]
    unary[6:] = 0

    def solved(big):
        costs = unary.copy()
        costs[6, 1:] = costs[7, 0] = big
        model = cc.Model(costs).add(cc.Potts(), edges, 4e-4).add(cc.Potts(), [(6, 7)], big / 2)
        return cc.solve(model, solver).labels

    assert solved(huge).tolist()[:7] == solved(1e-2).tolist()[:7]


@every_solver
def test_degenerate_models(solver):
    chain = cc.Stencil([(0, 0), (0, 1)])
    one_label = cc.solve(cc.Model(np.full((2, 3, 1), 2)).add(cc.Potts(), chain), solver)
    assert (one_label.energy, one_label.status) == (12, "optimal")
    no_edges = cc.solve(
        cc.Model([[3, 1], [0, 2]]).add(cc.Potts(), np.empty((0, 2), int)), solver, init=[0, 1]
    )
    assert (no_edges.labels.tolist(), no_edges.status) == ([1, 0], "optimal")
    assert cc.solve(cc.Model(np.zeros((0, 3))), solver).labels.shape == (0,)
    hidden = cc.Model(np.ones((2, 2, 3)), mask=np.zeros((2, 2))).add(cc.Potts(), chain)
    assert (cc.solve(hidden, solver).labels == -1).all()
    stuck = cc.Model([[np.inf, np.inf], [0, 1]]).add(cc.Potts(), [(0, 1)])
    assert cc.solve(stuck, solver).status == "infeasible"


@every_solver
def test_label_counts_that_differ(solver):
    tables = [[[9, 0, 9], [9, 9, 9]], [[5], [0], [5]]]
    model = cc.Model([[0, 1], [0, 1, 0], [2]]).add(cc.Tables(tables), [(0, 1), (1, 2)])
    result = cc.solve(model, solver)
    assert (result.labels < [2, 3, 1]).all()
    assert result.energy == 3 or getattr(solver, "proposals", "") in ("gradient", "jump")


@every_solver
def test_a_budget_of_labels_is_kept(solver):
    model = cc.Model(9 - 9 * np.eye(5)).add(cc.Potts(), cc.Neighbors()).add(cc.MaxLabels(2))
    result = cc.solve(model, solver)
    assert len(np.unique(result.labels)) <= 2
    assert result.lower_bound <= 3 * 9 + 1 <= result.energy < np.inf


@functools.cache
def solved_case(seed, kinds):
    case = random_case(seed, list(kinds), hard=False, signed=False, terms=3)
    return case, case.model(), case.optimum()


@every_solver
@pytest.mark.parametrize("kinds", [SIZES, GROUPS, SET_COSTS], ids=["cliques", "groups", "label sets"])
def test_most_of_the_way_to_the_optimum_is_covered(solver, kinds):
    """A floor on quality: a solver that returns its start, or each variable's cheapest label, fails."""
    left = {"from a random start": [], "from the cheapest labels": []}
    for seed in range(60):
        case, model, optimum = solved_case(seed, tuple(kinds))
        *shape, n_labels = case.unary.shape
        init = np.random.default_rng(seed).integers(n_labels, size=shape)
        for shares, start in zip(left.values(), (init, case.unary.argmin(axis=-1)), strict=True):
            if case.energy(start) > optimum + 1e-9:
                found = cc.solve(model, solver, init=start if start is init else None)
                shares.append((found.energy - optimum) / (case.energy(start) - optimum))
    # Proposals that assume ordered labels get less far on these, which have no order. So does BP on groups.
    weaker = {"gradient": 0.8, "jump": 0.65, "blur_random": 0.45, "bp": 0.35}
    most = 1e-9 if solver in ("exact", "auto") else weaker.get(getattr(solver, "proposals", solver), 0.25)
    assert max(map(np.mean, left.values())) <= most
