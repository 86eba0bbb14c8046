"""The same random programs, run on PyMaxflow and on its stand-in."""

import itertools

import numpy as np
import pytest

import cliquecut as cc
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


@pytest.mark.parametrize(("number", "kind"), KINDS)
@pytest.mark.parametrize("peer_reuses", [False, True])
def test_reuse_after_edits(peer, number, kind, peer_reuses):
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
            found = outcome(graphs[0], reuse_trees=True)
            wanted = outcome(graphs[1], reuse_trees=peer_reuses)
            assert (found[0].expected, *found[1:]) == wanted, (seed, step)


def cuts_of_a_tied_graph(module, number, unit, n, seed):
    """Cut a sparse graph of small multiples of `unit`, then edit it and cut again.

    Yield each flow, its segments, and what they sever in whole units. Some capacities are 0, and some nodes
    have no edge. A small graph gets its edges one at a time, which has a path of its own.
    """
    rng, graph = np.random.default_rng(seed), module.Graph[number]()
    nodes = graph.add_nodes(n)
    tails = rng.integers(n, size=n)
    heads = (tails + rng.integers(1, n, n)) % n
    forward, backward = rng.integers(4, size=(2, n))
    edges = tails, heads, forward * unit, backward * unit
    if n < 100:
        for edge in zip(*edges, strict=True):
            graph.add_edge(*edge)
    else:
        graph.add_edges(*edges)
    terminals = np.zeros((2, n), int)
    for step in range(4):
        added = rng.integers(-2, 4, (2, n)) * (rng.random(n) < 0.5)
        terminals += added
        for node in np.flatnonzero(added.any(axis=0)):
            graph.add_tedge(node, *added[:, node] * unit)
        if step > 1:
            graph.mark_grid_nodes(nodes)
        flow = graph.maxflow(reuse_trees=step > 1)
        sides = graph.get_grid_segments(nodes)
        severed = forward @ (sides[tails] < sides[heads]) + backward @ (sides[tails] > sides[heads])
        yield flow, sides.tolist(), severed + np.where(sides, *terminals).sum()


TIED_GRAPHS = list(enumerate([2, 6, 30] * 20 + [400, 5000]))


@pytest.mark.parametrize(("number", "unit"), [(int, 1), (int, 10**9 + 7), (float, 0.25), (float, 1e9 + 7)])
def test_ties_fall_as_the_peers_if_sums_are_exact(peer, number, unit):
    for seed, n in TIED_GRAPHS:
        ours, theirs = (list(cuts_of_a_tied_graph(each, number, unit, n, seed)) for each in (maxflow, peer))
        assert ours == theirs, seed


def test_capacities_that_round_give_one_of_the_tied_cuts(peer):
    for seed, n in TIED_GRAPHS:
        ours = cuts_of_a_tied_graph(maxflow, float, 0.1, n, seed)
        exact = cuts_of_a_tied_graph(peer, int, 1, n, seed)
        for (flow, _, severed), (least, _, _) in zip(ours, exact, strict=True):
            assert severed == least, seed
            assert flow == pytest.approx(least / 10, rel=1e-12, abs=1e-12)


def test_the_ports_to_a_model_have_the_flow_as_their_energy():
    source, sink, w = np.random.default_rng(0).random((3, 6, 7))
    down, right = cc.Stencil([(0, 0), (1, 0)]), cc.Stencil([(0, 0), (0, 1)])
    arc, back = cc.Table([[0, 1], [0, 0]]), cc.Table([[0, 0], [1, 0]])
    directed = [(arc, down, w[:-1]), (back, down, w[1:]), (arc, right, w[:, :-1]), (back, right, w[:, 1:])]
    undirected = [(cc.Potts(), down, w[:-1]), (cc.Potts(), right, w[:, :-1])]
    for symmetric, terms in ((False, directed), (True, undirected)):
        graph = maxflow.Graph[float]()
        nodes = graph.add_grid_nodes(w.shape)
        graph.add_grid_edges(nodes, w, symmetric=symmetric)
        graph.add_grid_tedges(nodes, 4 * source, 4 * sink)
        model = cc.Model(4 * np.stack([sink, source], axis=-1))
        for term in terms:
            model.add(*term)
        assert cc.solve(model).energy == pytest.approx(graph.maxflow())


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


def chain(module, number, capacities, terminals):
    """Nodes in a row, with the same capacity both ways, and rows (node, from the source, to the sink)."""
    graph = module.Graph[number]()
    graph.add_nodes(len(capacities) + 1)
    for i, capacity in enumerate(capacities):
        graph.add_edge(i, i + 1, capacity, capacity)
    for row in terminals:
        graph.add_tedge(*row)
    return graph


@pytest.mark.parametrize(
    ("number", "sizes", "terminals", "error"),
    [
        (float, [np.nan], [], ValueError),
        (float, [1], [(0, np.nan, 0)], ValueError),
        (int, [2**62], [(0, 2**62, 0), (1, 0, 2**62)], OverflowError),
        (int, [1], [(0, 2**62, 0)] * 2, OverflowError),
        (int, [1], [(0, 2**62, 2**62), (1, 2**62, 2**62)], OverflowError),
    ],
)
def test_what_would_be_wrong_is_refused(number, sizes, terminals, error):
    with pytest.raises(error):
        chain(maxflow, number, sizes, terminals).maxflow()


