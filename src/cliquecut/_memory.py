"""Refusing work that cannot fit in memory, before any is allocated."""

from cliquecut._host import group_free_bytes
from cliquecut._limits import TooLarge

_TRIFLE = 2**28


class ShortOfMemory(TooLarge):
    """A request is within the limits, but would not fit in the memory that is free now."""


def available_bytes() -> int:
    """What the machine has free, within the limits of the container or job, and of the process."""
    import psutil

    free, process = [psutil.virtual_memory().available, group_free_bytes()], psutil.Process()
    if (
        hasattr(psutil, "RLIMIT_AS")
        and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY
    ):
        free.append(limit - process.memory_info().vms)
    return max(0, int(min(free)))


def spare_bytes(needed: float, wanted: float, what: str, remedy: str) -> float:
    """Raise unless `needed` bytes are free. Returns how much of `wanted` can be had on top."""
    if needed + wanted <= _TRIFLE:
        return wanted
    free = available_bytes()
    if needed > free:
        raise ShortOfMemory(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, but {free / 1e9:.1f} GB is free; {remedy}"
        )
    return min(wanted, (free - needed) / 2)
