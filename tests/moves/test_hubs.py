"""Moves under label-set costs and groups, against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import GROUPS, SET_COSTS, Case, add_random_term, random_case

import cliquecut as cc
from cliquecut.flow._cut import Cut
from cliquecut.flow._hubs import Hubs
from cliquecut.flow._network import SOURCE, new_network
from cliquecut.flow._search import new_search
from cliquecut.flow._topology import new_grid
from cliquecut.moves._kinds import Exchange, Expand, Fuse
from cliquecut.moves.engine import Engine
from cliquecut.moves.network._group_hubs import add_group_hubs
from cliquecut.moves.network._label_set_hubs import add_label_set_hubs
from cliquecut.moves.network._quanta import Quanta
from cliquecut.moves.network._variables import FLIPPED, MOVING, Variables
from cliquecut.problem._problem import prepare
from cliquecut.solvers._run import Run

seeds = st.integers(0, 2**31)


def hub_costs(model, move, labels):
    """For each choice of the free variables: the labelling, and the least cost that the hubs give it."""
    n, quanta = len(labels), Quanta(2.0**20, 2.0**50, np.zeros(2))
    problem, role = prepare(model), np.full(n, MOVING, np.uint8)
    if isinstance(move, Exchange):
        other = np.where(labels == move.alpha, move.beta, np.where(labels == move.beta, move.alpha, labels))
        role[labels == move.beta] = FLIPPED
    else:
        other = np.full(n, move.alpha) if isinstance(move, Expand) else move.proposal
    role *= other != labels
    variables = Variables(labels, other.astype(np.int32), role, np.empty(0, bool), 11)
    network = new_network(new_grid([], n)[0], n, 0)
    hubs = Hubs(network)
    for groups in problem.groups():
        add_group_hubs(groups, variables, quanta, hubs)
    if problem.label_set_cost is not None:
        add_label_set_hubs(problem.label_set_cost, model.n_labels, move, variables, None, quanta, hubs)
    assert all(capacity.min(initial=0) >= 0 for capacity in hubs._capacity)
    for moved in itertools.product(*([False, True] if free else [False] for free in role)):
        cost = 0
        if hubs:
            search, source = new_search(n), np.array(moved) != (role == FLIPPED)
            search.nodes[:n], search.counters[0], network.excess[:n] = (
                range(n),
                n,
                np.where(source, 2**45, -(2**45)),
            )
            cut = hubs.attach(Cut(network, search, None, lambda: None))
            cut.solve()
            cost = (2**45 * source.sum() - cut.network.excess.clip(0).sum()) / quanta.per_cost
            assert (cut.network.side[:n] == SOURCE).tolist() == source.tolist() or cost > 1e6
        yield np.where(moved, other, labels), cost


# For an arbitrary function under fusion the hubs are only an estimate, which the true energy checks.
CONSTRUCTIONS = [*itertools.product([*SET_COSTS, *GROUPS], ["expansion", "swap", "fusion"])]
CONSTRUCTIONS.remove(("set_function", "fusion"))


@pytest.mark.parametrize(("kind", "style"), CONSTRUCTIONS)
@settings(max_examples=25)
@given(seed=seeds)
def test_each_construction_is_a_tight_upper_bound(kind, style, seed):
    case, rng = Case(np.zeros((5, 4))), np.random.default_rng(seed)
    for _ in range(2):
        add_random_term(case, rng, kind, signed=False)
    labels, proposal = rng.integers(4, size=(2, 5), dtype=np.int32)
    move = {"expansion": Expand(0), "swap": Exchange(0, 1), "fusion": Fuse(proposal)}[style]
    outcomes = list(hub_costs(case.model(), move, labels))
    for x, cost in outcomes:
        bound = cost - outcomes[0][1]
        if style == "expansion" and 0 in x and 0 not in labels:
            bound += sum(
                c(frozenset({0, *labels.tolist()})) - c(frozenset(labels.tolist())) for c in case.set_costs
            )
        change = case.energy(x) - case.energy(labels)
        assert bound >= change - 1e-3
        if style == "swap" or (style == "expansion" and kind not in ("cooccurrence", "set_function")):
            assert bound == pytest.approx(change, abs=1e-3)


@given(seeds)
def test_an_expansion_with_label_costs_finds_the_best_move(seed):
    case = random_case(seed, ["potts", "label_costs", "subset", "regions"], hard=False, signed=False, terms=4)
    run = Run(prepare(case.model()), "expansion")
    run.begin()
    engine, energies = Engine(run), case.energies()
    for alpha in range(case.unary.shape[-1]):
        best = energies[np.ix_(*([label, alpha] for label in engine.labels))].min()
        engine.move(Expand(alpha), alpha)
        assert engine.energy.value == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("method", ["expansion", "swap", "fusion", "sospd"])
def test_a_drop_shares_a_label_among_several_others(method):
    unary = [[0, 9, 9], [9, 0, 9], [1, 9, 0], [9, 1, 0]]
    result = cc.solve(cc.Model(unary).add(cc.LabelCosts([0, 0, 5])), method, init=[0, 1, 2, 2])
    assert result.labels.tolist() == [0, 1, 0, 1]


def test_model_fitting_with_a_thousand_labels():
    rng = np.random.default_rng(0)
    points = rng.normal(rng.choice([-30, 0, 10, 40], 600), 1)
    candidates = rng.uniform(-50, 50, 1000)
    model = cc.Model((points[:, None] - candidates) ** 2).add(cc.LabelCosts(200))
    assert np.sort(candidates[np.unique(cc.solve(model, "expansion").labels)]) == pytest.approx(
        [-30, 0, 10, 40], abs=0.4
    )


@pytest.mark.parametrize("method", ["expansion", "swap", "fusion", "sospd"])
@pytest.mark.parametrize("potential", [cc.Potts(), cc.RobustPn(0.4)])
def test_cliques_of_thousands(method, potential):
    unary = np.random.default_rng(0).random((3, 5000, 3))
    model = cc.Model(unary).add(potential, cc.Regions(np.indices((3, 5000))[0]), 1e4)
    assert (cc.solve(model, method).labels == unary.sum(axis=1).argmin(axis=1)[:, None]).all()
