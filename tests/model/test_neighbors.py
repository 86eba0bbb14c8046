"""Neighbours on a grid."""

import itertools

import numpy as np
import pytest

import cliquecut as cc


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
