"""The default method under cliques and a label-set cost together."""

import itertools

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import cliquecut as cc
from cliquecut.problem._problem import prepare

COSTS = {
    "slight": cc.LabelCosts(0.001),
    "dear": cc.LabelCosts(8.0),
    "rewarding": cc.LabelCosts(-1.0),
    "pairs": cc.Cooccurrence(np.full((4, 4), 2.0)),
    "function": cc.LabelSetFunction(lambda used: 0.5 * len(used) ** 2),
}


def layers(mask=None):
    """Going down, the label stays or rises by one. Expansions end far above the layered cut."""
    means = np.array([0.1, 0.8, 0.3, 0.8])
    step = np.arange(4) - np.arange(4)[:, None]
    truth = np.digitize(np.arange(24)[:, None] + 2 * np.sin(np.arange(20) / 4), [6, 12, 18])
    noisy = means[truth] + np.random.default_rng(0).normal(0, 0.3, truth.shape)
    model = cc.Model((noisy[..., None] - means) ** 2, mask=mask)
    model.add(cc.Table(np.where((step == 0) | (step == 1), 0, np.inf)), cc.Stencil([(0, 0), (1, 0)]))
    return model.add(cc.TruncatedLinear(), cc.Stencil([(0, 0), (0, 1)]), 0.2)


@pytest.mark.parametrize("name", COSTS)
@pytest.mark.parametrize("mask", [None, np.random.default_rng(0).random((24, 20)) < 0.9])
def test_it_never_ends_above_the_labels_found_without_the_cost(name, mask):
    without = cc.solve(layers(mask))
    model = layers(mask).add(COSTS[name])
    result = cc.solve(model)
    assert result.method.startswith(without.method)
    assert result.energy == pytest.approx(model.energy(result.labels))
    assert result.energy <= model.energy(without.labels) + 1e-9


def two_scenes():
    """Labels 0 to 2 fit a little worse than 3 to 5, but go together more cheaply. The scenes never mix."""
    stripes = np.broadcast_to(np.arange(18) // 6, (12, 18))
    unary = np.where(stripes[..., None] == np.arange(6) % 3, [0.1, 0.1, 0.1, 0, 0, 0], 2.0)
    pairs = np.full((6, 6), np.inf)
    pairs[:3, :3] = 1
    pairs[3:, 3:] = 20
    return cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.5).add(cc.Cooccurrence(pairs)), stripes


def test_it_changes_to_a_scene_that_no_single_move_reaches():
    model, stripes = two_scenes()
    assert (cc.solve(model, "expansion").labels == stripes + 3).all()
    for init in (None, stripes + 3):
        result = cc.solve(model, init=init)
        assert (result.labels == stripes).all() and "label set" in result.method


def test_a_callback_sees_true_energies_and_can_stop_the_other_terms():
    unary = gaussian_filter(np.random.default_rng(0).normal(0, 3, (20, 20, 6)), (1, 1, 0))
    model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.5).add(cc.LabelCosts(3.0))
    seen = []

    def watch(result):
        assert result.energy == pytest.approx(model.energy(result.labels))
        seen.append(result.energy)
        return len(seen) == 4

    result = cc.solve(model, callback=watch)
    assert result.status == "stopped" and result.energy <= seen[3] < model.energy(unary.argmin(axis=-1))


def test_the_search_of_many_label_sets_is_short():
    rng = np.random.default_rng(0)
    pairs = np.triu(0.3 * rng.random((60, 60)), 1)
    model = cc.Model(2 * rng.random((3, 4, 60))).add(cc.Potts(), cc.Neighbors(4), 0.3)
    steps = itertools.count()
    result = cc.solve(model.add(cc.Cooccurrence(pairs + pairs.T)), callback=lambda _: next(steps) > 3000)
    assert result.status != "stopped" and -np.inf < result.lower_bound <= result.energy


