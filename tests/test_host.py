"""Containers, batch jobs, unusual installs and consoles."""

import compileall
import io
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cliquecut as cc
from cliquecut import _host
from cliquecut._files import replacing
from cliquecut._memory import available_bytes
from cliquecut.cli import main
from cliquecut.cli._output import check_output


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Lay out control groups on a machine of 64 cores."""
    monkeypatch.setattr(_host, "_MEMBERSHIP", str(tmp_path / "membership"))
    monkeypatch.setattr(_host, "_MOUNT", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    def write(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def quota_v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("", {}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/job:7/step", {"job:7/cpu.max": "300000 100000", "job:7/step/cpu.max": "max 100000"}, 3),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/", quota_v1("cpu,cpuacct", 400000), 4),
        ("2:cpuacct,cpu:/slurm/job", quota_v1("cpu", -1) | quota_v1("cpu/slurm/job", 500000), 5),
    ],
)
def test_cores(groups, membership, files, cores):
    groups(membership, files)
    assert _host.usable_cores() == cores


@pytest.mark.parametrize(
    ("membership", "files", "free"),
    [
        ("0::/", {"memory.max": "max", "memory.current": 5}, math.inf),
        ("0::/", {"memory.max": 900, "memory.current": 700}, 200),
        (
            "0::/",
            {"memory.max": 900, "memory.current": 700, "memory.stat": "active_file 100\ninactive_file 50"},
            350,
        ),
        ("0::/a/b", {"a/memory.max": 900, "a/memory.current": 800, "a/b/memory.max": 500}, 100),
        ("0::/a/b", {"a/memory.max": 900, "a/b/memory.max": 500, "a/c/memory.max": 1}, 500),
        (
            "4:memory:/docker/abc\n0::/",
            {
                "memory/memory.limit_in_bytes": 900,
                "memory/memory.usage_in_bytes": 700,
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 50",
            },
            250,
        ),
    ],
)
def test_memory(groups, membership, files, free):
    groups(membership, files)
    assert _host.group_free_bytes() == free
    assert 0 < available_bytes() <= free


PRICE = (
    "import cliquecut as cc; print(cc.Model([[0, 1], [1, 0]]).add(cc.Potts(), [(0, 1)], 3).energy([0, 1]))"
)


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)


@pytest.mark.parametrize("form", ["zip", "pyc"])
def test_a_package_without_source_files_runs_from_the_cache(tmp_path, form):
    assert cc.Model([[0, 1], [1, 0]]).add(cc.Potts(), [(0, 1)], 3).energy([0, 1]) == 3
    place = tmp_path / "app"
    shutil.copytree(Path(cc.__file__).parent, place / "cliquecut", ignore=shutil.ignore_patterns("*.pyc"))
    if form == "zip":
        place = shutil.make_archive(str(place), "zip", place)
    else:
        compileall.compile_dir(place, legacy=True, quiet=1)
        for path in place.rglob("*.py"):
            path.unlink()
    hits = "; print(len(cc.model._cliques.total_cost.stats.cache_hits), cc.__file__)"
    done = python("-c", PRICE + hits, PYTHONPATH=str(place))
    assert done.stdout.startswith(f"3.0\n1 {place}"), done.stderr


def test_without_the_compiler_the_package_imports_and_says_what_it_needs(tmp_path):
    (tmp_path / "m.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 1 2 3 4")
    assert "JitDisabled: cliquecut cannot" in python("-c", PRICE, NUMBA_DISABLE_JIT="1").stderr
    done = python("-m", "cliquecut", "solve", tmp_path / "m.uai", NUMBA_DISABLE_JIT="1")
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "NUMBA_DISABLE_JIT" in done.stderr


def test_a_name_that_the_console_cannot_show_is_escaped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("l.npy", [[0, 1]])
    Path("c.txt").write_text("a\nb\n猫\n", encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["learn", "l.npy", "--classes", "c.txt", "-o", "c.csv"]) == 0
    assert rb"\u732b" in sys.stdout.buffer.getvalue()


def test_a_draft_has_ordinary_permissions_and_leaves_nothing_behind(tmp_path):
    path = tmp_path / "out"
    with replacing(path) as draft:
        (draft.parent / "plain").mkdir()
        assert draft.parent.stat().st_mode == (draft.parent / "plain").stat().st_mode
        draft.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    check_output(path, None)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_denied_folder_is_tried_once(tmp_path, monkeypatch):
    tries = []

    def deny(path, *_):
        tries.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", deny)
    with pytest.raises(PermissionError, match=r"out\.png"), replacing(tmp_path / "out.png"):
        pass
    with pytest.raises(ValueError, match=r"out\.png: Access is denied"):
        check_output(tmp_path / "out.png", None)
    assert len(tries) == 2
