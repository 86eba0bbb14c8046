"""A volume whose unaries are four times the workers' memory. A mask keeps 5 of its 78 million voxels."""

import tempfile
from pathlib import Path

import numpy as np

import cliquecut as cc
from benchmarks.large import local_cluster

LIMIT = 600e6  # bytes for each of two workers


def run(problems):
    import dask.array as da
    import zarr

    tile = problems.volume(48, labels=8).unary.astype(np.float64)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_cluster(memory_limit=LIMIT) as cluster,
        cluster.get_client(),
    ):
        stored = zarr.create_array(
            Path(folder, "unary"), shape=(528, 384, 384, 8), chunks=(48, 64, 64, 8), dtype=float
        )
        for start in range(0, 528, 48):
            stored[start : start + 48] = np.tile(tile, (1, 8, 8, 1))
        unary = da.from_zarr(stored)
        solver = cc.Blocks(store=Path(folder, "labels"))
        mask = da.pad(da.ones((144, 192, 192), dtype=bool), ((192, 192), (96, 96), (96, 96)))
        result = cc.solve(cc.Model(unary, mask).add(cc.Potts(), cc.Neighbors(6), 12), solver)
        print(
            f"\n{unary.nbytes / 1e9:.1f} GB on two workers of {LIMIT / 1e9} GB: "
            f"{result.status} after {len(result.history) - 2} rounds"
        )
