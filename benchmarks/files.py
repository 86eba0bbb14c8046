"""The automatic method on public model files, with 10 s each, beside toulbar2."""

import json
import lzma
import re
import tempfile
from pathlib import Path

import numpy as np

import cliquecut as cc
from benchmarks import energies, peers
from benchmarks.bounds import warm_up
from benchmarks.measure import header, in_new_process, row, timed
from cliquecut.problem._problem import prepare

LIMIT = 10
PRECISION = 3e-4  # of the listed optima


def _toulbar2(path, model):
    """It gets a copy without comments, and under the header MARKOV, lest it renormalise the tables."""
    text = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    allowed = np.isfinite(prepare(model).unary.dense())
    evidence = {int(i): int(allowed[i].argmax()) for i in np.flatnonzero(allowed.sum(axis=1) == 1)}
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name.removesuffix(".xz"))
        copy.write_bytes(re.sub(rb"#.*", b"", text).replace(b"BAYES", b"MARKOV", 1))
        seconds, labels = in_new_process(_timed_toulbar2, copy, evidence)
    proved = seconds < LIMIT  # it stops early only when its search is complete
    return f"{np.inf if labels is None else model.energy(labels):.4f}{'*' * proved}", f"{seconds:.1f}"


def _timed_toulbar2(path, evidence):
    return timed(lambda: peers.toulbar2(path, evidence, LIMIT), 1)


def _uai(folder):
    header("not proved by us", "listed (* proved)", "energy", "bound", "toulbar2", "its seconds")
    reached, proved, their_proofs, others = 0, 0, 0, []
    for name, known in json.loads((folder / "reference.json").read_text()).items():
        model = cc.read(folder / name, known["evidence"] and folder / known["evidence"])
        result, listed = cc.solve(model, time_limit=LIMIT, threads=1), known["best_energy"]
        assert result.lower_bound <= listed + 1e-6, f"a false bound on {name}"
        if known["optimal"]:
            reached += result.energy <= listed + PRECISION
            proved += result.status == "optimal"
        else:
            others.append((result.energy - listed) / abs(listed))
        ours = f"{result.energy:.4f}{'*' * (result.status == 'optimal')}", f"{result.lower_bound:.4f}"
        theirs = _toulbar2(folder / name, model)
        their_proofs += theirs[0].endswith("*")
        if result.status != "optimal":
            row(name, f"{listed:.4f}{'*' * known['optimal']}", *ours, *theirs)
    print(f"\nOf the proved optima: {reached} reached, {proved} proved. toulbar2 proved {their_proofs}.")
    print("The others, against the listed energy:", ", ".join(f"{change:+.2%}" for change in others))


def _loading():
    rng = np.random.default_rng(0)
    model = cc.Model(rng.random((12_500, 20)))
    model.add(cc.Tables(rng.random((12_500, 20, 20))), [(i, (i + 1) % 12_500) for i in range(12_500)])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.uai")
        cc.write(model, path)
        print(
            f"\nReading {path.stat().st_size / 1e6:.0f} MB of UAI: {timed(lambda: cc.read(path), 2)[0]:.1f} s"
        )


def run(problems):
    warm_up("auto")
    _uai(problems.DATA / "uai")
    header("model", "status", "energy", "bound", "seconds", "method")
    models = {
        "triplepoint4": cc.read(problems.DATA / "opengm/triplepoint4-plain-ring.h5"),
        "camera_foe": energies.camera_foe().model(),
        "venus": problems.venus().model(),
    }
    for name, model in models.items():
        result = cc.solve(model, time_limit=LIMIT, threads=1)
        row(
            name,
            result.status,
            f"{result.energy:,.4f}",
            f"{result.lower_bound:,.4f}",
            f"{result.time:.1f}",
            result.method,
        )
    _loading()