@pytest.mark.parametrize(
    ("number", "sizes", "terminals"),
    [
        (float, [20, -3, 20], [(0, 100, 0), (3, 0, 100)]),
        (int, [20, -3, 20], [(0, 100, 0), (3, 0, 100)]),
        (float, [-1], [(1, 0, 10)]),
        (int, [-1], [(1, 0, 10)]),
        (float, [1, 1], [(0, np.inf, np.inf), (1, 5, 0), (2, 0, 5)]),
        (float, [1, 1], [(0, np.inf, 0), (0, 0, np.inf), (1, 0, 0.5)]),
        (float, [1], [(0, -np.inf, 0), (1, 5, 0)]),
        (float, [1, 1e-200, 1e-300, 1], [(0, 1e9, 0), (4, 0, 1e9)]),
        (int, [2**55 + 1], [(0, 2**63 - 1, 0), (1, 0, 2**63 - 1)]),
    ],
)
def test_odd_capacities_as_the_peer_treats_them(peer, number, sizes, terminals):
    ours, theirs = (chain(each, number, sizes, terminals) for each in (maxflow, peer))
    assert ours.maxflow() == theirs.maxflow()
    assert outcome(ours)[1:] == outcome(theirs)[1:]


@pytest.mark.parametrize("number", [int, float])
def test_a_negative_edge_draws_the_cut_to_itself(peer, number):
    """Two rows: severing 5 and 5 is cheaper than 12 and 0, but dearer than 12 and -3."""
    for module in (maxflow, peer):
        graph = module.Graph[number]()
        nodes = graph.add_grid_nodes((2, 3))
        graph.add_grid_edges(nodes, np.array([[5, 12, 0], [5, -3, 0]]), np.array([[0, 0, 1]]), symmetric=True)
        graph.add_grid_edges(nodes, 99, np.array([[0], [0], [1]]), symmetric=True)
        graph.add_grid_tedges(nodes, np.array([99, 0, 0]), np.array([0, 0, 99]))
        assert graph.maxflow() == 9
        assert graph.get_grid_segments(nodes).tolist() == [[False, False, True]] * 2


@pytest.mark.parametrize(("number", "seed"), [(int, 10**18), (float, 1e18), (float, 1e300), (float, np.inf)])
def test_seeds_that_are_taken_back_leave_no_trace(number, seed):
    for trial in range(20):
        graph, untouched = (build(maxflow, number, "real", trial) for _ in range(2))
        nodes = np.random.default_rng(trial).integers(graph.get_node_count(), size=2)
        for sign in (1, -1):
            graph.add_tedge(nodes[0], sign * seed, 0)
            graph.maxflow(reuse_trees=True)
            graph.add_grid_tedges(nodes[1:], 0, sign * seed)
            flow = graph.maxflow(reuse_trees=True)
        assert flow == pytest.approx(untouched.maxflow(), rel=1e-14)
        assert outcome(graph)[1:] == outcome(untouched)[1:]


@pytest.mark.parametrize("step", ["plant", "grow"])
def test_an_interrupted_graph_is_still_usable(monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    graph, untouched = (build(maxflow, float, "halves", 0, 20) for _ in range(2))
    for node in range(2):  # a first cut, and then an update
        for each in (graph, untouched):
            each.add_tedge(node, 0, 50)
        with monkeypatch.context() as patch:
            patch.setattr(f"cliquecut.flow._cut.{step}", interrupt)
            with pytest.raises(KeyboardInterrupt):
                graph.maxflow()
        assert graph.maxflow() == untouched.maxflow()
        assert outcome(graph)[1:] == outcome(untouched)[1:]


@pytest.mark.parametrize(
    ("number", "sizes"),
    [
        (int, [0, 1, 2, 3, 2**40 + 1]),
        (float, [0, 0.1, 0.2, 0.3, 1 / 3, 7]),
        (float, [0, 1e-300, 3e-300, 0.7, 1e9, np.inf]),
    ],
)
def test_edges_added_alone_are_cut_as_arrays_of_them_are(number, sizes):
    for seed in range(200):
        rng = np.random.default_rng(seed)
        ends = rng.integers(9, size=(2, 14))
        capacity, terminal = rng.choice(sizes, (2, 2, 14))
        terminal[0, np.isinf(terminal[0])] = 1
        alone, together = (maxflow.Graph[number]() for _ in range(2))
        together.add_nodes(9)
        together.add_edges(*ends, *capacity)
        together.add_grid_tedges(ends[0], *terminal)
        alone.add_nodes(9)
        for e in range(14):
            alone.add_edge(*ends[:, e], *capacity[:, e])
            alone.add_tedge(ends[0, e], *terminal[:, e])
        assert alone.maxflow() == pytest.approx(together.maxflow(), rel=1e-14, abs=0), seed
        if 1e-300 not in sizes:  # beside 0.7, it breaks ties that float64 cannot see
            assert outcome(alone)[1:] == outcome(together)[1:], seed


def test_the_residual_of_a_small_graph():
    graph = chain(maxflow, float, [4.5, 2], [(0, 5, 0), (2, 0, 3)])
    assert graph.maxflow() == 2
    assert weights(graph) == {("s", 0): 3, (0, 1): 2.5, (1, 0): 6.5, (2, 1): 4, (2, "t"): 1}


def test_the_residual_graph_has_no_path_left():
    networkx = pytest.importorskip("networkx")
    for seed in range(30):
        graph = build(maxflow, int, "whole", seed)
        graph.maxflow()
        residual = graph.get_nx_graph()
        assert all(weight > 0 for *_, weight in residual.edges(data="weight"))
        sink_side = {node for node, segment in residual.nodes(data="segment") if segment}
        assert networkx.ancestors(residual, "t") == sink_side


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


def test_the_version_is_that_of_the_interface():
    assert maxflow.__version__ == maxflow.version.__version__ == "1.3.2"
    assert maxflow.__version_core__ == (3, 0, 4)


def test_the_module_has_the_peers_public_attributes(peer):
    public = {name for name in dir(peer) if not name.startswith("_") or name.startswith("__version")}
    assert public <= set(dir(maxflow))
    assert public & set(peer.__all__) <= set(maxflow.__all__)
