"""Blocks that agree at their seams end after a few patches, and others do not."""

import dask
import dask.array as da
import numpy as np
import pytest
from test_large import blobs, potts

import cliquecut as cc
from cliquecut._tiles import Tile
from cliquecut.blocks._block_solver import BlockSolver
from cliquecut.blocks._chunked import Chunked
from cliquecut.blocks._patches import plan_patches
from cliquecut.blocks._tiling import Tiling, tiles_of
from cliquecut.problem._deferred import prepare_deferred


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("has_store", [False, True])
def test_a_noisy_volume_is_solved_about_once(monkeypatch, tmp_path, has_store):
    sizes = []
    solve = BlockSolver.solve

    def counted(solver, model, init):
        sizes.append(model.n_variables)
        return solve(solver, model, init)

    monkeypatch.setattr(BlockSolver, "solve", counted)
    unary = blobs((48, 48, 48))
    result = cc.solve(potts(da.from_array(unary, 24)), cc.Blocks(store=tmp_path if has_store else None))
    assert sizes[:8] == [27**3] * 8
    assert 0 < sum(sizes[8:]) < 48**3 / 4
    assert result.energy == potts(unary).energy(result.labels.compute())
    assert result.energy <= 1.0001 * cc.solve(potts(unary), "expansion").energy


def test_small_blocks_of_a_large_image_end_as_low_as_the_default_in_memory():
    unary = blobs((384, 384))
    assert cc.solve(potts(da.from_array(unary, 96))).energy <= 1.0001 * cc.solve(potts(unary)).energy


@pytest.mark.parametrize("width", [1, 12])
def test_a_seeded_object_is_found_whole_where_it_is_a_trifle_of_the_energy(width):
    unary = np.concatenate([blobs((96, 160)), np.full((96, 160, 1), 500)], axis=-1).astype(float)
    tube = np.zeros((96, 160), bool)
    tube[40 : 40 + width, 10:150] = True
    unary[tube] = [0, 100, 100, 100, 0.01]  # only the seed makes label 4 worth while
    unary[40 : 40 + width, 10, :4] = np.inf
    model = cc.Model(da.from_array(unary, (96, 54, 5)))
    for axis, offset in enumerate([(1, 0), (0, 1)]):
        model.add(cc.Potts(), cc.Stencil([(0, 0), offset]), np.where(np.diff(tube, axis=axis), 0, 12))
    assert ((cc.solve(model).labels.compute() == 4) == tube).all()


def test_each_flaw_gets_a_patch_with_a_wall_within_one_tile():
    problem = prepare_deferred(potts(da.zeros((70, 50, 64, 2), chunks=20)), Chunked)
    tiling = Tiling(problem.grid.unary, None, problem.terms)
    rng = np.random.default_rng(0)
    flaws = [Tile(tuple(rng.integers(42, size=3)), tuple(rng.integers(1, 9, size=3))) for _ in range(60)]

    def holds(outer, inner):
        sides = zip(outer.window(), inner.window(), strict=True)
        return all(a.start <= b.start and b.stop <= a.stop for a, b in sides)

    patches = []
    for chunks, by_tile in plan_patches(tiling, flaws):
        assert set(by_tile) <= set(tiles_of(chunks))
        assert all(holds(tile, patch) for tile in by_tile for patch in by_tile[tile])
        patches += [patch for tile in by_tile for patch in by_tile[tile]]
    for flaw in flaws:
        assert any(holds(patch, tiling.grown(flaw, before=1, after=1)) for patch in patches)
    assert plan_patches(tiling, [Tile((5, 5, 5), (30, 2, 2))]) is None
