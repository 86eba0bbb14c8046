import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import submodular_table, violation

import cliquecut as cc
from cliquecut.flow._bounds import BOUNDS

seeds, sizes = st.integers(0, 2**31), st.integers(1, 6)


def algorithm_1(table):
    """The supplement's pseudocode, line by line."""
    g, size = table.ravel().tolist(), table.ndim
    while violation(np.reshape(g, table.shape)) > 0:
        psi = [0] * len(g)
        for k in range(size - 2, -1, -1):
            for s, (i, j) in itertools.product(range(len(g)), itertools.combinations(range(size), 2)):
                a, b = 1 << i, 1 << j
                if s.bit_count() == k and not s & (a | b):
                    half = -(-max(0, g[s] + g[s | a | b] - g[s | a] - g[s | b]) // 2)
                    psi[s | a], psi[s | b] = max(psi[s | a], half), max(psi[s | b], half)
            g = [value + psi[s] * (s.bit_count() == k + 1) for s, value in enumerate(g)]
    return np.reshape(g, table.shape)


def singles(table):
    return table.flat[1 << np.arange(table.ndim)]


def assert_upper_bound(bound, table):
    assert violation(bound) <= 0
    assert (bound >= table).all()
    assert (bound.flat[[0, -1]] == table.flat[[0, -1]]).all()


@given(seeds, sizes)
def test_integer_tables_get_algorithm_1_or_the_fallback(seed, size):
    table = np.random.default_rng(seed).integers(-50, 100, (2,) * size)
    expected = algorithm_1(table)
    if singles(expected).max() > table.max():
        expected = table.copy()
        expected.flat[1:-1] = table.max()
    bound = cc.submodular_upper_bound(table)
    assert bound.dtype == np.int64
    assert (bound == expected).all()


@given(seeds, sizes, st.sampled_from([1e-300, 1e-9, 1, 1e12, 1e300]))
def test_float_tables_meet_all_four_conditions(seed, size, scale):
    table = np.random.default_rng(seed).normal(size=(2,) * size) * scale
    bound = cc.submodular_upper_bound(table)
    assert_upper_bound(bound, table)
    assert singles(bound).max() <= table.max()


def test_floats_are_bounded_as_tightly_as_integers():
    assert cc.submodular_upper_bound([[0.7, 0.1], [0.2, 0.0]]) == pytest.approx(
        np.array([[0.7, 0.3], [0.4, 0]])
    )


@pytest.mark.parametrize("name", BOUNDS)
@given(seeds, st.integers(2, 6))
def test_every_bound_of_the_solver(name, seed, size):
    rng = np.random.default_rng(seed)
    tables = rng.integers(-(10**9), 10**9, (1 << size, 5))
    tables[:, 0] = submodular_table(rng, size).ravel()
    bounds = tables.copy()
    BOUNDS[name](bounds, size, 5, np.empty_like(tables), np.zeros(5, np.int64))
    for bound, table in zip(bounds.T, tables.T, strict=True):
        assert_upper_bound(bound.reshape((2,) * size), table.reshape((2,) * size))
    assert name == "flat" or (bounds[:, 0] == tables[:, 0]).all()


@given(seeds, st.integers(2, 5))
def test_the_pairwise_bound_can_be_tight_at_a_third_set(seed, size):
    table = np.random.default_rng(seed).integers(100, size=(1 << size, 1))
    bound, kept = table.copy(), seed % (1 << size)
    BOUNDS["pairwise"](bound, size, 1, np.empty_like(table), np.array([kept]))
    assert_upper_bound(bound.reshape((2,) * size), table.reshape((2,) * size))
    assert bound[kept] == table[kept]


@pytest.mark.parametrize("table", [np.ones((2, 3)), [[0, np.nan], [0, 0]], np.zeros((2,) * 13), [2**60, 0]])
def test_bad_tables_are_refused(table):
    with pytest.raises(ValueError, match=r"table|clique size"):
        cc.submodular_upper_bound(table)
