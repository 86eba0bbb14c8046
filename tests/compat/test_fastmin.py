import itertools

import numpy as np
import pytest

from cliquecut.compat.maxflow import fastmin

LINEAR = np.abs(np.subtract.outer(range(4), range(4)))
ONE_WAY = LINEAR + 2 * np.triu(LINEAR) + 1  # not symmetric, and not zero where labels agree


@pytest.fixture
def peer():
    return pytest.importorskip("maxflow.fastmin")


def energy(unary, table, labels):
    total = np.take_along_axis(unary, labels[..., None], -1).sum()
    return total + table[labels[1:], labels[:-1]].sum() + table[labels[:, 1:], labels[:, :-1]].sum()


@pytest.mark.parametrize("shape", [(9,), (4, 5), (3, 1, 4)])
def test_the_energy_reads_the_table_as_the_peer_does(peer, shape):
    rng = np.random.default_rng(0)
    given = rng.integers(9, size=(*shape, 4)), rng.integers(99, size=(4, 4)), rng.integers(4, size=shape)
    assert fastmin.energy_of_grid_labeling(*given) == peer.energy_of_grid_labeling(*given)


@pytest.mark.parametrize("name", ["aexpansion_grid", "abswap_grid"])
@pytest.mark.parametrize("shape", [(20, 20), (92, 92)])
def test_max_cycles_counts_the_same_sweeps(peer, name, shape):
    unary = np.random.default_rng(0).random((*shape, 4))
    table = 0.3 * np.minimum(LINEAR, 1)
    found = [getattr(fastmin, name)(unary, table, cycles).tolist() for cycles in range(3)]
    assert found == [getattr(peer, name)(unary, table, cycles).tolist() for cycles in range(3)]
    assert found[1] != found[2]


@pytest.mark.parametrize("number", [np.int64, np.float64])
@pytest.mark.parametrize("shape", [(9,), (6, 7), (3, 4, 2)])
def test_steps_are_the_peers_ties_included(peer, number, shape):
    rng = np.random.default_rng(0)
    unary = rng.integers(-3, 9, (*shape, 4)).astype(number)
    ours = np.asfortranarray(rng.integers(4, size=shape), np.int8)
    theirs = ours.copy()
    for move in ((0, 1), (3, 1), (2,), (0,), (2, 3), (1,), (0, 2)):
        name = "aexpansion_grid_step" if len(move) == 1 else "abswap_grid_step"
        free = np.flatnonzero(ours != move[0])
        nodes = free if len(move) == 1 else np.arange(np.isin(ours, move).sum())
        cost, graph = getattr(fastmin, name)(*move, unary, LINEAR.astype(number), ours)
        peer_cost, peer_graph = getattr(peer, name)(*move, unary, LINEAR.astype(number), theirs)
        assert ours.tolist() == theirs.tolist()
        assert (cost, type(cost), graph.maxflow()) == (peer_cost, type(peer_cost), peer_cost)
        assert type(graph).__name__ == type(peer_graph).__name__
        assert graph.get_grid_segments(nodes).tolist() == peer_graph.get_grid_segments(nodes).tolist()


@pytest.mark.parametrize("table", [ONE_WAY, np.where(LINEAR == 3, np.inf, LINEAR)])
def test_steps_against_brute_force(table):
    masks = np.array(list(itertools.product((False, True), repeat=6))).reshape(-1, 2, 3)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        unary = rng.integers(12, size=(2, 3, 4))
        start = rng.integers(3, size=(2, 3))
        labels = start.copy()
        best = min(energy(unary, table, np.where(mask, 3, start)) for mask in masks)
        assert (
            fastmin.aexpansion_grid_step(3, unary, table, labels)[0] == energy(unary, table, labels) == best
        )
        labels = start.copy()
        fastmin.abswap_grid_step(0, 1, unary, table, labels)
        best = min(energy(unary, table, np.where(start < 2, mask, start)) for mask in masks)
        assert energy(unary, table, labels) == best


def test_a_step_never_raises_the_energy():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        unary = rng.integers(5, size=(3, 3, 3))
        table = rng.integers(20, size=(3, 3))
        labels = rng.integers(3, size=(3, 3))
        for move in [(0,), (0, 1), (1, 2), (2, 2)] * 2:
            before = energy(unary, table, labels)
            step = fastmin.aexpansion_grid_step if len(move) == 1 else fastmin.abswap_grid_step
            step(*move, unary, table, labels)
            assert energy(unary, table, labels) <= before


@pytest.mark.parametrize("shape", [(5, 6), (92, 92)])
def test_whole_runs_minimise_that_same_energy(shape):
    unary = np.random.default_rng(0).integers(12, size=(*shape, 4))
    labels = fastmin.aexpansion_grid(unary, ONE_WAY)
    reached = energy(unary, ONE_WAY, labels)
    assert [fastmin.aexpansion_grid_step(a, unary, ONE_WAY, labels)[0] for a in range(4)] == [reached] * 4


def test_a_step_on_labels_that_no_pixel_has_or_that_do_not_exist():
    labels = np.zeros(3, int)
    assert fastmin.abswap_grid_step(1, 2, np.ones((3, 4)), LINEAR, labels)[0] == 0
    with pytest.raises(ValueError, match="alpha is 4"):
        fastmin.aexpansion_grid_step(4, np.ones((3, 4)), LINEAR, labels)
    assert not labels.any()
