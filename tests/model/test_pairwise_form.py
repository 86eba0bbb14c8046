"""The compact pairwise form against brute force, and the layout of the full one."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import SET_COSTS, add_random_term, random_case, subsets

import cliquecut as cc
from cliquecut.problem._problem import prepare


@pytest.fixture
def always_compact(monkeypatch):
    monkeypatch.setattr("cliquecut.model._pairwise_form.MAX_SUPPORT", -1)


def least_energy(model):
    return cc.solve(model, "exact").energy


@pytest.mark.usefixtures("always_compact")
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_sums_of_signed_costs(exact, seed):
    rng, n_labels = np.random.default_rng(seed), 2 + seed % 3
    case = random_case(seed, ["potts", "tables", "regions"], shape=(1 + seed % 5,), n_labels=n_labels)
    for kind in rng.choice(SET_COSTS, rng.integers(1, 4)):
        add_random_term(case, rng, kind, hard=seed % 7 == 0)
    if seed % 2:
        case.terms.append((cc.SubsetCost([0, n_labels - 1], -6),))
        case.set_costs.append(lambda used: -6 * bool(used & {0, n_labels - 1}))
    form = cc.pairwise_form(case.model(), exact=exact)
    if not exact:
        values = {used: sum(cost(used) for cost in case.set_costs) for used in subsets(n_labels)}
        case.set_costs = [lambda used: min(value for more, value in values.items() if used <= more)]
    result = cc.solve(form.model, "exact")
    assert result.energy == pytest.approx(case.optimum())
    if result.energy < np.inf:
        assert case.energy(form.labels(result.labels)) == pytest.approx(result.energy)


@pytest.mark.usefixtures("always_compact")
@pytest.mark.parametrize("n", [1, 2, 3, 7])
def test_a_reward_needs_a_witness_wherever_it_is(n):
    for place in range(n + 1):
        unary = np.where((np.arange(n) == place)[:, None] == [False, True], 0, np.inf)
        form = cc.pairwise_form(cc.Model(unary).add(cc.LabelCosts([0, -5])), exact=True)
        assert least_energy(form.model) == -5 * (place < n)


@pytest.mark.parametrize("exact", [False, True])
def test_21_labels_through_a_file(tmp_path, exact):
    rng = np.random.default_rng(0)
    rows = [rng.integers(20, size=count) for count in (21, 21, 5)]
    pairs = np.triu(rng.integers(-3 * exact, 6, (21, 21)) * (rng.random((21, 21)) < 0.15), 1)
    singles = rng.integers(-4 * exact, 6, 21)
    model = cc.Model(rows).add(cc.Potts(), [(0, 1)], 2)
    model.add(cc.Cooccurrence(pairs + pairs.T) + cc.LabelCosts(singles)).add(cc.SubsetCost(range(18), 3))

    def energy(x):
        used = sorted(set(x))
        label_set = singles[used].sum() + pairs[np.ix_(used, used)].sum() + 3 * (used[0] < 18)
        return sum(row[a] for row, a in zip(rows, x, strict=True)) + 2 * (x[0] != x[1]) + label_set

    cc.write(cc.pairwise_form(model, exact=exact).model, tmp_path / "m.h5")
    best = min(map(energy, itertools.product(range(21), range(21), range(5))))
    assert least_energy(cc.read(tmp_path / "m.h5")) == best


@pytest.mark.parametrize("exact", [False, True])
def test_200_labels_take_few_variables_and_no_wider_rows(exact):
    model = cc.Model(np.zeros((5, 10, 200))).add(cc.Potts(), cc.Neighbors(4))
    model.add(cc.Cooccurrence(1 - np.eye(200)) + cc.LabelCosts(-1) + cc.SubsetCost(range(200), -2))
    form = cc.pairwise_form(model, exact=exact)
    assert (form.model.n_labels, form.label_set) == (200, tuple(range(200)))
    assert form.model.n_variables < 300 + exact * 50 * 200 / 6
    assert {part.size for part in prepare(form.model).parts()} == {2}


def test_few_labels_keep_the_full_layout():
    model = cc.Model(np.zeros((4, 3))).add(cc.LabelCosts([1, 2, 4]))
    form = cc.pairwise_form(model, exact=True)
    assert form.model.label_counts.tolist() == [3, 3, 3, 3, 8, 5, 5, 5]
    assert (form.label_set, form.penalty) == ((0, 1, 2), 14)


def test_what_cannot_be_compact_is_refused():
    with pytest.raises(ValueError, match=r"LabelSetFunction.*21 is over the limit"):
        cc.pairwise_form(cc.Model(np.zeros((4, 21))).add(cc.LabelSetFunction(len)))
    with pytest.raises(ValueError, match="entries of the form"):
        cc.pairwise_form(cc.Model(np.zeros((1, 20_000))).add(cc.LabelCosts(1)))


seeds = st.integers(0, 2**31)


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
