"""The permutohedral lattice, against the exact sum and against the paper's construction in plain NumPy."""

import numpy as np
import pytest

from cliquecut.marginals import _lattice, _vertices, _work
from cliquecut.marginals._dense_kernel import DenseKernel
from cliquecut.marginals._lattice import Lattice


def paper_matrix(features):
    """The blur as a matrix (n, n), from d + 1 coordinates that add up to zero, as Adams et al. have it."""
    n, d = features.shape
    axes = np.arange(1, d + 1)
    lift = np.tri(d, d + 1)
    lift[axes - 1, axes] = -axes
    lifted = features * ((d + 1) * np.sqrt(2 / 3 / (axes * (axes + 1)))) @ lift
    origin = np.floor(lifted / (d + 1) + 0.5).astype(np.int64)
    rank = (origin * (d + 1) - lifted).argsort(axis=1, kind="stable").argsort(axis=1)
    turns, rank = np.divmod(rank + origin.sum(axis=1, keepdims=True), d + 1)
    origin = (origin - turns) * (d + 1)
    rests = np.sort(lifted - origin, axis=1) / (d + 1)
    weights = np.diff(rests, axis=1, prepend=rests[:, -1:] - 1)
    k = np.arange(d + 1)[:, None]
    corners = (origin[:, None] + k - (d + 1) * (rank[:, None] > d - k)).reshape(-1, d + 1)
    keys, vertices = np.unique(corners, axis=0, return_inverse=True)
    numbers = {tuple(key): number for number, key in enumerate(keys.tolist())}
    splat = np.zeros((len(keys) + 1, n))  # the last row stands for every absent vertex
    splat[vertices.ravel(), np.arange(n).repeat(d + 1)] = weights.ravel()
    sums = splat.copy()
    for step in (d + 1) * np.eye(d + 1, dtype=int) - 1:
        sides = [[numbers.get(tuple(key), -1) for key in (keys + each).tolist()] for each in (step, -step)]
        sums[:-1] += (sums[sides[0]] + sums[sides[1]]) / 2
    return splat.T @ sums / (1 + 2.0**-d)


def averages(lattice, values):
    return lattice.blur(values) / lattice.blur(np.ones((len(values), 1)))


@pytest.mark.parametrize("d", [1, 2, 3, 5])
def test_blur_is_near_the_exact_gaussian_sum(d):
    features = np.random.default_rng(d).uniform(0, 1500 ** (1 / d) / 2 if d < 3 else 4, (1500, d))
    values = np.sin(features[:, :2])
    found = averages(Lattice(features), values)
    squares = ((features[:, None] - features) ** 2).sum(axis=-1)

    def error(width):
        ties = np.exp(-squares / 2 / width**2)
        return np.abs(found - ties @ values / ties.sum(axis=1, keepdims=True)).mean()

    assert error(1) < 0.03
    assert error(1) < min(error(0.7), error(1.3))


@pytest.mark.parametrize(("d", "k"), [(1, 1), (2, 7), (3, 16), (5, 21), (9, 40), (64, 3)])
def test_blur_and_its_transpose_are_those_of_the_paper(d, k):
    rng = np.random.default_rng(d)
    features = rng.normal(size=(8 if d > 9 else 150, d)) * 3 / d
    values = rng.normal(size=(len(features), k))
    matrix = paper_matrix(features)
    lattice = Lattice(features)
    np.testing.assert_allclose(lattice.blur(values), matrix @ values, atol=1e-4)
    np.testing.assert_allclose(lattice.blur(values, transposed=True), matrix.T @ values, atol=1e-4)


@pytest.mark.parametrize("spacing", [2.0**10, 2.0**16, 2.0**21, 2.0**28])
def test_keys_of_several_words_do_not_collide(spacing):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 4)) / 2 + rng.integers(-1, 1, (200, 4)) * spacing
    np.testing.assert_allclose(Lattice(features).blur(np.eye(200)), paper_matrix(features), atol=1e-5)


@pytest.mark.parametrize(
    "far",
    [
        np.array([-1.7e308, 0, 1e17, 1.7e308]),
        np.array([-3e38, 0, 1e12, 3e38], np.float32),
        np.array([-(2**63), 0, 2**63 - 101, 2**63 - 1]),
        np.array([0, 2**40, 2**64 - 101, 2**64 - 1], np.uint64),
    ],
)
def test_enormous_features_tie_only_equal_points(far):
    groups = np.arange(48) % 16
    features = np.c_[far[groups // 4], far[groups % 4]]
    np.testing.assert_allclose(
        averages(Lattice(features), np.eye(48)), (groups[:, None] == groups) / 3, atol=1e-6
    )


def test_one_enormous_point_leaves_the_others_their_distances():
    features = np.random.default_rng(0).uniform(0, 6, (100, 2))
    features -= features.min(axis=0)
    found = Lattice(np.r_[features, [[1e200, 1e30]]]).blur(np.eye(101))
    np.testing.assert_allclose(found[:100, :100], paper_matrix(features), atol=1e-5)
    assert not found[100, :100].any()


@pytest.mark.parametrize("value", [0, -7.3, 1e300])
def test_constant_features_give_the_mean(value):
    values = np.random.default_rng(0).random((30, 2))
    found = averages(Lattice(np.full((30, 3), value)), values)
    np.testing.assert_allclose(found, np.tile(values.mean(axis=0), (30, 1)), atol=1e-6)


@pytest.mark.parametrize("is_ordered", [False, True])
def test_small_tasks_on_threads_and_a_mask(monkeypatch, is_ordered):
    monkeypatch.setattr(_lattice, "_PLACED_POINTS", 8)
    monkeypatch.setattr(_lattice, "_SHARE_POINTS", (64,))
    monkeypatch.setattr(_vertices, "_TASK_VERTICES", 8)
    monkeypatch.setattr(_work, "_TASK_NUMBERS", 500)
    rng = np.random.default_rng(0)
    features = rng.random((600, 2)) * (30, 2)
    if is_ordered:
        features = features[features[:, 0].argsort()]
    values = rng.random((600, 3))
    inside = rng.random(600) < 0.8
    inside[:70] = inside[300:400] = False
    features[~inside] = values[~inside] = np.nan
    lattices = [Lattice(features, inside, threads) for threads in (1, 2, 5)]
    assert bool(lattices[0]._shares) == is_ordered
    found = [lattice.blur(values) for lattice in lattices]
    np.testing.assert_allclose(found[0][inside], paper_matrix(features[inside]) @ values[inside], rtol=1e-5)
    assert not found[0][~inside].any()
    assert all(np.array_equal(each, found[0]) for each in found)


@pytest.mark.parametrize(
    ("normalisation", "before", "after"),
    [("none", 0, 0), ("before", 1, 0), ("after", 0, 1), ("symmetric", 0.5, 0.5)],
)
@pytest.mark.parametrize("shape", [(), (35,), (35, 35)])
def test_dense_kernel_adds_its_expected_costs(normalisation, before, after, shape):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(50, 2))
    costs = rng.normal(size=shape)
    probabilities = rng.dirichlet(np.ones(35), 50).astype(np.float32)
    ties = paper_matrix(features)
    ties = ties / ties.sum(axis=1) ** before / ties.sum(axis=1, keepdims=True) ** after
    matrix = costs if len(shape) == 2 else np.eye(35) * costs
    found = np.ones_like(probabilities)
    DenseKernel(features, costs, normalisation).add_costs(probabilities, found)
    np.testing.assert_allclose(found, 1 + ties @ probabilities @ matrix.T, atol=1e-4)
