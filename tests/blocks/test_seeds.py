"""Evidence crosses the blocks: a seeded object comes out as it does in memory."""

import dask
import dask.array as da
import numpy as np
import pytest

import cliquecut as cc
from cliquecut.blocks import _coarse
from cliquecut.blocks._block_solver import BlockSolver
from cliquecut.blocks._chunked import Chunked
from cliquecut.blocks._scheduler import Scheduler
from cliquecut.blocks._tiling import Tiling
from cliquecut.problem._deferred import prepare_deferred


@pytest.fixture(autouse=True)
def _few_regions(monkeypatch):
    """Else the coarse model of one so small would be the model itself."""
    monkeypatch.setattr(_coarse, "_LEAST_COSTS", 0)
    with dask.config.set(scheduler="synchronous"):
        yield


def scene(name):
    """The true labels, and seeds with -1 where there is none."""
    shape = (24, 24, 24) if name == "ball" else (72, 72)
    radius = np.linalg.norm(np.indices(shape) - shape[0] // 2, axis=0) / shape[0]
    seeds = np.zeros(shape, int)
    seeds[(slice(1, -1),) * len(shape)] = -1
    if name == "line":
        truth = np.zeros(shape, int)
        truth[5:66, 20] = truth[65, 20:66] = seeds[5, 20] = 1
        return truth, seeds
    truth = (radius < 0.42).astype(int)
    if name == "rings":
        truth[radius < 0.25] = 2
        seeds[10:14, 34:38] = 1
    seeds[radius < 0.08] = truth.max()
    return truth, seeds


@pytest.mark.parametrize(
    ("name", "seed_cost"),
    [("disc", np.inf), ("disc", 1.0), ("line", 1e9), ("rings", np.inf), ("ball", np.inf)],
)
def test_a_seeded_object_is_found_whole(name, seed_cost):
    truth, seeds = scene(name)
    image = truth + np.random.default_rng(0).normal(0, 0.03, truth.shape)
    unary = np.where((seeds[..., None] >= 0) & (seeds[..., None] != np.arange(truth.max() + 1)), seed_cost, 0)
    model = cc.Model(da.from_array(unary, 16 if name == "ball" else 24))
    result = cc.solve(model.add(cc.Potts(), cc.Neighbors(2 * truth.ndim, guide=image)))
    assert (result.labels.compute() == truth).all()


def test_without_a_guide_the_cut_finds_a_far_neck_in_the_mask():
    mask = np.ones((24, 96), bool)
    mask[4:, 70:73] = False
    unary = np.zeros((24, 96, 2))
    unary[:, 0, 0] = unary[:, -1, 1] = np.inf
    model = cc.Model(da.from_array(unary, 24), mask).add(cc.Potts(), cc.Neighbors(4))
    assert cc.solve(model).energy == 4


def test_the_coarse_model_has_the_true_energy_but_for_a_constant(monkeypatch):
    rng = np.random.default_rng(0)
    unary, mask, table = rng.random((40, 30, 3)), rng.random((40, 30)) < 0.9, rng.random((3, 3))
    weights = rng.normal(size=(38, 29))

    def built(unary):
        model = cc.Model(unary, mask).add(cc.Table(table), cc.Stencil([(0, 1), (1, 0)]))
        return model.add(cc.Potts(), cc.Stencil([(0, 0), (2, 0), (1, 1)]), weights)

    gains = []

    def move_at_random(solver, model, init):
        moved = np.r_[init[:3], rng.integers(3, size=len(init) - 3)]
        gains.append(model.energy(init) - model.energy(moved))
        assert len(init) <= 3 + 4 * _coarse._LEAST_REGIONS
        return moved

    monkeypatch.setattr(BlockSolver, "solve", move_at_random)
    problem = prepare_deferred(built(da.from_array(unary, (24, 18, 2))), Chunked)
    tiling = Tiling(problem.grid.unary, problem.grid.mask, problem.terms)
    before = da.from_array(np.where(mask, unary.argmin(axis=-1), -1).astype(np.int32), 7)
    stop = Scheduler(lambda: None).new_flag()
    nodes = _coarse.coarse_nodes(tiling, before, stop)
    solver = BlockSolver(cc.Expansion(), 0, stop, stop, stop)
    table_of_labels = _coarse.coarse_labels(tiling, before, nodes, np.ones(3, bool), solver).compute()
    after = _coarse.relabelled(tiling, nodes, table_of_labels).compute()
    assert gains == [pytest.approx(built(unary).energy(before.compute()) - built(unary).energy(after))]
