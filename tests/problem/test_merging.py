"""Merged terms cost what the calls of `add` do, one by one."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.problem._problem import prepare

COUNTS = np.array([3, 2, 3, 3, 2])
SHARED = np.arange(27.0).reshape(3, 3, 3) % 5
SCALE = 1.0


def scaled_gap(x, scale):
    return scale * abs(x[0] - x[-1])


def tables(rng, scopes):
    return cc.Tables([rng.normal(size=COUNTS[scope]) for scope in scopes])


POTENTIALS = {
    "Potts": lambda rng, scopes: cc.Potts(),
    "shared Table": lambda rng, scopes: cc.Table(SHARED if scopes.shape[1] == 3 else SHARED[0]),
    "distinct Table": lambda rng, scopes: cc.Table(rng.normal(size=(3,) * scopes.shape[1])),
    "ragged Table": lambda rng, scopes: cc.Table(rng.normal(size=COUNTS[scopes].max(axis=0))),
    "Tables": tables,
    "Function": lambda rng, scopes: cc.Function(scaled_gap, rng.normal(size=len(scopes))),
    "RobustPn": lambda rng, scopes: cc.RobustPn(rng.uniform(0.3, 1), rng.random(3)),
}


def random_calls(rng, kinds, n_calls):
    """Single cliques and several, with repeated members, and with zero and negative weights."""
    for _ in range(n_calls):
        scopes = rng.integers(len(COUNTS), size=(rng.choice([1, 1, 3]), rng.integers(2, 4)))
        weights = rng.choice([0.0, -1.0, 0.5, 2.0, 3.0], rng.choice([1, len(scopes)])).squeeze().tolist()
        yield POTENTIALS[rng.choice(kinds)](rng, scopes), scopes, weights


@pytest.mark.parametrize("mask", [None, [1, 1, 0, 1, 1]])
@pytest.mark.parametrize("kinds", [*([kind] for kind in POTENTIALS), list(POTENTIALS)], ids="+".join)
def test_merged_terms_cost_the_same(kinds, mask):
    rng = np.random.default_rng(0)
    unary = [rng.random(count) for count in COUNTS]
    model, general = cc.Model(unary, mask), cc.Model(unary, mask)
    for potential, scopes, weights in random_calls(rng, kinds, 60):
        model.add(potential, scopes, weights)
        general.add(potential, scopes, np.array(weights))  # an array of weights takes no short cut
    problem, unpickled = prepare(model), pickle.loads(pickle.dumps(copy.copy(model)))
    for labels in rng.integers(COUNTS, size=(15, len(COUNTS))):
        expected = pytest.approx(general.energy(labels), abs=1e-12)
        assert problem.energy(problem.unary.flat_labels("labels", labels)) == expected
        assert model.energy(labels) == expected
        assert unpickled.energy(labels) == expected


@pytest.mark.parametrize("kind", POTENTIALS)
def test_edges_added_one_by_one_become_one_term(kind):
    rng = np.random.default_rng(0)
    model = cc.Model([rng.random(count) for count in COUNTS])
    for edge in itertools.permutations(range(len(COUNTS)), 2):
        model.add(POTENTIALS[kind](rng, np.array([edge])), [edge], 0.5)
    assert len(prepare(model).terms) == 1


@pytest.mark.parametrize(("shape", "message"), [((2, 2), "but variable 0 has 3"), ((3, 4), "axis of 4")])
def test_a_single_table_must_fit(shape, message):
    with pytest.raises(ValueError, match=message):
        cc.Model([np.zeros(count) for count in COUNTS]).add(cc.Table(np.zeros(shape)), [(0, 1)])


def test_a_function_that_is_wrapped_again_reads_the_new_values(monkeypatch):
    costs = np.ones(2)

    def f(x):
        return SCALE * costs[x[0]]

    model = cc.Model(np.zeros((1, 2))).add(cc.Function(f), [[0]])
    costs[1] = 10
    model.add(cc.Function(f), [[0]])
    monkeypatch.setitem(globals(), "SCALE", 10.0)
    assert prepare(model.add(cc.Function(f), [[0]])).energy(np.ones(1, np.int32)) == 111
