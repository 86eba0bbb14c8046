"""Functions, graphs and copies, as users hand them over."""

import collections
import copy
import pickle
import sys
import types

import numba
import numpy as np
import pytest

import cliquecut as cc


def price(potential):
    return cc.Model(np.zeros((2, 2))).add(potential, [(0, 1)]).energy([0, 1])


def test_a_function_freezes_modules_tuples_and_defaults(monkeypatch):
    config, table = types.ModuleType("config"), np.ones(2)
    config.weight, pair = 1.0, collections.namedtuple("Pair", "table")(table)
    monkeypatch.setitem(sys.modules, "config", config)
    potential = cc.Function(lambda x, t=table, *, w=8.0: config.weight + 2 * pair.table[1] + 4 * t[x[1]] + w)
    config.weight, table[:] = 100.0, 100
    assert price(potential) == price(pickle.loads(pickle.dumps(potential))) == 15


def test_a_compiled_helper_is_frozen_anew_and_keeps_its_signature():
    weight = 1.5

    @numba.njit("int64(int64)")
    def helper(label):
        return weight * label

    first = cc.Function(lambda x: helper(x[1]))
    weight = 5.5
    second = cc.Function(lambda x: helper(x[1]))
    assert [price(first), price(pickle.loads(pickle.dumps(second)))] == [1, 5]


def test_one_function_is_compiled_once():
    def scaled(weight):
        return cc.Function(lambda x: weight * x[1])

    assert scaled(2)._address(2) == scaled(2)._address(2) != scaled(3)._address(2)
    assert price(scaled(3)) == 3


CHAIN = np.eye(8, k=1)


@pytest.mark.parametrize(
    ("on", "advice"),
    [
        (np.nonzero(CHAIN), "transpose"),
        (np.nonzero(CHAIN + CHAIN.T), "transpose"),
        ([[0, 1, 1, 2], [1, 0, 2, 1]], "transpose"),
        ([[0, 0, 0, 0], [1, 2, 3, 4]], "transpose"),
        (np.random.default_rng(0).integers(8, size=(2, 9)), "transpose"),
        (CHAIN > 0, "adjacency"),
        (3 * (CHAIN + CHAIN.T), "adjacency"),
    ],
)
def test_a_misread_graph_says_what_to_pass(on, advice):
    with pytest.raises(ValueError, match=advice):
        cc.Model(np.zeros((8, 2))).add(cc.Potts(), on)
    with pytest.raises(ValueError, match=advice):
        cc.Model(np.zeros((8, 2))).add(cc.Table(np.eye(2)), on)


def test_a_networkx_graph_is_refused():
    networkx = pytest.importorskip("networkx")
    with pytest.raises(TypeError, match="edges"):
        cc.Model(np.zeros((9, 2))).add(cc.Potts(), networkx.grid_2d_graph(3, 3))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("second", [range(20, 40), range(10, 30)])
def test_two_large_cliques_are_legal(second):
    model = cc.Model(np.zeros((40, 2))).add(cc.Potts(), [range(20), second])
    assert model.energy(np.arange(40) == 0) == 1


def test_disjoint_edges_on_their_side_are_refused_unless_the_weights_tell():
    model, scopes = cc.Model(np.zeros((40, 2))), np.arange(40).reshape(2, 20)
    for on in (scopes, scopes.tolist(), tuple(scopes)):
        with pytest.raises(ValueError, match=r"transpose.*a weight for each"):
            model.add(cc.Potts(), on)
    model.add(cc.Potts(), scopes, [1, 1]).add(cc.RobustPn(0.5), scopes)
    assert model.energy(np.arange(40) == 0) == pytest.approx(1.1)


def test_a_copy_takes_terms_of_its_own():
    model = cc.Model(np.zeros((2, 2)))
    assert copy.copy(model).add(cc.Potts(), [(0, 1)]).energy([0, 1]) == 1
    assert model.energy([0, 1]) == 0
