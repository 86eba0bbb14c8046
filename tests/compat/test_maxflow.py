"""The same random programs, run on PyMaxflow and on its stand-in."""

import itertools

import numpy as np
import pytest

from cliquecut.compat import maxflow


@pytest.fixture
def peer():
    return pytest.importorskip("maxflow")


def capacities(rng, kind, size=None, top=4):
    """Few values, so that ties are common."""
    drawn = rng.integers(top, size=size)
    return {"whole": drawn, "halves": drawn / 2, "real": drawn * rng.random(size)}[kind]


def build(module, number, kind, seed, side=5):
    rng, graph = np.random.default_rng(seed), module.Graph[number]()
    shape = tuple(rng.integers(1, side, rng.integers(1, 4)).tolist()) if side < 9 else (side, side)
    graph.add_nodes(rng.integers(2) * rng.integers(2))
    nodes = graph.add_grid_nodes(shape)
    for _ in range(rng.integers(1, 3)):
        structure = (
            capacities(rng, kind, rng.choice([1, 3, 5], len(shape)), 3) if rng.random() < 0.6 else None
        )
        periodic = rng.random(len(shape)) < 0.15
        ids = np.where(rng.random(shape) < 0.2, -1, nodes) if rng.random() < 0.2 else nodes
        graph.add_grid_edges(ids, capacities(rng, kind, shape), structure, rng.integers(2), periodic)
    graph.add_grid_tedges(nodes, capacities(rng, kind, shape, 9) - 2, capacities(rng, kind, shape, 9))
    graph.add_nodes(rng.integers(2) * rng.integers(3))
    n = graph.get_node_count()
    if rng.random() < 0.5:
        graph.add_edges(*rng.integers(n, size=(2, 6)), *capacities(rng, kind, (2, 6)))
        graph.add_edge(*rng.integers(n, size=2), *capacities(rng, kind, 2))
        graph.add_tedge(rng.integers(n), *capacities(rng, kind, 2))
    return graph


def outcome(graph, **options):
    flow = graph.maxflow(**options)
    sides = graph.get_grid_segments(np.arange(graph.get_node_count()))
    return pytest.approx(flow, rel=1e-8), type(flow), sides.tolist(), sides.dtype, graph.get_edge_count()


def weights(graph):
    return {(i, j): pytest.approx(weight) for i, j, weight in graph.get_nx_graph().edges(data="weight")}


KINDS = [(int, "whole"), (int, "halves"), (float, "halves"), (float, "real")]


@pytest.mark.parametrize(("number", "kind"), KINDS)
def test_the_same_network_flow_and_segments(peer, number, kind):
    for seed in range(156):
        ours, theirs = (build(each, number, kind, seed, 5 if seed < 150 else 70) for each in (maxflow, peer))
        assert seed >= 150 or weights(ours) == {arc: w.expected for arc, w in weights(theirs).items()}
        found, wanted = outcome(ours), outcome(theirs)
        assert (found[0].expected, *found[1:]) == wanted, seed


@pytest.mark.parametrize(("number", "kind"), KINDS[:3])
@pytest.mark.parametrize("is_kept", [False, True])
def test_reuse_after_edits(peer, monkeypatch, number, kind, is_kept):
    if is_kept:  # as on large graphs, where a tie may stay on the sink's side
        monkeypatch.setattr("cliquecut.compat.maxflow._graph._FEW_NODES", 0)
    for seed in range(44):
        graphs = [build(each, number, kind, seed, 5 if seed < 40 else 70) for each in (maxflow, peer)]
        rng, n = np.random.default_rng(seed), graphs[0].get_node_count()
        for graph in graphs:
            graph.maxflow()
        for step in range(6):
            nodes, changes = rng.integers(n, size=5), capacities(rng, kind, (2, 5), 9) - 3
            for graph in graphs:
                graph.add_grid_tedges(nodes, *changes)
                if step == 3:
                    graph.add_edge(*nodes[:2], 2, 1)
                graph.mark_grid_nodes(nodes)
            found, wanted = outcome(graphs[0], reuse_trees=True), outcome(graphs[1])
            assert found[0].expected == wanted[0], (seed, step)
            assert np.greater_equal(found[2], wanted[2]).all() if is_kept else found[2] == wanted[2]


def test_infinite_and_huge_capacities_against_brute_force():
    for seed, (number, huge) in itertools.product(range(30), ((float, np.inf), (float, 1e30), (int, 2**62))):
        rng, graph = np.random.default_rng(seed), maxflow.Graph[number]()
        ends, unary = rng.integers(6, size=(2, 12)), rng.integers(9, size=(2, 6))
        sizes = np.where(rng.random((2, 12)) < 0.15, huge, rng.integers(4, size=(2, 12)))
        graph.add_grid_tedges(graph.add_nodes(6), unary[1], unary[0])
        graph.add_edges(*ends, *sizes)
        every = np.array(list(itertools.product((0, 1), repeat=6)))
        rise = every[:, ends[1]] - every[:, ends[0]]
        cuts = unary[every, np.arange(6)].sum(1) + np.select([rise > 0, rise < 0], sizes * 1.0).sum(1)
        assert graph.maxflow() == cuts.min()
        assert [graph.get_segment(i) for i in range(6)] == every[cuts == cuts.min()].min(axis=0).tolist()


