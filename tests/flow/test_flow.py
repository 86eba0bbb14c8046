"""The max-flow engines against brute force and SciPy, and the known traps of sum-of-submodular flow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import submodular_table, violation
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

import cliquecut as cc
from cliquecut._jit import kernel
from cliquecut.flow._cut import Cut
from cliquecut.flow._network import SOURCE, new_network
from cliquecut.flow._search import N_NODES, new_search
from cliquecut.flow._tables import exchange, new_tables, refresh
from cliquecut.flow._topology import new_graph, new_grid

seeds = st.integers(0, 2**31)


@kernel
def refresh_table(tables, c, size):
    refresh(tables, c, size)


@kernel
def push(tables, size, i, j):
    return exchange(tables, 0, size, i, j, 10**9)


def residual_of(table):
    """A submodular table less its greedy vertex; bit j of the index is member j."""
    g = table.ravel() - table.flat[0]
    shares = np.diff(g[(1 << np.arange(table.ndim + 1)) - 1])
    return g - (np.arange(len(g))[:, None] >> np.arange(table.ndim) & 1) @ shares


def tables_of(cliques, n):
    tables = new_tables([np.array(scope, np.uint32)[:, None] for scope, _ in cliques], n)
    for c, (scope, residual) in enumerate(cliques):
        tables.residual[tables.origin[c] : tables.origin[c + 1]] = residual
        refresh_table(tables, c, len(scope))
    return tables


def run(network, excess, tables=None):
    n = len(excess)
    network.excess[:n] = excess
    search = new_search(n)
    search.nodes[:n], search.counters[N_NODES] = np.arange(n), n
    Cut(network, search, tables, lambda: None).solve()
    assert network.capacity.min(initial=0) >= 0
    assert tables is None or tables.residual.min(initial=0) >= 0
    return network.side[:n] == SOURCE, network.excess[:n].clip(0).sum()


def solve_graph(excess, arcs, cliques=None):
    """`arcs` has rows (tail, head, capacity). Returns the source side and the supply left over."""
    arcs = np.reshape(arcs, (-1, 3)).astype(np.uint32)
    network = new_network(new_graph(arcs[:, :2].T, len(excess)), len(excess), len(arcs))
    network.capacity[::2] = arcs[:, 2]
    return run(network, excess, None if cliques is None else tables_of(cliques, len(excess)))


def assert_smallest_minimiser(excess, arcs, cliques):
    bits = np.arange(1 << len(excess))[:, None] >> np.arange(len(excess)) & 1
    costs = -bits @ excess + sum(c * (bits[:, u] > bits[:, v]) for u, v, c in arcs)
    for scope, residual in cliques or []:
        costs = costs + residual[bits[:, scope] @ (1 << np.arange(len(scope)))]
    side, left = solve_graph(excess, arcs, cliques)
    assert left == -costs.min()
    assert (side == bits[costs == costs.min()].all(axis=0)).all()


def random_arcs(rng, n, count, most):
    tails = rng.integers(n, size=count)
    return np.column_stack([tails, (tails + rng.integers(1, n, count)) % n, rng.integers(most, size=count)])


@given(seeds)
def test_arcs_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    assert_smallest_minimiser(rng.integers(-6, 7, 10), random_arcs(rng, 10, 25, 6), None)


@settings(max_examples=300)
@given(seeds)
def test_cliques_and_arcs_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 13 if seed % 10 == 0 else 6, rng.integers(1, 7))
    cliques = [(rng.permutation(12)[:k], residual_of(submodular_table(rng, k))) for k in sizes]
    excess = rng.integers(-9, 10, 12) * (rng.random(12) < 0.6)
    assert_smallest_minimiser(excess, random_arcs(rng, 12, rng.integers(8), 4), cliques)


def scipy_leftover(excess, arcs):
    n, nodes = len(excess), np.arange(len(excess))
    terminals = [(np.full(n, n), nodes, excess.clip(0)), (nodes, np.full(n, n + 1), -excess.clip(None, 0))]
    tails, heads, capacities = np.hstack([np.transpose(arcs), *terminals])
    matrix = sparse.csr_array((capacities.astype(np.int32), (tails, heads)), shape=(n + 2, n + 2))
    return excess.clip(0).sum() - maximum_flow(matrix, n, n + 1).flow_value


@pytest.mark.parametrize("pushing", [False, True])
@pytest.mark.parametrize("strength", [3, 30, 30_000])
@pytest.mark.parametrize("offsets", [[1], [1, 30], [1, 29, 30, 31], [1, 10, 100]])
def test_grids_and_graphs_against_scipy(offsets, strength, pushing):
    rng, n = np.random.default_rng(strength), 900
    grid, _, edges = new_grid([(0, offset) for offset in offsets], n)
    excess, network, arcs = rng.integers(-9, 10, n), new_network(grid, n, edges), []
    for slot, step in enumerate(network.topology.steps):
        for u in range(max(0, -step), min(n, n - step)):
            arcs.append((u, u + step, rng.integers(strength)))
            network.capacity[u * 2 * len(offsets) + grid.arcs[slot]] = arcs[-1][2]
    side, left = run(network, excess, tables_of([], n) if pushing else None)
    graph_side, graph_left = solve_graph(excess, arcs, [] if pushing else None)
    assert left == graph_left == scipy_leftover(excess, arcs)
    assert left == excess[side].sum() - sum(c for u, v, c in arcs if side[u] > side[v])
    assert (side == graph_side).all()


def test_a_long_thin_path_with_supply_far_from_demand():
    n = 200_000
    arcs = np.column_stack([np.arange(n - 1), np.arange(1, n), np.full(n - 1, 10**6)])
    arcs[n // 2, 2] = 70_000
    side, left = solve_graph(np.where(np.arange(n) <= n // 2, 1, -1), arcs)
    assert (side.sum(), left) == (n // 2 + 1, n // 2 + 1 - 70_000)


def arcs_of(residual, size):
    sets = np.flatnonzero(residual == 0)
    return {
        (u, v) for u in range(size) for v in range(size) if u != v and not (sets >> u & ~sets >> v & 1).any()
    }


def pushes_that(change):
    """Random (residual, u, v) of four members in which a full push u→v changes other arcs in that way."""
    rng, found = np.random.default_rng(0), []
    while len(found) < 40:
        residual = residual_of(submodular_table(rng, 4))
        for u, v in arcs_of(residual, 4):
            tables = tables_of([(range(4), residual)], 4)
            push(tables, 4, u, v)
            after = arcs_of(tables.residual, 4)
            assert after == {
                (a, b) for a in range(4) for b in range(4) if a != b and tables.reach[a] >> b & 1
            }
            assert violation(tables.residual.reshape(2, 2, 2, 2)) <= 0
            for a, b in change(arcs_of(residual, 4), after) - {(u, v), (v, u)}:
                found.append((residual, u, v, a, b))
    return found


@pytest.mark.parametrize(
    "change", [lambda old, new: old - new, lambda old, new: new - old], ids=["kill", "create"]
)
def test_pushes_that_kill_or_create_arcs_off_the_path_in_any_order(change):
    for residual, u, v, a, b in pushes_that(change):
        for order in ([0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]):
            nodes = np.array(order)
            # Supply waits one arc away from both u and a, so that their pushes meet in the clique.
            arcs = [(4, nodes[u], 50), (5, nodes[a], 50), (nodes[v], 6, 50), (nodes[b], 7, 50)]
            assert_smallest_minimiser(np.array([0, 0, 0, 0, 40, 40, -40, -40]), arcs, [(nodes, residual)])


def test_a_path_that_uses_one_clique_twice():
    # 0→1 and 2→3 have capacity 1 each, but share it: the set {0, 2} costs 1, not 2.
    bits = np.arange(16)[:, None] >> np.arange(4) & 1
    residual = np.minimum(bits[:, 0] + bits[:, 2], 1) * np.minimum(2 - bits[:, 1] - bits[:, 3], 1)
    assert violation(residual.reshape(2, 2, 2, 2)) <= 0
    assert_smallest_minimiser(np.array([5, 0, 0, -5]), [(1, 2, 5)], [(range(4), residual)])
    assert_smallest_minimiser(np.array([5, -5, 5, -5]), [], [(range(4), residual)])


def test_float_tables_that_rounding_makes_slightly_supermodular():
    rng = np.random.default_rng(0)
    bits = np.indices((2,) * 5)
    for _ in range(20):
        shares, unary = rng.random(5), rng.random((5, 2))
        model = cc.Model(unary).add(cc.Table(np.tensordot(shares, bits, 1)), [range(5)])
        result = cc.solve(model, "sospd")
        assert result.status == "optimal"
        assert (result.labels == (unary[:, 1] + shares < unary[:, 0])).all()


@pytest.mark.parametrize("size", [2, 3, 8])
def test_thousands_of_infinite_costs_on_one_variable_do_not_overflow(size):
    count = 20_000 if size < 8 else 200
    table = np.full((2,) * size, np.inf)
    table.flat[[0, -1]] = 0
    scopes = np.column_stack([np.zeros(count, int), 1 + np.arange(count * (size - 1)).reshape(count, -1)])
    unary = np.tile([1.0, 0.0], (scopes.max() + 1, 1))
    unary[0] = 0, 5
    result = cc.solve(cc.Model(unary).add(cc.Table(table), scopes), "sospd", init=np.zeros(len(unary), int))
    assert (result.energy, result.labels.min()) == (5, 1)
