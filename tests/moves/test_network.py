"""The quick ways to a network give the labels of the general one."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import cliquecut as cc
from cliquecut.moves.engine import Engine


def model_of(seed, shape=(40, 50), potential=None):
    rng = np.random.default_rng(seed)
    n_labels = int(rng.integers(2, 6))
    unary = np.rint(gaussian_filter(rng.normal(0, 60, (*shape, n_labels)), (2, 2, 0)))
    unary = unary + rng.integers(9, size=unary.shape)
    unary[..., 1:][rng.random((*shape, n_labels - 1)) < 0.02] = np.inf
    table = rng.integers(5, size=(n_labels, n_labels))
    potentials = [cc.Potts(), cc.TruncatedLinear(2), cc.TruncatedQuadratic(5), cc.Table(table)]
    model = cc.Model(unary, mask=rng.random(shape) < 0.95 if seed % 3 == 0 else None)
    ids = np.arange(model.n_variables).reshape(shape)
    for step, tails, heads in (((0, 1), ids[:, :-1], ids[:, 1:]), ((1, 0), ids[:-1], ids[1:])):
        on = cc.Stencil([(0, 0), step]) if seed % 5 < 3 else np.c_[tails.ravel(), heads.ravel()]
        model.add(potential or potentials[seed % 4], on, rng.integers(5, size=tails.size))
    return model


@pytest.mark.parametrize("method", ["expansion", "swap", "fusion"])
@pytest.mark.parametrize("seed", range(12))
def test_shared_pairs_and_narrow_integers_change_no_label(monkeypatch, method, seed):
    model = model_of(seed)
    quick = cc.solve(model, method)
    monkeypatch.setattr("cliquecut.problem._problem.Problem.pair_cost", lambda *_: None)
    assert (cc.solve(model, method).labels == quick.labels).all()
    if seed % 4 < 2:  # where costs are bounded, finer quanta split a violation more evenly
        monkeypatch.setattr("cliquecut.problem._problem.Problem.is_whole", False)
        assert (cc.solve(model, method).labels == quick.labels).all()


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4])
def test_zones_end_at_a_local_optimum_for_any_threads(monkeypatch, seed):
    monkeypatch.setattr("cliquecut.moves.engine._zones._LEAST_NODES", 500)
    monkeypatch.setattr("cliquecut.moves.engine._zones._MOST_SEAM", 0.3)
    model, counts, zones = model_of(seed, (120, 40), cc.TruncatedLinear(2)), [], Engine._split_into_zones
    monkeypatch.setattr(Engine, "_split_into_zones", lambda *a: counts.append(len(a[1]) - 1) or zones(*a))
    first, *others = (cc.solve(model, "expansion", threads=threads) for threads in (1, 2, 5))
    assert model.n_labels == 2 or min(counts) > 1
    assert all((first.labels == other.labels).all() for other in others)
    assert (
        first.energy == model.energy(first.labels) == cc.solve(model, "expansion", init=first.labels).energy
    )
