"""Seconds from a time limit, a wish of the callback or Ctrl-C until `solve` returns, and then until exit."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np

import cliquecut as cc
from benchmarks.measure import header, row

MOMENTS = (0.4, 1.5)  # seconds into the solve; the worst is reported
WAYS = ("time_limit", "callback", "Ctrl-C")
PATCH = cc.Stencil([(0, 0), (0, 1), (1, 0), (1, 1)])


# Each model has a small twin, which loads the same kernels beforehand.
def grid(rng, small):
    side = 40 if small else 1000
    return cc.Model(rng.random((side, side, 16), np.float32)).add(cc.Potts(), cc.Neighbors(4), 0.4)


def repulsive(rng, small):
    side = 40 if small else 800  # its linear program is near the limit of size
    model = cc.Model(rng.random((side, side, 2))).add(cc.Potts(), cc.Neighbors(8), -0.5)
    return model.add(cc.Potts(), cc.Stencil([(0, 0), (0, 2)]), -0.3)


def experts(rng, small):
    side, n_labels = (6, 3) if small else (100, 60)
    prior = cc.FieldOfExperts(rng.normal(size=(3, 4)) / 10, [1, 1, 1])
    return cc.Model(rng.random((side, side, n_labels))).add(prior, PATCH)


def dense(rng, small):
    n = 14 if small else 100
    edges = list(itertools.combinations(range(n), 2))
    return cc.Model(rng.random((n, 6))).add(cc.Tables(rng.random((len(edges), 6, 6))), edges)


def label_sets(rng, small):
    side, n_labels = (8, 4) if small else (150, 16)
    model = cc.Model(rng.random((side, side, n_labels))).add(cc.Potts(), cc.Neighbors(4), 0.4)
    return model.add(cc.LabelSetFunction(lambda used: side * len(used) ** 1.5))


def chunked(rng, small):
    import dask.array as da

    side = 40 if small else 1500
    unary = da.from_array(rng.random((side, side, 16), np.float32), (side // 3, side // 3, -1))
    return cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.4)


METHODS = {
    "sospd, guaranteed": cc.SoSPD(guaranteed=True),
    "exact, full": cc.Exact(formulation="full"),
    "blocks of expansion": cc.Blocks(),
    "blocks of trws": cc.Blocks(method="trws"),
}
CASES = {
    grid: ("auto", "expansion", "swap", "fusion", "sospd", "sospd, guaranteed", "trws", "bp", "exact"),
    repulsive: ("auto", "expansion", "lp"),
    experts: ("auto", "sospd", "sospd, guaranteed", "trws"),
    dense: ("auto", "lp", "exact", "exact, full"),
    label_sets: ("auto", "lp", "exact"),
    chunked: ("blocks of expansion", "blocks of trws"),
}


def _stop_one(model_name, method_name, way, moment):
    """In a process of its own: print how late `solve` returned (nan if it was early), and when."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    build, method, moment = globals()[model_name], METHODS.get(method_name, method_name), float(moment)
    cc.solve(build(np.random.default_rng(0), True), method, time_limit=0.5)
    model = build(np.random.default_rng(0), False)
    # With a distant limit, "auto" keeps working.
    options, due = {"time_limit": moment if way == "time_limit" else 60}, time.monotonic() + moment
    if way == "callback":
        options["callback"] = lambda _: time.monotonic() > due
    press = threading.Timer(moment, os.kill, (os.getpid(), signal.SIGINT))
    try:
        if way == "Ctrl-C":
            press.start()
        cc.solve(model, method, **options)
        press.cancel()
    except KeyboardInterrupt:
        pass
    now = time.monotonic()
    print(now - due if now > due else "nan", now)


def _measure(*arguments):
    command = [sys.executable, "-m", "benchmarks.stopping", *map(str, arguments)]
    late, returned = map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    return late, time.monotonic() - returned


def run(_problems=None):
    header("model", "method", *WAYS, "exit")
    for build, methods in CASES.items():
        for method in methods:
            _measure(build.__name__, method, "time_limit", MOMENTS[-1])  # compiles what the twin misses
            times = np.array([[_measure(build.__name__, method, way, at) for at in MOMENTS] for way in WAYS])
            worst = *np.fmax.reduce(times[..., 0], axis=1), times[..., 1].max()
            row(build.__name__, method, *("done first" if np.isnan(t) else f"{t:.2f}" for t in worst))


if __name__ == "__main__":
    _stop_one(*sys.argv[1:])
