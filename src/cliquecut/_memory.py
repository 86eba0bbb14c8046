"""Refusing work that cannot fit in memory, before any is allocated."""

from cliquecut._host import group_free_bytes
from cliquecut._limits import TooLarge

# Up to this many bytes are granted without asking the system, which would slow small solves. It is a round
# choice.
_UNCHECKED_BYTES = 2**28


class ShortOfMemory(TooLarge):
    """A request is within the limits, but would not fit in the memory that is free now."""


def available_bytes() -> int:
    """Return the free memory, within the limits of the container or job and of the process."""
    import psutil

    free = min(psutil.virtual_memory().available, group_free_bytes())
    if hasattr(psutil, "RLIMIT_AS"):  # the limit on address space, which only some systems have
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            free = min(free, limit - process.memory_info().vms)
    return max(0, int(free))


def spare_bytes(needed: float, wanted: float, what: str, remedy: str) -> float:
    """Check that `needed` bytes are free, and return how many of `wanted` more can be had.

    The extra is at most half of what is then left.

    Raises:
        ShortOfMemory: too little is free. The message names `what` needs it, and a `remedy`.
    """
    if needed + wanted <= _UNCHECKED_BYTES:
        return wanted
    free = available_bytes()
    if needed > free:
        raise ShortOfMemory(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, but {free / 1e9:.1f} GB is free; {remedy}"
        )
    return min(wanted, (free - needed) / 2)
