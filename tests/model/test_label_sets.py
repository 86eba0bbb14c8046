"""Label-set costs: their algebra, and learning them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import SET_COSTS, random_set_cost, subsets

import cliquecut as cc

seeds = st.integers(0, 2**31)
every_kind = pytest.mark.parametrize("kind", SET_COSTS)
SETS = subsets(4)


@every_kind
@given(seed=seeds)
def test_values_monotonicity_closure_and_approximations(kind, seed):
    rng = np.random.default_rng(seed)
    (first, f), (second, g) = (
        random_set_cost(k, rng, 4, seed % 3 == 0, seed % 2) for k in (kind, SET_COSTS[seed % 4])
    )
    for cost, plain in ((first, f), (first + second, lambda used: f(used) + g(used))):
        closure = [min(plain(larger) for larger in SETS if used <= larger) for used in SETS]
        assert list(map(cost, SETS)) == list(map(plain, SETS))
        assert cost.is_monotone(4) == (closure == list(map(plain, SETS)))
        assert list(map(cost.monotone_closure(4), SETS)) == closure
        small = [used for used in SETS if all(plain(frozenset({a})) < np.inf for a in used)]
        for order, approximation in ((1, cost.first_order(4)), (2, cost.second_order(4))):
            assert all(approximation(used) == plain(used) for used in small if len(used) <= order)


def test_a_truncation_need_not_be_monotone():
    truncated = cc.LabelSetFunction(bool).second_order(4)
    assert [truncated(range(size)) for size in range(5)] == [0, 1, 1, 0, -2]
    assert not truncated.is_monotone()


def test_a_function_of_a_few_labels_sees_only_those():
    cost = cc.LabelSetFunction(len, labels=[3, 900])
    assert (cost({1, 3, 5}), cost.is_monotone(1000)) == (1, True)
    with pytest.raises(ValueError, match="limit"):
        cc.LabelSetFunction(len).is_monotone(60)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda m: m.add(cc.LabelCosts([1, 2])), "2 labels, but there are 3"),
        (lambda m: m.add(cc.SubsetCost([3], 1)), "names label 3"),
        (lambda m: m.add(cc.LabelCosts(1), weights=2), "no cliques or weights"),
        (lambda m: cc.Cooccurrence([[0, 1], [2, 0]]), "symmetric"),
        (lambda m: cc.solve(m.add(cc.LabelSetFunction(lambda used: None))), "returned None"),
        (lambda m: m.add(cc.Curvature(1), cc.Regions([0, 0])), "Potts or RobustPn"),
        (lambda m: m.add(cc.Potts(), cc.Regions([0, 0, 1])), "ids has shape"),
        (lambda m: m.add(cc.RobustPn(label_costs=[0, 1]), [(0, 1)]), "label_costs"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build(cc.Model(np.ones((2, 3))))


def test_learning():
    maps = [np.array([[0, 1], [255, 1]]), {0, 2}, [0, -1]]
    sets = cc.label_sets_of(maps, 4, ignore=255)
    assert sets.tolist() == [[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0]]
    expected = np.zeros((4, 4))
    expected[1, 2] = expected[2, 1] = -50 * np.log(1e-6)
    assert cc.learn_cooccurrence(sets, n_variables=100, strength=0.5).pairs == pytest.approx(expected)
    with pytest.raises(ValueError, match="255"):
        cc.label_sets_of(maps, 4)


def test_msrc(problems):
    sets = np.loadtxt(
        problems.DATA / "msrc/train_label_sets.csv", delimiter=",", skiprows=1, usecols=range(1, 22)
    )
    assert cc.learn_cooccurrence(sets, strength=1).pairs == pytest.approx(problems.msrc_pair_costs())
    assert np.mean([p.energy(cc.solve(p.model(), "expansion").labels) for _, p in problems.msrc()]) <= 925.1
