"""Ordinary inputs that break other tools, on every move solver."""

import signal

import numpy as np
import pytest
from reference import Case, stencil_scopes
from scipy import sparse

import cliquecut as cc

UNARY = np.random.default_rng(4).integers(0, 20, (2, 5, 3))
EDGES = np.array(stencil_scopes((2, 5), [(0, 0), (0, 1)]) + stencil_scopes((2, 5), [(0, 0), (1, 0)]))
pytestmark = pytest.mark.parametrize("method", ["sospd", "expansion", "swap", "fusion", "auto"])


def case_of(unary, table=None, edges=EDGES):
    table = 1 - np.eye(3) if table is None else table
    case = Case(np.asarray(unary, float))
    case.add(cc.Table(table), lambda c, x: table[tuple(x)], edges, edges, 4)
    return case


def best_labels(unary):
    energies = case_of(unary).energies()
    assert (energies == energies.min()).sum() == 1
    return np.reshape(np.unravel_index(energies.argmin(), energies.shape), (2, 5)).tolist()


BEST = best_labels(UNARY)


def labels(method, unary=UNARY, on=EDGES, weight=4):
    return cc.solve(cc.Model(unary).add(cc.Potts(), on, weight), method).labels.tolist()


def test_integer_costs_on_a_general_graph(method):
    assert (
        labels(method)
        == labels(method, UNARY * 1.0, weight=4.0)
        == labels(method, on=cc.Neighbors(4))
        == BEST
    )


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", ">i4", "u8"])
def test_any_dtype(method, dtype):
    assert labels(method, UNARY.astype(dtype), EDGES.astype(dtype), np.full(len(EDGES), 4, "f2")) == BEST


def test_any_memory_layout(method):
    read_only = UNARY.copy()
    read_only.flags.writeable = False
    channels_first = np.ascontiguousarray(UNARY.transpose(2, 0, 1))
    for unary in (channels_first.transpose(1, 2, 0), UNARY.repeat(2, 1)[:, ::2], read_only, UNARY.tolist()):
        assert labels(method, unary, np.asfortranarray(EDGES)) == BEST


@pytest.mark.parametrize("factor", [1e-3, 1e-9, 1e6, 1e10, 0.1])
def test_scaled_costs(method, factor):
    assert labels(method, UNARY * factor, weight=4 * factor) == BEST


@pytest.mark.parametrize("huge", [1e9, np.inf, np.finfo(np.float32).max])
def test_huge_unaries_and_seeds(method, huge):
    unary = UNARY.astype(float)
    unary[0, 0, BEST[0][0]] = huge
    unary[1, 4] = np.where(np.arange(3) == (BEST[1][4] + 1) % 3, 0, huge)
    assert labels(method, unary) == best_labels(unary)


def test_edges_in_either_direction_or_sparse(method):
    assert labels(method, on=EDGES[:, ::-1]) == BEST
    matrix = sparse.coo_array((np.full(len(EDGES), 2), EDGES.T), shape=(10, 10))
    assert (
        labels(method, on=sparse.csr_matrix(matrix), weight=2)
        == labels(method, on=matrix + matrix.T, weight=1)
        == BEST
    )


def test_a_self_loop_costs_the_diagonal(method):
    model = cc.Model([[0, 1, 3]]).add(cc.Table([[9, 0, 0], [0, 5, 0], [0, 0, 1]]), [(0, 0)])
    assert cc.solve(model, method).energy == 4


@pytest.mark.parametrize(
    "table",
    [np.array([[0, 1, 4], [1, 0, 1], [4, 1, 0]]), np.array([[0, 9, 1], [0, 0, 7], [5, 0, 0]]), np.eye(3)],
)
def test_costs_that_are_no_metric(method, table):
    case = case_of(UNARY, table)
    for init in np.random.default_rng(0).integers(3, size=(10, 2, 5)):
        result = cc.solve(case.model(), method, init=init)
        assert case.energy(result.labels) == result.energy <= case.energy(init)


def test_one_label_no_edges_and_one_row(method):
    assert labels(method, UNARY[..., :1]) == [[0] * 5] * 2
    assert labels(method, on=[]) == UNARY.argmin(axis=2).tolist()
    assert labels(method, UNARY[:1], cc.Neighbors(8), 100) == [[UNARY[0].sum(axis=0).argmin()] * 5]


def test_faults_are_named(method):
    with pytest.raises(ValueError, match=r"unary\[0, 0, 1\] is nan"):
        labels(method, UNARY * [1, np.nan, 1])
    with pytest.raises(ValueError, match=r"scopes\[13, 1\] is 10"):
        labels(method, on=[*EDGES, (9, 10)])
    with pytest.raises(ValueError, match=f"'{method}'"):
        labels(method + "x")
    with pytest.raises(ValueError, match="mask="):
        labels(method, np.ma.masked_less(UNARY, 3))


def test_ctrl_c(method):
    with pytest.raises(KeyboardInterrupt) as caught:
        cc.solve(case_of(UNARY).model(), method, callback=lambda _: signal.raise_signal(signal.SIGINT))
    assert caught.value.result.energy == case_of(UNARY).energy(caught.value.result.labels)
