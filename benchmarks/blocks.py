"""Dask: against a solve in memory, and on a volume whose unaries are four times the worker's memory"""

import tempfile
from pathlib import Path

import numpy as np

import cliquecut as cc
from benchmarks import energies
from benchmarks.measure import header, row, timed

LIMIT = 560e6  # bytes


def local_cluster(workers=2, **options):
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=40,
        **options,
    )


def potts(unary):
    return cc.Model(unary).add(cc.Potts(), cc.Neighbors(6), 12)


def _one_thread():
    import dask
    import dask.array as da

    header("Dask, one thread", "energy against in memory", "seconds", "in memory", "times as long")
    problem = energies.volume(160)
    in_memory, whole = timed(lambda: cc.solve(potts(problem.unary), threads=1).energy, 2)
    chunked = da.from_array(problem.unary, (54, 54, 54, 5))
    with dask.config.set(scheduler="synchronous"):
        seconds, result = timed(lambda: cc.solve(potts(chunked)), 2)
    change = problem.energy(result.labels.compute()) / whole - 1
    figures = f"{change:+.4%}", f"{seconds:.1f}", f"{in_memory:.1f}", f"{seconds / in_memory:.1f}"
    row("volume(160) in 27 chunks", *figures)


def _against_memory():
    import dask.array as da
    import zarr

    header("Dask, two workers", "energy against in memory", "seconds", "in memory, two threads")
    problem = energies.volume(192)
    in_memory, whole = timed(lambda: cc.solve(problem.model(), threads=2).energy, 2)
    with tempfile.TemporaryDirectory() as folder, local_cluster() as cluster, cluster.get_client():
        zarr.create_array(Path(folder, "unary"), data=problem.unary, chunks=(64, 64, 64, 5))
        seconds, result = timed(lambda: cc.solve(potts(da.from_zarr(Path(folder, "unary")))), 1)
        change = problem.energy(result.labels.compute()) / whole - 1
        row("volume(192) in 64³ blocks", f"{change:+.4%}", f"{seconds:.0f}", f"{in_memory:.1f}")


def _outgrown():
    import dask.array as da
    import zarr

    tile = energies.volume(48, labels=8).unary.astype(np.float64)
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


def run(_problems):
    _one_thread()
    _against_memory()
    _outgrown()