def test_rises_are_differences_of_the_cost():
    model = cc.Model(np.zeros((2, 4))).add(cc.SubsetCost([1, 2], 3.0))
    for cost in COSTS.values():
        model.add(cost)
    term = prepare(model).label_set_cost
    for used in map(np.array, itertools.product([False, True], repeat=4)):
        expected = [term.value(used | joining) - term.value(used) for joining in np.eye(4, dtype=bool)]
        assert term.rises(used) == pytest.approx(expected)


def test_rare_levels_are_merged_under_a_higher_order_prior():
    noisy = np.arange(16) + np.random.default_rng(0).normal(12, 2, (16, 16))
    noisy[8, 8] = 38
    model = cc.Model((noisy[..., None] - np.arange(40)) ** 2)
    squared = cc.Table(0.01 * np.fromfunction(lambda a, b, c: (a - 2 * b + c) ** 2, (40, 40, 40)))
    model.add(squared, cc.Stencil([(0, 0), (0, 1), (0, 2)]))
    without = cc.solve(model)
    result = cc.solve(model.add(cc.LabelCosts(1.5)))
    assert "merging" in result.method
    assert result.energy == pytest.approx(model.energy(result.labels))
    assert result.energy < model.energy(without.labels)


def test_a_budget_of_levels_keeps_those_that_cost_most_to_lose():
    # Level 30 is the rarest, but it is far from all others. Levels 10 and 11 are common, and nearly the same.
    truth = np.repeat([[2] * 8 + [10] * 8 + [11] * 8 + [20] * 8 + [30] * 3], 12, axis=0)
    model = cc.Model(np.abs(truth[..., None] - np.arange(32.0)))
    model.add(cc.Curvature(2), cc.Stencil([(0, 0), (0, 1), (0, 2)]), 0.1).add(cc.MaxLabels(4))
    result = cc.solve(model)
    assert "merging" in result.method
    assert set(np.unique(result.labels)) in ({2, 10, 20, 30}, {2, 11, 20, 30})


def test_a_mild_cost_on_a_large_grid_drops_a_rare_label_without_full_moves(monkeypatch):
    unary = gaussian_filter(np.random.default_rng(0).normal(0, 9, (192, 192, 8)), (3, 3, 0))
    unary[..., 7] = 50
    unary[90, 90, 7] = unary[90, 90].min() - 3
    model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.5)
    without = cc.solve(model)
    with monkeypatch.context() as patch:
        patch.setattr("cliquecut.moves._drops.expand", lambda *_: pytest.fail("a drop was not local"))
        result = cc.solve(model.add(cc.LabelCosts([0] * 7 + [6])))
    assert result.method == f"{without.method}+drops"
    assert 7 in without.labels and 7 not in result.labels
    assert result.energy < model.energy(without.labels)
    assert result.energy <= cc.solve(model, "expansion", init=result.labels).energy + 1e-4 * abs(
        result.energy
    )


@pytest.mark.parametrize(("cap", "has_second_opinion"), [(9, False), (np.inf, True)])
def test_a_second_opinion_is_left_out_only_where_a_bound_vouches_for_expansions(cap, has_second_opinion):
    # Without a cap, jumps solve the other terms, which says nothing of how well expansions do.
    rng = np.random.default_rng(0)
    noisy = 8 + gaussian_filter(rng.normal(0, 60, (136, 136)), 6) + rng.normal(0, 1, (136, 136))
    model = cc.Model((noisy[..., None] - np.arange(16)) ** 2)
    squared = np.minimum(np.subtract.outer(range(16), range(16)) ** 2, cap)
    model.add(cc.Table(squared), cc.Neighbors(4), 0.5).add(cc.LabelCosts(200.0))
    result = cc.solve(model)
    assert ("fusion" in result.method) == has_second_opinion
    assert result.energy <= 1.001 * cc.solve(model, cc.Fusion(proposals="jump"), init=result.labels).energy
