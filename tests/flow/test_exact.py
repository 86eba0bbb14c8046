"""Cuts of capacities of any range, against enumeration in exact arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from cliquecut.flow._cut import Cut
from cliquecut.flow._exact import ExactCut
from cliquecut.flow._topology import new_graph

SIZE = 6
SETS = np.array(list(itertools.product((False, True), repeat=SIZE)))
INFINITE = Fraction(10) ** 400


def exact(amounts):
    return np.array([INFINITE if each == np.inf else Fraction(each) for each in amounts.tolist()])


def values(ends, capacity, excess):
    """The value of every cut in `SETS`."""
    tails = SETS[:, ends.T.ravel()]
    heads = SETS[:, ends[::-1].T.ravel()]
    severs = np.hstack([tails & ~heads, (excess > 0) != SETS])
    amounts = exact(np.r_[capacity, np.abs(excess)])
    return np.array([sum(amounts[row]) for row in severs])


@pytest.mark.parametrize("is_pushing", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [
        [0, 0.1, 0.2, 0.3, 1 / 3],
        [0, 1e-300, 3e-300, 1e-20, 1, 1e9],
        [0, 5e-324, 0.7, 1e18, 1e300, np.inf],
        [0, 0, 1, 2, 3, 2**53 + 1],
    ],
)
def test_the_least_cut_through_edits(monkeypatch, sizes, is_pushing):
    if is_pushing:
        monkeypatch.setattr(Cut, "_augment", lambda _: False)
    for seed in range(25):
        rng = np.random.default_rng(seed)
        ends = rng.integers(SIZE, size=(2, 8))
        capacity = rng.choice(sizes, 16)
        excess = rng.choice(sizes, SIZE) * rng.choice([-1, 1], SIZE)
        cut = ExactCut(new_graph(ends, SIZE), capacity)
        for _ in range(3):
            found = cut.solve(excess)
            every = values(ends, capacity, excess)
            least = every.min()
            if least >= INFINITE:
                assert cut.value == np.inf, seed
            else:
                assert every[(found == SETS).all(axis=1)][0] - least <= least / 2**70, seed
                assert cut.value == pytest.approx(float(least), rel=1e-14, abs=0), seed
                if max(sizes) < 1 or excess.dtype.kind == "i":
                    assert (found == SETS[every == least].all(axis=0)).all(), seed
            excess[rng.integers(SIZE, size=2)] = rng.choice(sizes, 2) * rng.choice([-1, 1], 2)


def test_a_faint_part_is_cut_beside_a_heavy_one():
    ends = np.array([[0, 2, 3], [1, 3, 4]])
    capacity = np.repeat([1e9 / 7, 3e-300, 2e-300], 2)
    found = ExactCut(new_graph(ends, 5), capacity).solve(np.array([1e9, -1e9, 1e-299, 0, -1e-299]))
    assert found.tolist() == [True, False, True, True, False]
