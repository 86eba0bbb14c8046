"""The cores and memory that this process is granted, by Docker, Slurm or systemd through control groups.

A limit binds whether it is set on the process's own group or on any group above it. psutil knows of no
group, and the counts of Dask and joblib look at one level only.
"""

import math
import os
from collections.abc import Iterator

_MEMBERSHIP = "/proc/self/cgroup"
_MOUNT = "/sys/fs/cgroup"

# By version of cgroups: the files of the limit and the usage, and the prefix of totals in memory.stat.
_MEMORY_FILES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    2: ("memory.max", "memory.current", ""),
}


def usable_cores() -> int:
    """Return the number of cores that the process may run on, or its CPU quota, rounded up, if less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for version, group in _groups("cpu"):
        if version == 2:
            quota, _, period = _read(f"{group}/cpu.max").partition(" ")
        else:
            quota = _read(f"{group}/cpu.cfs_quota_us")
            period = _read(f"{group}/cpu.cfs_period_us") if quota.isdigit() else ""
        if quota.isdigit() and period.isdigit():  # no limit is "max" or -1
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return max(1, cores)


def group_free_bytes() -> float:
    """Return the bytes left under the tightest group's limit, or inf. Cached files count as free."""
    free = math.inf
    for version, group in _groups("memory"):
        limit_file, usage_file, prefix = _MEMORY_FILES[version]
        limit = _read(f"{group}/{limit_file}")
        if limit.isdigit():
            words = _read(f"{group}/memory.stat").split()
            statistics = dict(zip(words[::2], words[1::2], strict=False))
            cached = sum(int(statistics.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))
            used = int(_read(f"{group}/{usage_file}") or 0)
            free = min(free, int(limit) - max(0, used - cached))
    return free


def _groups(controller: str) -> Iterator[tuple[int, str]]:
    """Yield the cgroup version and the folder of the process's group, and of each group above it.

    A container may be told its path on the host but have its own group mounted as the root. The folders below
    the root then do not exist.
    """
    lines = [line.split(":", 2) for line in _read(_MEMBERSHIP).splitlines()]
    paths = {line[1]: line[2] for line in lines if len(line) == 3}
    # Version 1 mounts each set of controllers by itself, and links each one's name to it.
    listed = next((names for names in paths if controller in names.split(",")), "")
    if listed:
        version = 1
        mounts = {f"{_MOUNT}/{listed}", f"{_MOUNT}/{controller}"}
    else:
        version = 2
        mounts = {_MOUNT}
    steps = [step for step in paths.get(listed, "").split("/") if step]
    for mount in mounts:
        for depth in range(len(steps) + 1):
            yield version, "/".join([mount, *steps[:depth]])


def _read(path: str) -> str:
    """Return the text of a file, or "" if this system lacks it."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the cost of each solve's look)
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""
