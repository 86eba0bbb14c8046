"""`solve_many`, and the one kernel that solves a small model."""

import numpy as np
import pytest
from reference import random_case

import cliquecut as cc
from cliquecut.moves._small import move_at_once
from cliquecut.problem._problem import prepare


def small_model(seed):
    rng = np.random.default_rng(seed)
    n_labels, shape = rng.integers(2, 7), tuple(rng.integers(2, 12, 2))
    scale = rng.choice([1, 1, 0.1, 1e-9, 1e12, np.pi])
    unary = rng.integers(-5, 30, (*shape, n_labels)) * scale
    unary = np.where((rng.random(unary.shape) < 0.1) & (np.arange(n_labels) > 0), np.inf, unary)
    table = rng.integers(4, size=(n_labels, n_labels))
    potential = [cc.Potts(), cc.TruncatedLinear(2.5), cc.TruncatedQuadratic(4), cc.Table(table)][seed % 4]
    model = cc.Model(unary, mask=rng.random(shape) < 0.8 if seed % 3 == 0 else None)
    if seed % 5 < 2:
        return model.add(potential, cc.Neighbors(8), 3 * scale)
    edges = rng.permuted(np.tile(np.arange(model.n_variables), (150, 1)), axis=1)[:, :2]
    return model.add(potential, edges, rng.integers(6, size=len(edges)) * scale)


def test_one_kernel_makes_the_moves_of_the_engine():
    taken = 0
    for seed in range(300):
        model = small_model(seed)
        taken += move_at_once(prepare(model), None) is not None
        quick, stepwise = cc.solve(model, "expansion"), cc.solve(model, "expansion", callback=lambda _: False)
        assert (quick.labels == stepwise.labels).all()
        assert (quick.energy, quick.status) == (model.energy(quick.labels), stepwise.status)
    assert taken > 250


@pytest.mark.parametrize("method", ["auto", "expansion", cc.Swap()])
def test_each_result_is_that_of_its_model_alone(method):
    large = cc.Model(np.random.default_rng(0).random((150, 150, 3))).add(cc.Potts(), cc.Neighbors(4), 0.2)
    models = [*map(small_model, range(20)), large, *(random_case(seed).model() for seed in range(20)), large]
    for model, result in zip(models, cc.solve_many(iter(models), method, threads=2), strict=True):
        alone = cc.solve(model, method, threads=1)
        assert (result.labels == alone.labels).all()
        for name in ("energy", "lower_bound", "status", "method"):
            assert getattr(result, name) == getattr(alone, name)


def assert_as_alone(models, method, inits):
    results = cc.solve_many(models, method, init=iter(inits), threads=2)
    for model, init, result in zip(models, inits, results, strict=True):
        alone = cc.solve(model, method, init=init, threads=1)
        assert (result.labels == alone.labels).all()
        assert init is None or not np.shares_memory(result.labels, init)
        for name in ("energy", "lower_bound", "status", "method"):
            assert getattr(result, name) == getattr(alone, name)
    return [result.labels for result in results]


@pytest.mark.parametrize(("method", "count"), [("auto", 6), ("expansion", 150), ("swap", 10)])
def test_each_model_starts_from_its_own_init(method, count):
    rng = np.random.default_rng(0)
    large = cc.Model(rng.random((150, 150, 3))).add(cc.Potts(), cc.Neighbors(4), 0.2)
    unlinked = cc.Model(rng.random((4, 3))).add(cc.Potts(), [(0, 1)], 0)
    models = [*map(small_model, range(count)), unlinked, large]
    random = [rng.integers(model.n_labels, size=model.shape) for model in models]  # most are forbidden
    allowed = [None if i % 5 == 4 else np.zeros(model.shape, np.int32) for i, model in enumerate(models)]
    assert_as_alone(models, method, random)
    solved = assert_as_alone(models, method, allowed)
    assert_as_alone(models, method, solved)
    assert not any(init.any() for init in allowed if init is not None)


def test_init_is_used_without_a_run(monkeypatch):
    monkeypatch.setattr("cliquecut.solvers._many.solve_with", None)
    tied = cc.Model(np.zeros((2, 3))).add(cc.Potts(), [(0, 1)])
    results = cc.solve_many([tied] * 2, "expansion", np.array([[2, 2], [1, 1]]))
    assert [result.labels.tolist() for result in results] == [[2, 2], [1, 1]]


@pytest.mark.parametrize("method", ["auto", "expansion"])
def test_a_bad_init_is_named(method):
    models = [cc.Model(np.eye(3)).add(cc.Potts(), [(0, 1)])] * 2
    with pytest.raises(ValueError, match="for each model, found 3 for 2 models"):
        cc.solve_many(models, method, init=[0, 1, 2])
    with pytest.raises(TypeError, match="for each model, found int"):
        cc.solve_many(models, method, init=0)
    for bad in ([0, 1], [0, 1, 3]):
        with pytest.raises(ValueError, match=r"models\[1\]: init"):
            cc.solve_many(models, method, init=[None, bad])


def test_errors_name_the_model():
    assert cc.solve_many([]) == []
    with pytest.raises(TypeError, match=r"models\[1\] must be a Model"):
        cc.solve_many([small_model(0), np.zeros((2, 2))])
    with pytest.raises(TypeError, match="iterable"):
        cc.solve_many(small_model(0))
    with pytest.raises(ValueError, match=r"models\[1\]: proposals"):
        cc.solve_many([cc.Model([[0, 1]]), small_model(0)], cc.Fusion(proposals=[[0]]))


def test_ctrl_c_keeps_what_was_solved():
    calls = []

    def proposals(labels, rng):
        calls.append(labels)
        if len(calls) == 2:
            raise KeyboardInterrupt

    model = cc.Model(np.eye(3)).add(cc.Potts(), [(0, 1), (1, 2)])
    with pytest.raises(KeyboardInterrupt) as caught:
        cc.solve_many([model] * 3, cc.Fusion(proposals=proposals))
    assert [result and result.status for result in caught.value.results] == ["converged", "stopped", None]
