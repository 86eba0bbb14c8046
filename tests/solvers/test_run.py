"""Run control: limits, callbacks, Ctrl-C, progress and the kernel cache."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import cliquecut as cc


@pytest.fixture
def model():
    unary = np.random.default_rng(0).random((40, 40, 6))
    return (
        cc.Model(unary)
        .add(cc.Potts(), cc.Stencil([(0, 0), (0, 1)]), 0.3)
        .add(cc.Potts(), cc.Stencil([(0, 0), (1, 0)]), 0.3)
    )


def test_no_time_returns_the_start(model):
    result = cc.solve(model, init=np.ones(model.shape), time_limit=0)
    assert result.status == "time_limit"
    assert (result.labels == 1).all()


def test_the_callback_sees_true_results_and_can_stop(model):
    seen = []
    result = cc.solve(model, callback=lambda so_far: seen.append(so_far) or len(seen) == 3)
    assert (result.status, len(seen), result.energy) == ("stopped", 3, seen[-1].energy)
    assert all(so_far.status == "running" and so_far.energy == model.energy(so_far.labels) for so_far in seen)


def test_ctrl_c_carries_the_best_result(model, callbacks_at_steps_only):
    with pytest.raises(KeyboardInterrupt) as caught:
        cc.solve(model, callback=lambda _: signal.raise_signal(signal.SIGINT))
    result = caught.value.result
    assert result.status == "stopped"
    assert result.energy == model.energy(result.labels) < result.history[0].energy


def test_progress_goes_to_stderr(model, capsys):
    cc.solve(model, "SoSPD", progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "energy" in err


@pytest.mark.parametrize(
    "arguments",
    [
        {"method": "expnsion"},
        {"init": [0]},
        {"time_limit": -1},
        {"time_limit": np.nan},
        {"seed": 0.5},
        {"threads": 0},
        {"callback": 1},
    ],
)
def test_bad_arguments_are_named(model, arguments):
    with pytest.raises((ValueError, TypeError), match=next(iter(arguments))):
        cc.solve(model, **arguments)


SMALL_JOB = """
import cliquecut as cc, sys
assert cc.Model([[0, 1], [1, 0]]).add(cc.Potts(), [(0, 1)], 3).energy([0, 1]) == 3
assert not {"matplotlib", "skimage", "rich", "typer", "scipy.sparse", "h5py", "highspy"} & set(sys.modules)
from cliquecut.model._cliques import total_cost
print(sum(total_cost.stats.cache_hits.values()))
"""


def cache_hits(folder):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder)}
    return int(subprocess.check_output([sys.executable, "-c", SMALL_JOB], env=environment))


def test_the_kernel_cache_is_used_and_survives_damage(tmp_path):
    assert [cache_hits(tmp_path), cache_hits(tmp_path)] == [0, 1]
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert cache_hits(tmp_path) == 0


def test_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    assert cache_hits(tmp_path / "file") == 0
