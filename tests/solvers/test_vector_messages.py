"""Messages in vectors, against a plain TRW-S in NumPy."""

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.problem._problem import prepare
from cliquecut.solvers._fusing import fuse_into_best
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages import _choice, _grids

STEPS = (0, 1), (1, 0), (1, -1)


@pytest.fixture(autouse=True)
def _narrow_numbers_on_small_models(monkeypatch):
    monkeypatch.setattr(_choice, "FEW_COSTS", 0)
    monkeypatch.setattr("cliquecut.solvers.auto._facts._LARGE_GRID", 0)


def plain_trws(unary, edges, tables, iterations):
    """Kolmogorov (2006), with both messages of each edge. Returns the bound of the last backward pass."""
    unary = np.minimum(unary, 1e7)
    towards = np.zeros((len(edges), 2, unary.shape[1]))
    seats = [np.argwhere(edges == i) for i in range(len(unary))]
    for way in [1, -1] * iterations:
        bound = 0.0
        for i in range(len(unary))[::way]:
            belief = unary[i] + sum(towards[e, end] for e, end in seats[i])
            ahead = [(e, end) for e, end in seats[i] if way * (edges[e, 1 - end] - i) > 0]
            share = 1 / max(len(ahead), len(seats[i]) - len(ahead), 1)
            bound += belief.min()
            for e, end in ahead:
                table = tables[e].T if end else tables[e]
                source = share * (belief - belief.min()) - towards[e, end]
                message = (source[:, None] + table).min(axis=0)
                bound += message.min()
                towards[e, 1 - end] = message - message.min()
    return bound


def grid_case(n_labels, potential, table, *, as_list, shape=(5, 6)):
    """A model with weights, a mask and forbidden labels, and the same as plain arrays."""
    rng = np.random.default_rng(n_labels)
    spread = np.ptp(table[table < np.inf])
    unary = 3 * spread * rng.random((*shape, n_labels)) - 40
    unary[..., 1:][rng.random((*shape, n_labels - 1)) < 0.1] = np.inf
    mask = np.ones(shape, bool)
    mask[1, 2] = False
    model, ids = cc.Model(unary, mask), np.arange(mask.size).reshape(shape)
    edges, weights = [], []
    for down, across in STEPS:
        tails = ids[: shape[0] - down, max(0, -across) : shape[1] - max(0, across)]
        pairs = np.column_stack([tails.ravel(), tails.ravel() + down * shape[1] + across])
        own = rng.uniform(0.5, 1, tails.shape)
        stencil = cc.Stencil([(0, max(0, -across)), (down, max(0, across))])
        model.add(potential, pairs if as_list else stencil, own.ravel() if as_list else own)
        is_inside = mask.ravel()[pairs].all(axis=1)
        edges.append(pairs[is_inside])
        weights.append(own.ravel()[is_inside])
    rows = np.where(mask[..., None], unary, 0).reshape(-1, n_labels)
    return model, (rows, np.vstack(edges), np.concatenate(weights)[:, None, None] * table)


def potentials(n_labels):
    distance = np.abs(np.subtract.outer(np.arange(n_labels), np.arange(n_labels))).astype(float)
    lopsided = np.random.default_rng(0).integers(-2, 3, distance.shape).astype(float)
    walled = np.where(distance > 2, np.inf, distance)
    yield cc.Potts(), distance.clip(max=1)
    for cap in (1.5, 2.5, 6, np.inf):
        yield cc.TruncatedLinear(cap), distance.clip(max=cap)
    for cap in (7, 20, 900):
        yield cc.TruncatedQuadratic(cap), (distance**2).clip(max=cap)
    for table in (lopsided, walled):
        yield cc.Table(table), table


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("n_labels", [5, 16, 21, 60, 70])
def test_every_precision_follows_the_plain_algorithm(n_labels, as_list, monkeypatch):
    monkeypatch.setattr("cliquecut.factors._build._FEWEST_SHARING", 0)
    monkeypatch.setattr("cliquecut.solvers.messages._pairs._WINDOW_VECTORS", 1)
    dtypes = set()
    for potential, table in potentials(n_labels):
        model, arrays = grid_case(n_labels, potential, table, as_list=as_list)
        expected = plain_trws(*arrays, 3)
        scale = model.n_variables * np.ptp(table[table < np.inf])
        run = Run(prepare(model), "trws")
        first = _choice.messages_for(run)
        for precision in (first.precision, *first.finer_precisions):
            messages = _choice.Messages(first.layout, run, [precision])
            estimate = [messages.iterate() for _ in range(3)][-1]
            noise = scale * {np.int16: 2e-3, np.float32: 1e-5, np.float64: 1e-9}[precision.dtype]
            assert estimate == pytest.approx(expected, abs=noise), (potential, precision)
            energy = model.energy(messages.labels())
            assert expected - noise <= messages.lower_bound() <= energy
            assert energy < np.inf or table.max() == np.inf
            dtypes.add(precision.dtype)
    assert len(dtypes) == (2 if as_list else 3)


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_is_never_above_the_optimum_and_can_prove_it(seed):
    unary = np.random.default_rng(seed).random((6, 7, 4)) * 1e-7 + 1e-3
    model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 1.5e-8)
    result, least = cc.solve(model, "trws"), cc.solve(model, "exact").energy
    assert max(record.lower_bound for record in result.history) <= least
    assert result.energy == least
    assert result.gap < 1e-10


