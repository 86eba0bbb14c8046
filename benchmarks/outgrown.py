"""A volume whose unaries are four times the worker's memory."""

import tempfile
from pathlib import Path

import numpy as np

import cliquecut as cc
from benchmarks.large import local_cluster, potts

LIMIT = 560e6  # bytes


def run(problems):
    import dask.array as da
    import zarr

    tile = problems.volume(48, labels=8).unary.astype(np.float64)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_cluster(1, memory_limit=LIMIT) as cluster,
        cluster.get_client(),
    ):
        stored = zarr.create_array(
            Path(folder, "unary"), shape=(240, 384, 384, 8), chunks=(48, 64, 64, 8), dtype=float
        )
        for start in range(0, 240, 48):
            stored[start : start + 48] = np.tile(tile, (1, 8, 8, 1))
        unary = da.from_zarr(stored)
        result = cc.solve(potts(unary), cc.Blocks(store=Path(folder, "labels")))
        print(
            f"\n{unary.nbytes / 1e9:.1f} GB on one worker of {LIMIT / 1e9} GB: "
            f"{result.status} in {result.time:.0f} s"
        )
