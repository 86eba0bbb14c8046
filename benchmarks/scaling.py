"""A voxel's cost on one thread; then time and memory at 1, 10 and 100 times the size, on two."""

import dataclasses

import numpy as np

import cliquecut as cc
from benchmarks import energies
from benchmarks.measure import header, peak_growth, row, timed


def _tiled(problem, repeats):
    return dataclasses.replace(problem, unary=np.tile(problem.unary, (*repeats, 1)))


def _cost_of_a_voxel(cube):
    header("method", "µs a voxel, of a million", "of ten million", "bytes a voxel, of ten million")
    large = _tiled(cube, (5, 2, 1))
    for method in ("expansion", "auto"):
        small_seconds, _ = timed(lambda m=method: cc.solve(cube.model(), m, threads=1))
        growth, (seconds, _) = peak_growth(
            lambda m=method: timed(lambda: cc.solve(large.model(), m, threads=1), 1)
        )
        row(method, f"{small_seconds:.2f}", f"{seconds / 10:.2f}", round(growth / 1e7))


def run(_problems):
    cube = energies.volume(100)
    cube = dataclasses.replace(cube, unary=cube.unary.astype(np.uint8))
    _cost_of_a_voxel(cube)
    header("method", "variables", "seconds", "µs each", "peak MB", "bytes each")
    curved = energies.motorcycle_curvature()
    cases = (
        ("expansion", cube, [(1, 1, 1), (5, 2, 1), (5, 5, 4)]),
        (
            "sospd",
            dataclasses.replace(curved, unary=curved.unary[50:150, 60:160]),
            [(1, 1), (5, 2), (10, 10)],
        ),
        (cc.TRWS(iterations=5), energies.volume(40), [(1, 1, 1), (5, 2, 1), (5, 5, 4)]),
    )
    for method, problem, sizes in cases:
        cc.solve(problem.model(), method)
        for repeats in sizes:
            large = _tiled(problem, repeats)
            growth, (seconds, result) = peak_growth(
                lambda p=large, m=method: timed(lambda: cc.solve(p.model(), m), 1)
            )
            n = result.labels.size
            row(
                result.method,
                f"{n:,}",
                f"{seconds:.1f}",
                f"{seconds / n * 1e6:.1f}",
                round(growth / 1e6),
                round(growth / n),
            )
