"""Work and memory follow the size of the job."""

import itertools
import tracemalloc

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.flow import _roof
from cliquecut.flow._search import WORK
from cliquecut.solvers.starts._edge_contraction import contract


def peak_bytes(action):
    action()  # compiles
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", ["auto", "expansion", "swap", "trws", "exact", "annealing"])
def test_large_label_numbers_cost_nothing(method):
    rng = np.random.default_rng(0)
    lists = [[0, 2**25], [7, 2**25], [0, 7, 2**25 - 1], [2**25 - 1], [0, 2**25]]
    variables = np.repeat(range(5), list(map(len, lists)))
    candidates = cc.Candidates(variables, np.concatenate(lists), rng.random(len(variables)))
    model = cc.Model(candidates).add(cc.TruncatedLinear(2), [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)], 0.4)
    assert peak_bytes(lambda: cc.solve(model, method)) < 2**21
    result = cc.solve(model, method)
    assert result.energy == pytest.approx(min(map(model.energy, itertools.product(*lists))))
    assert result.status == "optimal" or method not in ("auto", "exact")


@pytest.mark.parametrize("n_labels", [2, 3])
def test_the_schedule_of_annealing_is_not_held_whole(n_labels, callbacks_at_steps_only):
    model = cc.Model(np.zeros((10, n_labels))).add(cc.Potts(), np.c_[:9, 1:10], -1)
    assert peak_bytes(lambda: cc.solve(model, cc.Annealing(sweeps=10**8), time_limit=0.05)) < 2**25


def test_improving_an_undecided_fusion_takes_linear_work(monkeypatch):
    searches, new_search = [], _roof.new_search
    monkeypatch.setattr(_roof, "new_search", lambda size: searches.append(new_search(size)) or searches[-1])
    work = []
    for n in (150, 1500):
        rng = np.random.default_rng(0)
        model = cc.Model(np.zeros((n, 2))).add(cc.Potts(), rng.integers(n, size=(3 * n, 2)), -1)
        labels = rng.integers(2, size=n)
        assert cc.fuse(model, labels, 1 - labels).energy < -0.74 * 3 * n
        work.append(max(search.counters[WORK] for search in searches))
    assert work[1] < 15 * work[0]


@pytest.mark.parametrize("seed", range(10))
def test_contraction_merges_as_the_plain_greedy_rule_does(seed):
    rng, n = np.random.default_rng(seed), 30
    matrix = np.triu(rng.normal(size=(n, n)) * (rng.random((n, n)) < 0.3), 1)
    ends = np.array(np.nonzero(matrix))
    found = contract(ends, matrix[tuple(ends)], n, lambda: None)
    matrix, expected = matrix + matrix.T, np.arange(n)
    while matrix.max() > 0:
        kept, gone = np.unravel_index(matrix.argmax(), matrix.shape)
        matrix[kept] += matrix[gone]
        matrix[:, kept] = matrix[kept]
        matrix[gone] = matrix[:, gone] = matrix[kept, kept] = 0
        expected[expected == gone] = kept
    assert ((found == found[:, None]) == (expected == expected[:, None])).all()
