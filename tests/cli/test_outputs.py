"""An output is replaced whole or not at all, and workers end with their parent."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import cliquecut as cc
from cliquecut.cli import main

resource = pytest.importorskip("resource")
RNG = np.random.default_rng(0)
MODEL = cc.Model(RNG.random((300, 2))).add(cc.Potts(), np.c_[:299, 1:300])
SEGMENT = "segment scores.npy --image image.npy -o"
COMMANDS = [
    *(f"solve model.uai -o {name}" for name in ("out.npy", "out.MPE")),
    *(f"{SEGMENT} out.{suffix}" for suffix in ("tif", "png", "nii", "nii.gz")),
    f"{SEGMENT} labels.png --overlay out.jpg",
]


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cc.write(MODEL, "model.uai")
    np.save("scores.npy", RNG.normal(size=(2, 12, 16)))
    np.save("image.npy", RNG.random((48, 64)))


def on_a_full_disk(work, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        return work()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_that_cannot_write_its_last_byte_keeps_the_old_file(command, capsys):
    output = Path(command.split()[-1])
    assert main(command.split()) == 0
    size = output.stat().st_size
    output.write_text("old")
    assert on_a_full_disk(lambda: main(command.split()), size - 1) == 1
    assert output.read_text() == "old"
    assert output.name in capsys.readouterr().err
    assert not list(Path().glob(".cliquecut-*"))


@pytest.mark.parametrize("name", ["out.uai", "out.uai.gz", "out.lg.xz", "out.h5"])
def test_a_model_file_keeps_its_link_and_permissions_and_survives_a_full_disk(name):
    target = Path("target")
    target.touch(0o600)
    Path(name).symlink_to(target)
    cc.write(MODEL, name)
    assert Path(name).is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert cc.read(name).n_variables == 300
    whole = target.read_bytes()
    with pytest.raises(OSError, match=name):
        on_a_full_disk(lambda: cc.write(MODEL, name), len(whole) - 20)
    assert target.read_bytes() == whole


WORKERS = {
    "pool": "from cliquecut._workers import exit_with_parent; exit_with_parent(os.getppid())",
    # The test holds this child's stdin open, as a process forked from its parent would.
    "HiGHS": "from cliquecut.solvers.programs import _highs_job; _highs_job._serve()",
}


@pytest.mark.parametrize("kind", WORKERS)
def test_a_worker_ends_when_its_parent_is_killed(kind):
    worker = f"import os, time; {WORKERS[kind]}; print(flush=True); time.sleep(120)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {worker!r}])"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", parent], env=env, **pipes) as process:
        assert process.stdout.read(1)
        (child,) = psutil.Process(process.pid).children()
        process.kill()
        # The pipe ends when the last process that can write to it does.
        try:
            subprocess.run(["cat"], stdin=process.stdout, stdout=subprocess.DEVNULL, timeout=60, check=True)
        except subprocess.TimeoutExpired:
            child.kill()
            raise
