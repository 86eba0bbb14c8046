"""Candidates: mesh texturing against bkgco's sparse mode, on one thread"""

import cliquecut as cc
from benchmarks.chart import record
from benchmarks.jobs import texturing
from benchmarks.measure import header, in_new_process, peak_growth, row, timed

SIZES = ((350, 2000), (700, 2000), (350, 8000))  # side and views: then 4 times the faces, and the views


def _ours(side, views):
    """Candidates, seconds, peak bytes and energy. Building the model counts, as it does for the peer."""
    cc.solve(texturing(60, 200).model(), threads=1)  # loads the kernels
    job = texturing(side, views)

    def solve():
        return cc.solve(job.model(), threads=1).labels

    peak, labels = peak_growth(solve)
    return len(job.model()._unary.values), timed(solve)[0], peak, job.energy(labels)


def _peer(side, views):
    job = texturing(side, views)
    seconds, labels = timed(job.specialist)
    return seconds, job.energy(labels)


def run(_problems):
    header("faces", "views", "candidates", "seconds", "bytes a candidate", "bkgco", "speed", "energy")
    for side, views in SIZES:
        count, seconds, peak, energy = in_new_process(_ours, side, views)
        peer_seconds, peer_energy = in_new_process(_peer, side, views)
        if (side, views) == SIZES[0]:
            record("many labels", "texturing", "bkgco, sparse", peer_seconds / seconds)
        row(
            f"{2 * side**2:,}",
            f"{views:,}",
            f"{count:,}",
            f"{seconds:.2f}",
            f"{peak / count:.0f}",
            f"{peer_seconds:.2f}",
            f"{peer_seconds / seconds:.1f}×",
            f"{energy / peer_energy - 1:+.2%}",
        )
