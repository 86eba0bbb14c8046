import itertools

import numpy as np
import pytest

from cliquecut.compat import gco

LINEAR = np.abs(np.subtract.outer(range(4), range(4)))
ONE_WAY = LINEAR + 2 * np.triu(LINEAR)  # it obeys the triangle inequality, so its moves are exact


@pytest.fixture
def peer():
    return pytest.importorskip("gco")


def build(module, n_sites, smooth, *, is_float=False, table=LINEAR):
    """The same graph in either module, with costs that seldom tie and that the peer does not round."""
    rng = np.random.default_rng(n_sites)
    unit = 2.0**-3 if is_float else 1
    top = 4_000 if is_float else 1_000_000
    unary = unit * rng.integers(top // 8, size=(n_sites, 4))
    edges = np.sort(rng.integers(n_sites, size=(2 * n_sites, 2)))
    edges = edges[edges[:, 0] < edges[:, 1]]
    weights = unit * rng.integers(top // 80, size=len(edges))
    graph = module.GCO()
    graph.create_general_graph(n_sites, 4, is_float)
    if smooth == "entries":
        for site, label in np.ndindex(unary.shape):
            graph.set_site_data_cost(site, label, unary[site, label].item())
        for edge, weight in zip(edges.tolist(), weights.tolist(), strict=True):
            graph.set_neighbor_pair(*edge, weight)
        for first, second in np.ndindex(4, 4):
            graph.set_pair_smooth_cost(first, second, int(table[first, second]))
    else:
        graph.set_data_cost(unary)
        graph.set_all_neighbors(*edges.T.copy(), weights)
    if smooth == "table":
        graph.set_smooth_cost(LINEAR)
    if smooth == "function":
        graph.set_smooth_cost_function(lambda s1, s2, l1, l2: int(table[l1, l2]) * (1 + (s1 + s2) % 2))
    for site in range(n_sites):
        graph.init_label_at_site(site, site % 4)
    return graph


def state(graph):
    energies = graph.compute_energy(), graph.compute_data_energy(), graph.compute_smooth_energy()
    labels = graph.get_labels()
    return energies, np.asarray(energies[0]).dtype, labels.tolist(), labels.dtype, graph.get_label_at_site(3)


@pytest.mark.parametrize(
    ("n_sites", "smooth", "is_float"),
    [
        (30, "table", False),
        (30, "table", True),
        (30, "potts", False),
        (30, "entries", False),
        (30, "function", False),
        (8400, "table", False),
    ],
)
def test_each_step_is_that_of_gco_wrapper(peer, n_sites, smooth, is_float):
    ours, theirs = (build(module, n_sites, smooth, is_float=is_float) for module in (gco, peer))
    for method, *arguments in (
        ("expansion", 0),
        ("alpha_beta_swap", 3, 1),
        ("alpha_beta_swap", 2, 2),
        ("expansion_on_alpha", 2),
        ("expansion_on_alpha", 2),
        ("swap", 1),
        ("expansion", 1),
        ("expansion", 50),
    ):
        assert getattr(ours, method)(*arguments) == getattr(theirs, method)(*arguments), method
        assert state(ours) == state(theirs), method
    assert ours.swap() == ours.expansion() == theirs.compute_energy()
    ours.destroy_graph()
    theirs.destroy_graph()


@pytest.mark.parametrize("smooth", ["entries", "function"])
def test_costs_that_are_not_symmetric_are_read_as_gco_wrapper_reads_them(peer, smooth):
    ours, theirs = (build(module, 30, smooth, table=ONE_WAY) for module in (gco, peer))
    assert state(ours) == state(theirs)
    for graph in (ours, theirs):
        graph.expansion_on_alpha(2)
    assert ours.compute_energy() <= theirs.compute_energy()


def test_a_function_is_swapped_as_its_table_is():
    by_table, by_function = (build(gco, 20, "entries", table=ONE_WAY) for _ in range(2))
    by_function.set_smooth_cost_function(lambda s1, s2, l1, l2: ONE_WAY[l1, l2])
    for niters in (1, -1):
        assert by_function.swap(niters) == by_table.swap(niters)
        assert state(by_function) == state(by_table)


def test_one_move_without_edges_is_one_move():
    graph = gco.GCO()
    graph.create_general_graph(3, 3)
    graph.set_data_cost([[np.inf, 1, 0], [1, 2, 0], [np.inf, np.inf, 0]])
    assert graph.expansion_on_alpha(1)
    assert graph.get_labels().tolist() == [1, 0, 0]
    assert graph.expansion() == 0


def test_costs_are_copied_and_can_be_edited_between_runs():
    unary = np.array([[0.0, 5], [3, 0]])
    graph = gco.GCO()
    graph.create_general_graph(2, 2)
    graph.set_data_cost(unary)
    unary[:] = 0
    assert (graph.expansion(), graph.get_labels().tolist()) == (0, [0, 1])
    graph.set_neighbor_pair(0, 1, 9)
    graph.set_site_data_cost(0, 1, 2.5)
    assert (graph.expansion(), graph.get_labels().tolist()) == (2.5, [1, 1])
    assert not unary.any()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (("expansion_on_alpha", 4), "IndexOutOfBoundError"),
        (("alpha_beta_swap", 0, -1), "IndexOutOfBoundError"),
        (("get_label_at_site", 9), "IndexOutOfBoundError"),
        (("init_label_at_site", 0, 4), "IndexOutOfBoundError"),
        (("set_site_data_cost", 9, 0, 1), "IndexOutOfBoundError"),
        (("set_neighbor_pair", 3, 0, 1), "IndexOutOfBoundError"),
        (("set_all_neighbors", *np.array([[0], [9], [1]])), "IndexOutOfBoundError"),
        (("set_data_cost", LINEAR), "ShapeMismatchError"),
        (("set_smooth_cost", LINEAR[:2, :2]), "ShapeMismatchError"),
        (("set_smooth_cost", ONE_WAY), "DataTypeNotSupportedError"),
    ],
)
def test_the_same_kinds_of_error(peer, call, error):
    for module in (gco, peer):
        with pytest.raises(getattr(module, error)):
            getattr(build(module, 9, "table"), call[0])(*call[1:])


def test_a_graph_must_exist():
    destroyed = build(gco, 9, "table")
    destroyed.destroy_graph()
    for graph, method in itertools.product((gco.GCO(), destroyed), ("get_labels", "expansion", "swap")):
        with pytest.raises(AttributeError, match="create_general_graph"):
            getattr(graph, method)()
