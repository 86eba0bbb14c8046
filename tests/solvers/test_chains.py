"""The start for second-order priors."""

import numpy as np
import pytest

import cliquecut as cc
from cliquecut._pace import no_check
from cliquecut.problem._problem import prepare
from cliquecut.solvers.starts.chains._lines import lines_of
from cliquecut.solvers.starts.chains._messages import ChainMessages
from cliquecut.solvers.starts.chains._start import CurvatureStart

COLUMN = cc.Stencil([(0, 0), (1, 0), (2, 0)])
ROW = cc.Stencil([(0, 0), (0, 1), (0, 2)])


def curved(unary, potential, weight=1.0, mask=None):
    return cc.Model(unary, mask=mask).add(potential, COLUMN, weight).add(potential, ROW, weight)


def noisy_costs(truth, n_labels):
    noise = 6 * np.random.default_rng(0).random((*truth.shape, n_labels))
    return noise + 2 * np.abs(truth[..., None] - np.arange(n_labels)).clip(max=2)


def least_energy_of_chain(unary, table, weights):
    """Dynamic programming on pairs of labels."""
    best = unary[0][:, None] + unary[1]
    for costs, weight in zip(unary[2:], weights, strict=True):
        best = (best[..., None] + weight * table).min(axis=0) + costs
    return best.min()


@pytest.mark.parametrize(("n_labels", "steepest"), [(3, 1), (7, 3), (31, 1), (32, 1), (31, 2), (70, 4)])
@pytest.mark.parametrize("offsets", [[0, 1, 2], [2, 0, 1]])
def test_one_sweep_solves_a_chain(n_labels, steepest, offsets):
    rng = np.random.default_rng(n_labels)
    unary = rng.integers(12, size=(40, n_labels)).astype(float)
    unary[:, 1:][rng.random((40, n_labels - 1)) < 0.2] = np.inf
    weights = rng.integers(3, size=38)
    by_slopes = rng.integers(1, 6, size=(2 * n_labels, 2 * n_labels))  # negative slopes index from the end
    by_slopes[0, 0] = 0
    a, b, c = np.indices((n_labels,) * 3)
    is_gentle = np.maximum(abs(b - a), abs(c - b)) <= steepest
    table = np.where(is_gentle, by_slopes[b - a, c - b], 5)
    model = cc.Model(unary).add(cc.Table(table.transpose(offsets)), cc.Stencil(offsets), weights)

    problem = prepare(model)
    messages = ChainMessages(problem.unary.rows, lines_of(problem, steepest), steepest, no_check)
    messages.iterate()
    assert model.energy(messages.labels()) == least_energy_of_chain(unary, table, weights)


def test_a_plane_is_completed_from_samples():
    truth = 10 + np.indices((24, 24))[0]
    seen = np.random.default_rng(0).random(truth.shape) < 0.1
    unary = seen[..., None] * 4.0 * np.abs(truth[..., None] - np.arange(48)).clip(max=9)
    result = cc.solve(curved(unary, cc.Curvature(4), 0.5))
    assert result.energy == 0
    assert result.method.startswith("chains")


def capped_bend(x):
    return min(abs(x[0] - 2 * x[1] + x[2]), 3)


@pytest.mark.parametrize("potential", [cc.Curvature(4), cc.Function(capped_bend)])
@pytest.mark.parametrize("slope", [1, 3])
def test_slanted_surfaces_end_no_higher_than_the_truth(potential, slope):
    y, x = np.indices((20, 20))
    truth = np.where(y < 10, slope * x, 60 - slope * x)
    mask = np.random.default_rng(1).random(truth.shape) < 0.95
    model = curved(noisy_costs(truth, 64), potential, mask=mask)
    seen = []
    result = cc.solve(model, callback=lambda now: seen.append((now.energy, model.energy(now.labels))))
    assert result.energy <= model.energy(truth) * (1 + 1e-12)
    assert np.allclose(*np.transpose(seen))
    assert np.array_equal(cc.solve(model, threads=2).labels, result.labels)


@pytest.mark.parametrize("has_pairs", [False, True])
def test_costs_that_the_messages_misjudge_end_no_higher_than_by_moves(has_pairs):
    model = curved(noisy_costs(np.indices((16, 16))[0], 40), cc.Curvature(4 if has_pairs else np.inf))
    if has_pairs:
        model.add(cc.Potts(), cc.Neighbors(4), 3)
    assert not CurvatureStart.of(prepare(model)).is_faithful
    assert cc.solve(model).energy <= cc.solve(model, "sospd").energy


def test_other_triples_get_no_chains():
    rng = np.random.default_rng(0)
    unary = rng.random((30, 30, 6))
    for term in (
        (cc.Table(rng.random((6, 6, 6))), ROW),
        (cc.Curvature(4), ROW, -1),
        (cc.Curvature(4), cc.Stencil([(0, 0), (0, 1), (1, 1)])),
        (cc.Curvature(4), [(0, 1, 2)]),
    ):
        assert CurvatureStart.of(prepare(cc.Model(unary).add(*term))) is None
