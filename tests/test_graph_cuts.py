import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import Case, random_case
from scipy.special import log_softmax

import cliquecut as cc
from benchmarks.graphs import mesh, point_cloud

seeds = st.integers(0, 2**31)


def assert_no_swap_helps(case, result):
    energies = case.energies()
    for pair in itertools.combinations(range(case.unary.shape[-1]), 2):
        choices = (pair if label in pair else [max(label, 0)] for label in result.labels.ravel())
        assert energies[np.ix_(*choices)].min() >= result.energy - 1e-7


@given(seeds)
def test_no_swap_improves_the_result_of_swap(seed):
    case = random_case(seed, ["potts", "quadratic"], hard=False, signed=False)
    assert_no_swap_helps(case, cc.solve(case.model(), "swap", init=np.zeros(case.unary.shape[:-1])))


def test_nor_when_it_goes_one_direction_at_a_time(tiny_chunks):
    for seed in range(150):
        case = random_case(seed, ["quadratic", "linear"], shape=(2, 4), hard=False, signed=False)
        assert_no_swap_helps(case, cc.solve(case.model(), "swap", init=np.zeros((2, 4))))


@settings(max_examples=200)
@given(seeds)
def test_fusing_is_exact_on_a_tree_whatever_the_costs(seed):
    rng = np.random.default_rng(seed)
    case, tables = Case(rng.random((7, 4))), rng.random((6, 4, 4)) * 3
    edges = [(rng.integers(i), i) for i in range(1, 7)]
    case.add(cc.Tables(tables), lambda c, x: tables[c][tuple(x)], edges, edges, 1)
    first, second = rng.integers(4, size=(2, 7))
    fused = cc.fuse(case.model(), first, second)
    assert ((fused.labels == first) | (fused.labels == second)).all()
    assert fused.energy == pytest.approx(case.energies()[np.ix_(*zip(first, second, strict=True))].min())


@given(seeds)
def test_fusing_never_loses_to_either_labelling(seed):
    case = random_case(seed, n_labels=3)
    pair = np.random.default_rng(seed).integers(3, size=(2, *case.unary.shape[:-1]))
    assert cc.fuse(case.model(), *pair).energy <= min(map(case.energy, pair)) + 1e-9


def test_the_improve_step_decides_what_the_roof_leaves_open():
    # An odd cycle of repulsions without unaries: roof duality alone labels nothing.
    model = cc.Model(np.zeros((9, 3))).add(cc.Table(np.eye(3)), [(i, (i + 1) % 9) for i in range(9)])
    assert cc.fuse(model, np.zeros(9), np.ones(9)).energy == 1


@pytest.mark.parametrize("build", [point_cloud, mesh])
@pytest.mark.parametrize("method", ["expansion", "swap", "fusion"])
def test_renumbering_a_shuffled_graph_changes_nothing(build, method, monkeypatch):
    unary, edges, weights = build(1500, 4)
    shuffle, mask = np.random.default_rng(0).permutation(len(unary)), np.arange(len(unary)) % 50 > 0
    model = cc.Model(unary, mask).add(cc.Potts(), shuffle[edges], weights)
    renumbered = cc.solve(model, method, threads=1)
    monkeypatch.setattr("cliquecut.moves.network._layout._local_order", lambda parts, n: None)
    assert (renumbered.labels == cc.solve(model, method, threads=1).labels).all()


@pytest.mark.parametrize(
    ("connectivity", "shape"),
    [(4, (4, 5)), (8, (4, 5)), (8, (5, 2)), (6, (3, 4, 2)), (18, (3, 4, 2)), (26, (3, 2, 4)), (2, (9,))],
)
@pytest.mark.parametrize("plain", [True, False])
def test_neighbors_against_a_plain_loop(connectivity, shape, plain):
    rng = np.random.default_rng(0)
    guide, spacing = rng.integers(256, size=(*shape, 3), dtype=np.uint8), rng.random(len(shape)) + 0.5
    unary, mask, local = rng.random((*shape, 3)), rng.random(shape) < 0.9, rng.random(shape)
    axes = {8: 2, 18: 2, 26: 3}.get(connectivity, 1)
    pairs = [
        (p, q)
        for p, q in itertools.combinations(np.ndindex(shape), 2)
        if np.abs(np.subtract(p, q)).max() == 1
        and np.count_nonzero(np.subtract(p, q)) <= axes
        and mask[p] & mask[q]
    ]
    squares = np.array([((guide[p] - guide[q].astype(float)) ** 2).sum() for p, q in pairs])
    lengths = np.array([np.linalg.norm(spacing * np.subtract(p, q)) for p, q in pairs])
    weights = (
        [(local[p] + local[q]) / 2 for p, q in pairs]
        / lengths
        * (0.1 + 0.9 * np.exp(-squares / (2 * squares.mean())))
    )
    scope = cc.Neighbors(connectivity) if plain else cc.Neighbors(connectivity, spacing, guide, floor=0.1)
    edges = [[np.ravel_multi_index(end, shape) for end in pair] for pair in pairs]
    implicit = cc.Model(unary, mask).add(cc.Potts(), scope, 0.1 if plain else local)
    listed = cc.Model(unary, mask).add(cc.Potts(), edges, 0.1 if plain else weights)
    x = rng.integers(3, size=shape)
    assert implicit.energy(x) == pytest.approx(listed.energy(x))
    assert (cc.solve(implicit, "expansion").labels == cc.solve(listed, "expansion").labels).all()


@pytest.mark.parametrize(
    "options",
    [
        {"connectivity": 6},
        {"spacing": (1, 1, 1)},
        {"spacing": (1, 0)},
        {"guide": np.ones((3, 4, 5))},
        {"floor": 2},
    ],
)
def test_bad_neighbors(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cc.Model(np.ones((4, 5, 2))).add(cc.Potts(), cc.Neighbors(**options))


def test_unaries_from_scores():
    logits = np.random.default_rng(0).normal(size=(3, 4, 5)) * 5
    expected = -np.moveaxis(log_softmax(logits, axis=0), 0, -1)
    assert cc.unary_from_logits(logits + 1e3, axis=0) == pytest.approx(expected, abs=1e-9)
    assert cc.unary_from_probabilities(np.exp(-expected), floor=0) == pytest.approx(expected)
    assert np.isfinite(cc.unary_from_probabilities(np.float16([[0, 1]]))).all()
    assert (
        cc.unary_from_probabilities([[0, 1]], floor=0).tolist()
        == cc.unary_from_logits([[-np.inf, 3]]).tolist()
    )
    with pytest.raises(ValueError, match="unary_from_logits"):
        cc.unary_from_probabilities(logits)


@pytest.mark.parametrize(
    ("name", "method", "peer"), [("tsukuba", "expansion", 371_297), ("venus", "swap", 3_142_501)]
)
def test_the_peers_energies_are_reached(problems, name, method, peer):
    problem = getattr(problems, name)()
    assert problem.energy(cc.solve(problem.model(), method).labels) <= 1.002 * peer
