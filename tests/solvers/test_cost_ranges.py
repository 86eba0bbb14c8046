"""Costs of very different sizes: the true minimum of binary models, and no false proof for any."""

import itertools
import math
from fractions import Fraction

import networkx
import numpy as np
import pytest

import cliquecut as cc


def grid_edges(side):
    ids = np.arange(side * side).reshape(side, side)
    return np.r_[np.c_[ids[:-1].ravel(), ids[1:].ravel()], np.c_[ids[:, :-1].ravel(), ids[:, 1:].ravel()]]


def minimum_in_fractions(unary, edges, weights):
    """The labels of a minimum cut, by NetworkX in exact arithmetic."""
    graph = networkx.DiGraph()
    for node, (zero, one) in enumerate(unary.tolist()):
        graph.add_edge("s", node, **({"capacity": Fraction(one)} if one < math.inf else {}))
        graph.add_edge(node, "t", **({"capacity": Fraction(zero)} if zero < math.inf else {}))
    for (u, v), weight in zip(edges.tolist(), weights.tolist(), strict=True):
        graph.add_edge(u, v, capacity=Fraction(weight))
        graph.add_edge(v, u, capacity=Fraction(weight))
    _, (_, sink_side) = networkx.minimum_cut(graph, "s", "t")
    return np.array([node in sink_side for node in range(len(unary))], int)


def tiles(rng, side, n_labels=2, heavy=9e4, light=1e-5):
    """Heavy edges tie 3×3 tiles together, most tiles are seeded, and light costs decide the others."""
    edges, ids = grid_edges(side), np.arange(side * side)
    tile = ids // side // 3 * side + ids % side // 3
    weights = np.where(tile[edges[:, 0]] == tile[edges[:, 1]], heavy, light * rng.random(len(edges)))
    unary = light * rng.random((side * side, n_labels))
    is_seeded = (rng.random(side * side) < 0.7)[tile]
    seed = rng.integers(n_labels, size=side * side)[tile]
    unary[is_seeded[:, None] & (seed[:, None] != np.arange(n_labels))] = heavy
    return unary, edges, weights


