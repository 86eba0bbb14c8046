"""Telling whoever is watching that a call will take seconds to compile."""

import sys
from typing import TextIO

_NOTICE = "cliquecut: compiling kernels, which takes some seconds. `cliquecut compile` caches them all."
_is_due = True


def silence_notice() -> None:
    """Leave out the notice for the rest of this process."""
    global _is_due
    _is_due = False


def is_watched(stream: TextIO) -> bool:
    """Return True if the stream goes to a terminal or a notebook."""
    is_terminal = hasattr(stream, "isatty") and stream.isatty()  # a host's stand-in may only write
    return is_terminal or type(stream).__module__.startswith("ipykernel")


def give_notice() -> None:
    """Print the notice, at most once, and only on a terminal or in a notebook."""
    if _is_due and is_watched(sys.stderr):
        silence_notice()
        print(_NOTICE, file=sys.stderr, flush=True)
