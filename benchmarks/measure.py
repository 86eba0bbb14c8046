"""Timing, peak memory and tables."""

import ctypes
import gc
import multiprocessing
import time
from pathlib import Path


def timed(job, repeats=3):
    """The least wall time of a few runs, and the job's value. The first run also loads the kernels."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = job()
        times.append(time.perf_counter() - start)
    return min(times), value


def in_turns(jobs, repeats):
    """`timed` for each job. Taking turns spreads a machine's slow spells over all of them."""
    runs = [[timed(job, 1) for job in jobs] for _ in range(repeats)]
    return [min(each, key=lambda run: run[0]) for each in zip(*runs, strict=True)]


def _status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def peak_growth(job):
    """By how many bytes the resident size peaks above its start, and the job's value. Linux only."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _status("VmRSS")
    value = job()
    return _status("VmHWM") - before, value


def in_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def header(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
