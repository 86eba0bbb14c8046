"""One sum-of-submodular cut on image patches, model building included"""

from functools import partial

import numpy as np
from skimage import data

import cliquecut as cc
from benchmarks.measure import header, in_turns, row


def _costs(side, window, strength, is_whole):
    """A noisy silhouette, and a concave cost on its patches: of the boundary's length, or of the count."""
    corner = (512 - side) // 2
    truth = data.camera()[corner : corner + side, corner : corner + side] > 110
    seen = truth + np.random.default_rng(0).normal(0, 0.8, truth.shape)
    unary = 1000 * np.abs(seen[..., None] - np.arange(2))
    patches = np.indices((2,) * window**2).reshape(window, window, -1)
    length = sum(np.abs(np.diff(patches, axis=axis)).sum(axis=(0, 1)) for axis in (0, 1))
    count = patches.sum(axis=(0, 1))
    table = 500 * np.sqrt(length) if window == 2 else 60 * np.sqrt(count * (window**2 - count))
    table = strength * table.reshape((2,) * window**2)
    return (unary.round().astype(np.int64), table.round()) if is_whole else (unary, table)


# name: the image's side, the patch's side, a factor on the patches' cost, and whether costs are integers
INSTANCES = {
    "2×2 patches, 500×500": (500, 2, 1, True),
    "the same with floats": (500, 2, 1, False),
    "2×2 patches, 300×300, three times as strong": (300, 2, 3, True),
    "3×3 patches, 100×100": (100, 3, 1, True),
}


def _solve(unary, potential, window):
    model = cc.Model(unary).add(potential, cc.Stencil(list(np.ndindex(window, window))))
    return cc.solve(model, "sospd", threads=1)


def run(_problems):
    header("instance", "energy", "status", "seconds", "with a table for each patch")
    for name, (side, window, strength, is_whole) in INSTANCES.items():
        unary, table = _costs(side, window, strength, is_whole)
        copies = np.broadcast_to(table, ((side - window + 1) ** 2, *table.shape))
        jobs = [partial(_solve, unary, each, window) for each in (cc.Table(table), cc.Tables(copies))]
        (seconds, result), (unshared_seconds, unshared) = in_turns(jobs, 3)
        assert np.isclose(result.energy, unshared.energy, rtol=1e-9)
        row(name, f"{result.energy:,.0f}", result.status, f"{seconds:.3f}", f"{unshared_seconds:.3f}")
