"""Threads, memory and Dask."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

import cliquecut as cc
from benchmarks.measure import header, peak_growth, row, timed
from cliquecut.solvers._run import Run


def _serial_share(job):
    """Of the processor time that a solve on two threads takes, the share outside its parallel steps."""
    parallel, original = [0.0], Run.map

    def counted(*arguments):
        start = time.process_time()
        results = original(*arguments)
        parallel[0] += time.process_time() - start
        return results

    with mock.patch.object(Run, "map", counted):
        start = time.process_time()
        job()
        return 1 - parallel[0] / (time.process_time() - start)


def _threads(problems):
    header(
        "problem",
        "method",
        "1 thread",
        "2 threads",
        "speed-up",
        "two solves at once",
        "energy change",
        "serial share",
        "limit on 64",
    )
    cases = {
        "volume": "expansion",
        "teddy": "expansion",
        "teddy_curvature": "sospd",
        "venus": cc.TRWS(iterations=20),
    }
    for name, method in cases.items():
        problem = getattr(problems, name)()

        def job(threads, problem=problem, method=method):
            return cc.solve(problem.model(), method, threads=threads)

        # Taken in turns and often, since what a virtual machine's second core gives varies by the second.
        with ThreadPoolExecutor(2) as pool:
            ways = (lambda: job(1), lambda: job(2), lambda: list(pool.map(job, (1, 1))))
            runs = [[timed(way, 1) for way in ways] for _ in range(9)]
        (one, first), (two, second), (both, _) = (
            min(each, key=lambda run: run[0]) for each in zip(*runs, strict=True)
        )
        serial = _serial_share(lambda: job(2))
        figures = (
            f"{one:.2f}",
            f"{two:.2f}",
            f"{one / two:.2f}×",
            f"{2 * one / both:.2f}×",
            f"{second.energy / first.energy - 1:+.2%}",
        )
        row(name, second.method, *figures, f"{serial:.0%}", f"{1 / (serial + (1 - serial) / 64):.1f}×")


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


def _dask(problems):
    import dask.array as da
    import zarr

    header("Dask, two workers", "result", "seconds")
    problem = problems.volume(192)
    whole = cc.solve(problem.model(), "expansion").energy
    with tempfile.TemporaryDirectory() as folder, local_cluster() as cluster, cluster.get_client():
        zarr.create_array(Path(folder, "unary"), data=problem.unary, chunks=(64, 64, 64, 5))
        seconds, result = timed(lambda: cc.solve(potts(da.from_zarr(Path(folder, "unary")))), 1)
        change = problem.energy(result.labels.compute()) / whole - 1
        row("volume(192) in 64³ blocks", f"energy {change:+.4%} against in memory", f"{seconds:.0f}")


def run(problems):
    _threads(problems)
    problem = problems.volume(160)
    header("expansion on volume(160)", "bytes a voxel")
    for threads in (1, 2):
        growth, _ = peak_growth(
            lambda threads=threads: cc.solve(problem.model(), "expansion", threads=threads)
        )
        row(f"{threads} thread{'s' * (threads > 1)}", round(growth / np.prod(problem.unary.shape[:3])))
    _dask(problems)
