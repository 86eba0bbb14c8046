"""Small models beside bkgco, on one thread, model building included"""

import cliquecut as cc
from benchmarks import jobs
from benchmarks.chart import record
from benchmarks.measure import header, in_turns, row


def run(_problems):
    header("models", "call", "µs each", "bkgco", "speed", "our energy against its")
    for name, many in (
        ("128 variables", jobs.tiny_meshes()),
        ("968 variables", [jobs.small_mesh(seed=s) for s in range(100)]),
    ):
        calls = {
            "bkgco": lambda many=many: [job.specialist() for job in many],
            "solve": lambda many=many: [cc.solve(job.model(), "expansion").labels for job in many],
            "solve_many": lambda many=many: [
                r.labels for r in cc.solve_many([job.model() for job in many], "expansion", threads=1)
            ],
            "solve, auto": lambda many=many: [cc.solve(job.model(), threads=1).labels for job in many],
        }
        runs = dict(zip(calls, in_turns(calls.values(), 5), strict=True))
        seconds = {call: total / len(many) for call, (total, _) in runs.items()}
        energy = {
            call: sum(job.energy(x) for job, x in zip(many, runs[call][1], strict=True)) for call in calls
        }
        for call in list(calls)[1:]:
            speed = record("small models", f"{name}, {call}", "bkgco", seconds["bkgco"] / seconds[call])
            times = (f"{seconds[each] * 1e6:,.0f}" for each in (call, "bkgco"))
            row(name, call, *times, speed, f"{energy[call] / energy['bkgco'] - 1:+.2%}")