def test_the_residual_graph_and_a_copy():
    graph = maxflow.Graph[int](2, 1)
    graph.add_grid_tedges(graph.add_nodes(2), [5, 0], [0, 3])
    graph.add_edge(0, 1, 4, 1)
    assert graph.maxflow() == 3
    twin = graph.copy()
    twin.add_tedge(1, 0, 7)
    assert weights(graph) == {("s", 0): 2, (0, 1): 1, (1, 0): 4}
    assert weights(twin) == {("s", 0): 2, (0, 1): 1, (1, 0): 4, (1, "t"): 7}
    assert (twin.maxflow(), graph.maxflow(), twin.get_segment(1), graph.get_segment(1)) == (4, 3, 1, 0)
    graph.reset()
    assert (graph.get_node_num(), graph.get_edge_num(), graph.maxflow()) == (0, 0, 0)


UNARY, POTTS = np.zeros((2, 3, 3)), 1 - np.eye(3)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda m, g: g.add_edge(0, 3, 1, 1), RuntimeError),
        (lambda m, g: g.add_tedge(3, 1, 1), RuntimeError),
        (lambda m, g: g.get_segment(-1), RuntimeError),
        (lambda m, g: g.get_grid_segments(np.array([3])), RuntimeError),
        (lambda m, g: g.add_tedge(0, np.inf, 1), OverflowError),
        (lambda m, g: g.add_grid_tedges(np.arange(3), [1, 2], 0), ValueError),
        (lambda m, g: g.add_edges(*np.ones((3, 2), int), np.ones(1)), ValueError),
        (lambda m, g: g.add_grid_edges(np.arange(3), 1, np.ones(2)), RuntimeError),
        (lambda m, g: g.add_grid_edges(np.arange(3), 1, np.ones((3, 3))), ValueError),
        (lambda m, g: m.aexpansion_grid(UNARY, POTTS[:2]), ValueError),
        (lambda m, g: m.aexpansion_grid(UNARY, POTTS, labels=np.full((2, 3), 3)), ValueError),
        (lambda m, g: m.abswap_grid(UNARY, POTTS, labels=np.zeros((2, 2), int)), RuntimeError),
    ],
)
def test_the_same_kinds_of_error(peer, call, error):
    for module in (maxflow, peer):
        graph = module.Graph[int]()
        graph.add_nodes(3)
        with pytest.raises(error):
            call(module, graph)


@pytest.mark.parametrize(("capacity", "error"), [(-1, ValueError), (2**60, OverflowError)])
def test_what_would_be_wrong_is_refused(capacity, error):
    graph = maxflow.Graph[int]()
    graph.add_grid_tedges(graph.add_nodes(2), [2**61, 0], [0, 2**61])
    graph.add_edge(0, 1, capacity, 0)
    with pytest.raises(error):
        graph.maxflow()


def test_structures(peer):
    for ndim, directed in itertools.product((1, 2, 3), (False, True)):
        assert np.array_equal(
            maxflow.vonNeumann_structure(ndim, directed), peer.vonNeumann_structure(ndim, directed)
        )
    assert maxflow.moore_structure().tolist() == [[1, 1, 1], [1, 0, 1], [1, 1, 1]]
    assert maxflow.moore_structure(2, True).tolist() == [[0, 0, 0], [0, 0, 1], [1, 1, 1]]


@pytest.mark.parametrize("name", ["aexpansion_grid", "abswap_grid"])
@pytest.mark.parametrize("shape", [(40,), (12, 15), (5, 6, 7)])
def test_moves_end_where_the_peer_finds_none(peer, name, shape):
    unary = np.random.default_rng(0).integers(200_000, size=(*shape, 4))  # on a tie the peer would drift
    binary = 30_001 * np.abs(np.subtract.outer(range(4), range(4)))
    ours, theirs = (getattr(each, name)(unary, binary) for each in (maxflow, peer))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    energy = maxflow.fastmin.energy_of_grid_labeling(unary, binary, ours)
    again = getattr(peer, name)(unary, binary, labels=ours.copy())
    assert energy == peer.fastmin.energy_of_grid_labeling(unary, binary, again)
    start = np.zeros(shape, np.uint16)
    assert getattr(maxflow, name)(unary, binary, labels=start) is start
    assert start.any()
