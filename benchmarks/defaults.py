"""The default call on jobs where expansions fail, beside each job's specialist, on one thread"""

import cliquecut as cc
from benchmarks import jobs, peers
from benchmarks.chart import record
from benchmarks.measure import header, row, timed
from benchmarks.problem_set import skipped

SPECIALISTS = {
    "layers": "one cut, PyMaxflow",
    "nested": "one cut, PyMaxflow",
    "total_variation": "eight cuts, PyMaxflow",
    "quadratic": "jumps, PyMaxflow",
    "unwrapping": "jumps, PyMaxflow",
    "max_cut": "dwave-samplers' annealer",
    "spin_glass": "dwave-samplers' annealer",
    "clustering": "the planted answer",
}


def _compare(name, job, peer):
    seconds, result = timed(lambda: cc.solve(job.model(), threads=1))
    energy, theirs = job.energy(result.labels), ("", "", "")
    if job.specialist is not None:
        peer_seconds, labels = timed(job.specialist, 2)
        change = (energy - job.energy(labels)) / abs(job.energy(labels))
        theirs = peer, f"{peer_seconds:.2f}" * (peer_seconds > 1e-3), f"{round(change, 4) + 0:+.2%}"
        if peer_seconds > 1e-3:
            record("other jobs", name, peer.split(", ")[-1], peer_seconds / seconds)
    row(
        name,
        result.method,
        result.status,
        f"{energy:,.1f}",
        f"{result.lower_bound:,.1f}",
        f"{seconds:.2f}",
        *theirs,
    )


def run(problems):
    header(
        "job",
        "method",
        "status",
        "energy",
        "bound",
        "seconds",
        "specialist",
        "seconds",
        "our energy against its",
    )
    for name, peer in SPECIALISTS.items():
        _compare(name, getattr(jobs, name)(), peer)
    if problems is None:
        skipped("3096.bmp.h5 and venus")
    else:
        model, venus = cc.read(problems.DATA / "opengm/3096.bmp.h5"), problems.venus()
        _compare("3096.bmp.h5", jobs.Job(lambda: model, model.energy, None), None)
        swap = jobs.Job(venus.model, venus.energy, lambda: peers.bkgco(venus, "swap"))
        _compare("venus, default", swap, "bkgco's swap")