def gaussian_boundaries(rng, side):
    image = np.zeros((side, side))
    image[2:-2, 2:-2] = 100
    image[4:-4, 4:-4] = 145
    image, edges = image.ravel() + rng.normal(0, 0.5, side * side), grid_edges(side)
    unary = np.zeros((side * side, 2))
    unary[0, 1], unary[side * side // 2 + side // 2, 0] = rng.choice([1e9, np.inf], 2)
    return unary, edges, np.exp(-(np.subtract(*image[edges.T]) ** 2) / 50)


def conflicting_tiles(rng, side):
    unary, edges, weights = tiles(rng, side)
    unary[0], unary[1] = (0, 1e6), (1e6, 0)
    return unary, edges, weights


def broken_ties(rng, side):
    edges = grid_edges(side)
    unary = rng.integers(3, size=(side * side, 2)) + 1e-11 * rng.random((side * side, 2))
    return unary, edges, np.ones(len(edges))


def every_size(rng, side):
    edges = grid_edges(side)
    unary = 10 ** rng.uniform(-30, 12, (side * side, 2)) * (rng.random((side * side, 1)) < 0.2)
    return unary * np.eye(2)[rng.integers(2, size=len(unary))], edges, 10 ** rng.uniform(-30, 12, len(edges))


KINDS = [tiles, gaussian_boundaries, conflicting_tiles, broken_ties, every_size]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("side", [12, 33])
def test_a_binary_submodular_model_gets_its_true_minimum(kind, side):
    unary, edges, weights = kind(np.random.default_rng(side), side)
    listed = cc.Model(unary).add(cc.Potts(), edges, weights)
    on_grid = cc.Model(unary.reshape(side, side, 2))
    down, across = np.split(weights, 2)
    on_grid.add(cc.Potts(), cc.Stencil([(0, 0), (1, 0)]), down.reshape(side - 1, side))
    on_grid.add(cc.Potts(), cc.Stencil([(0, 0), (0, 1)]), across.reshape(side, side - 1))
    least = listed.energy(minimum_in_fractions(unary, edges, weights))
    results = [
        cc.solve(*each) for each in itertools.product((listed, on_grid), ("auto", "expansion", "sospd"))
    ]
    for result in (*results, cc.Incremental(on_grid).solve()):
        assert result.status == "optimal"
        assert result.lower_bound <= least
        assert result.energy == pytest.approx(least, rel=1e-15, abs=0)


@pytest.mark.parametrize("kind", [tiles, gaussian_boundaries])
def test_a_seed_that_is_taken_back_leaves_no_trace(kind):
    unary, edges, weights = kind(np.random.default_rng(1), 36)
    live = cc.Incremental(cc.Model(unary).add(cc.Potts(), edges, weights))
    before = live.solve()
    for size in (1e18, 1e6):
        live.set_unary(75, np.where(np.arange(2) == before.labels[75], size, 0))
        live.solve()
        live.set_unary(75, unary[75])
        assert live.solve().energy == pytest.approx(before.energy, rel=1e-15, abs=0)


def test_a_node_of_high_degree_does_not_cost_the_proof():
    n = 150_000
    unary = np.random.default_rng(0).random((n, 2))
    least = min(unary[0, hub] + (unary[1:] + 0.2 * (np.arange(2) != hub)).min(axis=1).sum() for hub in (0, 1))
    result = cc.solve(cc.Model(unary).add(cc.Potts(), np.c_[np.zeros(n - 1, int), 1:n], 0.2), "expansion")
    assert (result.status, result.energy) == ("optimal", pytest.approx(least, rel=1e-13))


@pytest.mark.parametrize("method", ["auto", "expansion", "swap", "fusion", "sospd"])
@pytest.mark.parametrize("side", [12, 36])
def test_heavy_edges_do_not_hide_light_costs_from_moves(method, side):
    def solved(**sizes):
        unary, edges, weights = tiles(np.random.default_rng(0), side, 4, **sizes)
        return cc.solve(cc.Model(unary).add(cc.Potts(), edges, weights), method)

    assert solved(heavy=9e4, light=1e-9).energy <= 1.01e-9 * solved(heavy=50, light=1).energy


def test_solve_many_sees_light_costs_too():
    unary, edges, weights = tiles(np.random.default_rng(0), 12, 4, light=1e-9)
    model = cc.Model(unary).add(cc.Potts(), edges, weights)
    assert cc.solve_many([model], "expansion")[0].energy == cc.solve(model, "expansion").energy


@pytest.mark.parametrize("method", ["auto", "exact", "trws", "lp", "sospd"])
@pytest.mark.parametrize("potential", ["triples", "linear", "repulsive"])
def test_optimal_holds_where_the_typical_cost_misleads(method, potential):
    """Seeds and heavy edges leave six pairs of variables to choose by light costs alone."""
    rng, n, n_labels = np.random.default_rng(2), 60, 3 if potential == "linear" else 2
    unary = 1e-7 * rng.random((n, n_labels))
    unary[12:, 1:] = 9e4
    model = cc.Model(unary).add(
        cc.Potts() if n_labels == 2 else cc.TruncatedLinear(), np.c_[:n:2, 1:n:2], 9e4
    )
    light = np.array(list(itertools.combinations(range(0, 12, 2), 3 if potential == "triples" else 2)))
    heavy = 12 + light
    weights = np.r_[
        rng.random(len(light)) * (-5e-8 if potential == "repulsive" else 1e-8), [9e4] * 2 * len(heavy)
    ]
    model.add(cc.Potts() if n_labels == 2 else cc.TruncatedLinear(), np.r_[light, heavy, heavy + 1], weights)
    choices = itertools.product(range(n_labels), repeat=6)
    least = min(model.energy(np.r_[np.repeat(x, 2), np.zeros(n - 12, int)]) for x in choices)
    result = cc.solve(model, method)
    assert result.lower_bound <= least
    if result.status == "optimal" or method in ("auto", "exact"):
        assert (result.status, result.energy) == ("optimal", pytest.approx(least, rel=1e-7, abs=0))


@pytest.mark.parametrize("seed", [*range(30), 58, 87, 146])
def test_directed_tables_masks_and_walls_of_any_size(seed):
    rng, n = np.random.default_rng(seed), 9

    def sizes(*shape):
        costs = 10.0 ** rng.choice([-25, -12, -5, 0, 7, 15], shape) * rng.integers(1, 3, shape)
        return np.where(rng.random(shape) < 0.05, np.inf, costs)

    unary = np.minimum(sizes(n, 2), [np.inf, 1e20])
    edges = rng.permutation(list(itertools.combinations(range(n), 2)))[:14]
    tables = np.where(np.eye(2, dtype=bool), 0, sizes(len(edges), 2, 2))
    model = cc.Model(unary, mask=np.arange(n) != seed % 12)
    model.add(cc.Tables(tables), edges)
    least = min(model.energy(x) for x in itertools.product((0, 1), repeat=n))
    result = cc.solve(model, "expansion", init=rng.integers(2, size=n))
    assert result.lower_bound <= least
    assert result.status == ("optimal" if least < np.inf else "infeasible")
    assert result.energy == pytest.approx(least, rel=1e-15, abs=0)
