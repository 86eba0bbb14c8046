"""A `Function` costs what Python says it does, or raises."""

import itertools
import math

import numpy as np
import pytest

import cliquecut as cc

BYTES = np.array([200, 3, 255, 0], np.uint8)
LEVELS = np.arange(9.0)
PAIRS = list(itertools.product(range(4), repeat=2))


def decay(distance):
    return 2**-distance


def powers(x):
    gap = abs(x[0] - x[1])
    return decay(gap) + (1 + gap) ** -2 + pow(3, x[0] - x[1]) + 10 ** (10 * x[0]) / 1e29


def narrow(x):
    total = int(BYTES[x[0]]) - int(BYTES[x[1]])
    total += int(BYTES[x[0]]) * -int(BYTES[x[1]]) // 7 + ~int(BYTES[x[1]])
    return total + math.floor(total / 3) + round(total / 2)


def digits(x):
    return (
        3 ** (36 + x[0]) % 7
        + (-5 >> 30 * x[1])
        + (x[0] << 20 * x[1]) % 11
        + (x[0] - 2) % -3
        + 2 ** -(x[0] // 2)
    )


def power_as_index(x):
    if x[0] == x[1]:
        return float("inf")
    return LEVELS[2 ** x[0]] + sum([k**2 for k in range(x[1])])


def in_place(x):
    squares = np.array([x[0], x[1]])
    alias = squares
    squares **= 2
    listed = []
    listed.append(x[1])
    listed += [x[0]]
    return alias.sum() + sum(listed)


def energies(f):
    model = cc.Model(np.zeros((2, 4))).add(cc.Function(f), [[0, 1]])
    return [model.energy(pair) for pair in PAIRS]


@pytest.mark.parametrize("f", [powers, narrow, digits, power_as_index, in_place])
def test_integers_are_pythons(f):
    assert energies(f) == pytest.approx([f(pair) for pair in PAIRS], rel=1e-14)


def test_narrow_integers_and_arrays_of_powers_have_their_true_values():
    found = energies(lambda x: BYTES[x[0]] - BYTES[x[1]] + (2**-x).sum())
    assert found == [int(BYTES[a]) - int(BYTES[b]) + 2**-a + 2**-b for a, b in PAIRS]


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda x: x[0] * 4_000_000_000 * 4_000_000_000, "past 64 bits"),
        (lambda x: 1 << 30 * x[0], "past 64 bits"),
        (lambda x: 8 >> x[0] - 1, "negative count"),
        (lambda x: 2 ** -x[0] % 2, "negative power"),
        (lambda x: int(1e30 * x[0]), "makes an integer"),
    ],
)
def test_what_does_not_fit_is_refused(f, cause):
    with pytest.raises(ValueError, match=cause):
        energies(f)