def test_threads_change_neither_labels_nor_bound(monkeypatch):
    monkeypatch.setattr(_grids, "_LEAST_TILE", 16)
    unary = np.random.default_rng(0).random((9, 12, 10, 5))
    model = cc.Model(unary).add(cc.TruncatedLinear(2), cc.Neighbors(6), 0.1)
    assert len(_grids.grid_layout(prepare(model), 3).waves[0]) == 3
    for method in ("auto", cc.TRWS(iterations=20)):
        one, three = (cc.solve(model, method, threads=threads) for threads in (1, 3))
        assert (one.labels == three.labels).all()
        assert one.lower_bound == pytest.approx(three.lower_bound, rel=1e-12)


def test_a_variable_with_no_allowed_neighbour_proves_infeasibility():
    unary = np.zeros((6, 6, 5))
    unary[0, 0, 1:] = unary[0, 1, :4] = np.inf
    table = np.where(np.abs(np.subtract.outer(range(5), range(5))) > 1, np.inf, 1 - np.eye(5))
    assert cc.solve(cc.Model(unary).add(cc.Table(table), cc.Neighbors(4)), "trws").status == "infeasible"


@pytest.mark.parametrize("potential", [cc.Potts(), cc.TruncatedQuadratic(4)], ids=repr)
def test_the_default_ends_below_expansions_and_near_its_bound(potential):
    rng = np.random.default_rng(0)
    truth = np.kron(rng.integers(8, size=(5, 5)), np.ones((18, 18)))
    unary = np.minimum((truth[..., None] + rng.normal(0, 1, (90, 90, 1)) - np.arange(8)) ** 2, 6)
    model = cc.Model(unary).add(potential, cc.Neighbors(4), 1.2)
    result = cc.solve(model)
    assert result.method == "trws+expansion"
    assert 0.99 * result.energy < result.lower_bound <= result.energy <= cc.solve(model, "expansion").energy
    assert (cc.solve(cc.Model(unary + 1000).add(potential, cc.Neighbors(4), 1.2)).method) == result.method


def test_fusing_few_variables_apart_gives_what_fusing_all_does(monkeypatch):
    rng = np.random.default_rng(0)
    model = cc.Model(rng.random((20, 20, 4))).add(cc.Potts(), cc.Neighbors(4), 0.2)
    first = np.zeros(400, np.int32)
    second = np.where(rng.random(400) < 0.1, 2, first).astype(np.int32)
    monkeypatch.setattr("cliquecut.solvers._fusing._MANY_VARIABLES", 0)
    run = Run(prepare(model), "", first)
    run.begin()
    fuse_into_best(run, second)
    assert run.energy == pytest.approx(cc.fuse(model, first, second).energy)
    assert run.energy == model.energy(run.labels) < min(model.energy(first), model.energy(second))


def test_belief_propagation_on_a_grid_agrees_with_that_on_a_list():
    on_grid, on_list = (
        grid_case(5, cc.Potts(), 1 - np.eye(5), as_list=as_list)[0] for as_list in (False, True)
    )
    assert (cc.solve(on_grid, "bp").labels == cc.solve(on_list, "bp").labels).all()
