"""Descent on real values, and what the default method does around it."""

import math

import numpy as np
import pytest

import cliquecut as cc
from benchmarks import smooth
from cliquecut._pace import no_check
from cliquecut.problem._problem import prepare
from cliquecut.solvers.starts._nearest import from_nearest_data
from cliquecut.solvers.starts.descent._slopes import CliqueRises
from cliquecut.solvers.starts.descent._smoothness import Growth, growth
from cliquecut.solvers.starts.descent._valleys import find_valleys

CORNER = cc.Stencil([(0, 0), (0, 1), (1, 0)])
EXPERTS = cc.FieldOfExperts([[0.2, -0.2, 0], [0.2, 0, -0.2]], [0.6, 0.6])
JOB = smooth.experts_denoising(24, 2)


def rounded_variation(x):
    return math.sqrt(25 + (x[0] - x[1]) ** 2 + (x[0] - x[2]) ** 2)


def total_variation(x):
    return abs(x[0] - x[1]) + abs(x[0] - x[2])


@pytest.mark.parametrize("make", [smooth.experts_denoising, smooth.experts_inpainting])
@pytest.mark.parametrize("window", [2, 3])
def test_it_matches_lbfgs_without_moves(make, window):
    job = make(32, window)
    result = cc.solve(job.model())
    assert result.method == "descent"
    assert result.energy == pytest.approx(job.energy(result.labels))
    assert result.energy <= 1.003 * job.energy(job.lbfgs())


def test_a_convex_function_ends_where_jumps_gain_little():
    model = cc.Model(JOB.unary()).add(cc.Function(rounded_variation), CORNER, 0.05)
    result = cc.solve(model)
    assert result.method == "descent"
    assert result.energy <= 1.002 * cc.solve(model, cc.SoSPD(proposals="jump")).energy


def test_moves_follow_where_the_cost_has_corners():
    unary = JOB.unary()
    result = cc.solve(cc.Model(unary).add(cc.Function(total_variation), CORNER, 0.2))
    as_pairs = cc.Model(unary)
    for edge in ([(0, 0), (0, 1)], [(0, 0), (1, 0)]):
        weights = np.full(np.subtract((24, 24), edge[1]), 0.2)
        weights[23:] = 0
        weights[:, 23:] = 0
        as_pairs.add(cc.TruncatedLinear(), cc.Stencil(edge), weights)
    optimum = cc.solve(as_pairs)
    assert optimum.status == "optimal"
    assert result.energy == pytest.approx(optimum.energy, rel=1e-4)


def test_a_capped_prior_gets_moves_and_descent():
    model = cc.Model(JOB.unary())
    for line in ([(0, 0), (0, 1), (0, 2)], [(0, 0), (1, 0), (2, 0)]):
        model.add(cc.Curvature(400), cc.Stencil(line), 0.005)
    assert growth(prepare(model)) is Growth.CAPPED
    assert cc.solve(model).energy < 0.9 * cc.solve(model, cc.SoSPD(proposals="gradient")).energy


@pytest.mark.parametrize(("factor", "constant"), [(1e-9, 0), (1e12, 0), (1, 1e6), (1, -1e3)])
def test_the_unit_of_cost_does_not_matter(factor, constant):
    plain = cc.Model(JOB.unary()).add(EXPERTS, CORNER)
    result = cc.solve(cc.Model(factor * JOB.unary() + constant).add(EXPERTS, CORNER, factor))
    assert result.method == "descent"
    assert plain.energy(result.labels) == pytest.approx(cc.solve(plain).energy, rel=2e-3)


def test_masks_forbidden_labels_and_the_callback():
    rng = np.random.default_rng(0)
    unary = JOB.unary()
    unary[:8, :, :60] = np.inf
    unary[-4:, :, 120:] = np.inf
    unary[10, 10, np.arange(256) != 7] = np.inf
    mask = rng.random((24, 24)) < 0.9
    mask[10, 10] = True
    unary[~mask] = np.nan
    model = cc.Model(unary, mask=mask).add(EXPERTS, CORNER, rng.random((23, 23)))
    seen = []
    result = cc.solve(model, callback=seen.append)
    assert result.method == "descent"
    assert result.energy <= cc.solve(model, cc.SoSPD(proposals="gradient")).energy < math.inf
    assert len(seen) > 5
    assert all(each.energy == pytest.approx(model.energy(each.labels)) for each in seen)
    better = cc.solve(model, cc.SoSPD(proposals="jump"), init=result.labels)
    assert cc.solve(model, init=better.labels).energy <= better.energy


def test_threads_do_not_change_the_labels(monkeypatch):
    monkeypatch.setattr("cliquecut.solvers.starts.descent._slopes._LEAST_SHARE", 100)
    one, three = (cc.solve(JOB.model(), threads=threads).labels for threads in (1, 3))
    assert np.array_equal(one, three)


def test_rises_are_those_of_the_energy(monkeypatch):
    monkeypatch.setattr("cliquecut.solvers.starts.descent._slopes._LEAST_SHARE", 100)
    rng = np.random.default_rng(0)
    model = cc.Model(np.zeros((6, 7, 30))).add(EXPERTS, CORNER, rng.random((5, 6)))
    model.add(EXPERTS, rng.integers(5, 42, size=(700, 3)), rng.normal(size=700))  # some repeat a variable
    labels, neighbours = rng.integers(30, size=(2, 42), dtype=np.int32)
    rises = np.zeros(42)
    CliqueRises(prepare(model), no_check, map).add(labels, neighbours, rises)
    changed = np.where(np.eye(42, dtype=bool), neighbours, labels)
    assert rises == pytest.approx([model.energy(each) - model.energy(labels) for each in changed])


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([9, 4, 1, 0, 0, 1, 1, 2], (0, 7, 3, True)),
        ([np.inf, 0, 0, 0, np.inf, np.inf, np.inf, np.inf], (1, 3, 1, True)),
        ([5, 5, 5, 5, 5, 5, 5, 5], (0, 7, 0, False)),
        ([3, 1, 2, 0, 1, 2, 3, 4], None),
        ([0, 1, np.inf, 3, 4, 5, 6, 7], None),
        ([0, 1, 2, 2, 2, 2, 2, 2], None),
    ],
)
def test_valleys(row, expected):
    valleys = find_valleys(prepare(cc.Model([row])), no_check)
    assert (None if valleys is None else tuple(each[0] for each in valleys)) == expected


def test_classes_have_no_slope():
    shuffled = np.random.default_rng(0).permutation(64)
    for table in (1 - np.eye(64), np.abs(shuffled - shuffled[:, None])):
        model = cc.Model(np.zeros((4, 4, 64))).add(cc.Table(table), cc.Neighbors(4))
        assert growth(prepare(model)) is Growth.UNORDERED


def test_variables_without_data_take_the_nearest_label():
    model = cc.Model(np.zeros((8, 10))).add(cc.Potts(), [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (6, 7)])
    labels = np.array([2, 0, 0, 0, 0, 9, 0, 0], np.int32)
    filled = from_nearest_data(prepare(model), labels, labels > 0, no_check)
    assert filled.tolist() == [2, 2, 2, 9, 9, 9, 5, 5]
