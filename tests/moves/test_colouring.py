"""Labels of one colour move at once, and end where no single label's move would help."""

import itertools

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.moves._colouring import colouring_of
from cliquecut.problem._problem import prepare


def scattered(rng, side, n_labels, reach):
    """Dense costs on a square, in which each label is allowed in a disc, and the last one everywhere."""
    points = np.indices((side, side)).reshape(2, -1).T
    distance = np.linalg.norm(points[:, None] - rng.uniform(0, side, (n_labels, 2)), axis=2)
    dense = np.where(distance < reach, rng.integers(0, 30, distance.shape), np.inf)
    dense[:, -1] = 40
    return dense


def listed(dense, shape=None):
    return cc.Candidates(*np.nonzero(dense < np.inf), dense[dense < np.inf], shape=shape)


def grid_edges(side):
    ids = np.arange(side**2).reshape(side, side)
    return np.vstack([np.column_stack([a[:-1].ravel(), a[1:].ravel()]) for a in (ids, ids.T)])


@pytest.mark.parametrize("reach", [1.5, 9])  # a few colours, and more than one round gives out
def test_labels_of_one_colour_never_meet(reach):
    rng = np.random.default_rng(0)
    dense, edges = scattered(rng, 16, 150, reach), grid_edges(16)
    triples, regions = rng.permutation(256)[:30].reshape(-1, 3), np.arange(256) // 8
    model = cc.Model(listed(dense)).add(cc.Potts(), edges).add(cc.Curvature(4, 2), triples)
    problem = prepare(model.add(cc.RobustPn(0.3), cc.Regions(regions)))
    colouring, allowed = colouring_of(problem, lambda: None), dense < np.inf
    for members in [*edges, *triples, *np.arange(256).reshape(-1, 8)]:
        colours = colouring.colour_of(np.flatnonzero(allowed[members].any(axis=0)))
        assert colours.min() >= 0 and len(set(colours)) == len(colours)
    offered = np.zeros(dense.shape, int)
    for colour in range(len(colouring.labels)):
        np.add.at(offered, colouring.of_colour(colour), 1)
    assert (offered == allowed).all()
    assert len(colouring.labels) < 40 if reach < 2 else len(colouring.labels) > 64


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("extra", ["none", "label costs", "subset", "groups"])
def test_no_expansion_helps_by_brute_force(seed, extra):
    rng = np.random.default_rng(seed)
    dense = scattered(rng, 3, 12, 1.1)
    model = cc.Model(listed(dense)).add(cc.Potts(), grid_edges(3), 9)
    if extra == "groups":
        model.add(cc.RobustPn(0.4), cc.Regions(np.arange(9) // 3), 12)
    elif extra != "none":
        model.add(cc.SubsetCost([0, 1, 2, 3], 15) if extra == "subset" else cc.LabelCosts(np.full(12, 8)))
    result = cc.solve(model, "expansion")
    for alpha in range(12):
        choices = [{x, alpha if dense[u, alpha] < np.inf else x} for u, x in enumerate(result.labels)]
        assert min(map(model.energy, itertools.product(*choices))) == result.energy


@pytest.mark.parametrize("method", ["expansion", "sospd", "fusion", "swap"])
@pytest.mark.parametrize("on", ["grid", "shuffled"])
def test_the_dense_twin_finds_no_better_move(method, on):
    rng = np.random.default_rng(1)
    dense, order = scattered(rng, 36, 50, 6), rng.permutation(36**2)
    potential = cc.TruncatedQuadratic(200) if method == "swap" else cc.Potts()
    weight = 1 / 16 if method == "swap" else 9
    if on == "grid":
        unaries, scopes = (listed(dense, (36, 36)), dense.reshape(36, 36, -1)), cc.Neighbors(4)
    else:
        unaries, scopes = (listed(dense[order]), dense[order]), np.argsort(order)[grid_edges(36)]
    model, twin = (cc.Model(unary).add(potential, scopes, weight) for unary in unaries)
    result = cc.solve(model, method)
    assert cc.solve(twin, method, init=result.labels).energy == result.energy


@pytest.mark.parametrize("on", ["grid", "shuffled"])
def test_edits_end_at_a_local_optimum(on):
    rng, n = np.random.default_rng(2), 36**2
    dense, order = scattered(rng, 36, 50, 6), rng.permutation(n)
    if on == "grid":
        shape, scopes, n_weights = (36, 36), cc.Neighbors(4), (36, 36)
    else:
        dense, shape, scopes, n_weights = dense[order], (n,), np.argsort(order)[grid_edges(36)], 2 * 35 * 36
    live = cc.Incremental(cc.Model(listed(dense, shape)).add(cc.Potts(), scopes, 9))
    fixed, weights = np.full(n, -1), 9
    for edit in rng.permutation(16) % 4:
        some = rng.choice(n, 40, replace=False)
        where = np.unravel_index(some, shape)
        if edit == 0:
            fixed[some] = (dense[some] + 99 * rng.random((40, 50))).argmin(axis=1)
            live.fix(where, fixed[some])
        elif edit == 1:
            fixed[: n // 2] = -1
            live.release(np.unravel_index(np.arange(n // 2), shape))
        elif edit == 2:
            dense[some] += rng.integers(-30, 30, (40, 50))
            live.set_unary(where, dense[some])
        else:
            weights = 8 * rng.integers(0, 3, n_weights)
            live.set_weights(0, weights)
        now = np.where((fixed[:, None] < 0) | (fixed[:, None] == np.arange(50)), dense, np.inf)
        twin = cc.Model(now.reshape(*shape, -1)).add(cc.Potts(), scopes, weights)
        result = live.solve()
        assert result.energy == twin.energy(result.labels) == live.model.energy(result.labels)
        assert cc.solve(twin, "expansion", init=result.labels).energy == result.energy


def test_edits_cannot_add_candidates():
    live = cc.Incremental(cc.Model(cc.Candidates([0, 0, 1], [0, 2, 1], [1, np.inf, 1])))
    with pytest.raises(ValueError, match="forbid"):
        live.fix(0, 1)
    with pytest.raises(ValueError, match="no candidate"):
        live.set_unary(0, [1, 1, 1])
    live.set_unary(0, [1, np.inf, 0])
    assert live.solve().labels.tolist() == [2, 1]
