"""Two threads against one"""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import cliquecut as cc
from benchmarks import energies
from benchmarks.measure import header, in_turns, row
from benchmarks.problem_set import available
from cliquecut.solvers._run import Run

CASES = {
    "volume": ["expansion", "auto"],
    "motorcycle": ["expansion", "auto"],
    "teddy": ["expansion", "auto"],
    "teddy_curvature": ["sospd"],
    "motorcycle_swap": [cc.TRWS(iterations=20)],
}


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


def _compare(name, job):
    with ThreadPoolExecutor(2) as pool:
        ways = (lambda: job(1), lambda: job(2), lambda: list(pool.map(job, (1, 1))))
        (one, result), (two, _), (both, _) = in_turns(ways, 5)
    gains = f"{one / two:.2f}×", f"{2 * one / both:.2f}×"
    row(name, result.method, f"{one:.2f}", f"{two:.2f}", *gains, f"{_serial_share(lambda: job(2)):.1%}")


def run(problems):
    header("problem", "method", "1 thread", "2 threads", "gain", "two solves at once", "serial share")
    for name, problem in available(CASES, problems):
        for method in CASES[name]:
            _compare(name, lambda threads, p=problem, m=method: cc.solve(p.model(), m, threads=threads))
    large = energies.volume(200)
    share = _serial_share(lambda: cc.solve(large.model(), "expansion", threads=2))
    print(f"\nSerial share on volume(200): {share:.1%}")
