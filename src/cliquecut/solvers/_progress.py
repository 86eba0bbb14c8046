"""The line that shows a run's progress."""

import contextlib
import math
import shutil
import sys
import threading
from collections.abc import Iterator

from cliquecut._jit import is_watched
from cliquecut.solvers._clock import CLOCK
from cliquecut.solvers._control import Control

_INTERVAL = 0.25  # in seconds, between two drawings
_BAR_WIDTH = 10  # in characters


@contextlib.contextmanager
def progress_bar(run: Control) -> Iterator[None]:
    """Show the state of a run on stderr. A terminal or a notebook sees it change; a log gets the last one."""
    stream = sys.stderr
    is_live = is_watched(stream)
    done = threading.Event()
    longest = 0

    def draw() -> None:
        nonlocal longest
        line = _describe(run)
        longest = max(longest, len(line))
        width = shutil.get_terminal_size().columns - 1  # a line that wraps cannot be drawn over
        print("\r" + line.ljust(longest)[:width], end="", file=stream, flush=True)

    def keep_drawing() -> None:
        while is_live and not done.wait(_INTERVAL):
            draw()

    thread = threading.Thread(target=keep_drawing, name="cliquecut-progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        print(("\r" if is_live else "") + _describe(run).ljust(longest), file=stream)


def _describe(run: Control) -> str:
    """Return the line, with what matters most at the front, since a narrow terminal cuts off the end."""
    if CLOCK.is_compiling:
        return "compiling kernels (first run only)"
    parts = [f"{run.elapsed():.1f} s", f"energy {run.energy:,.8g}"]
    if 0 < run.time_limit < math.inf:
        filled = round(_BAR_WIDTH * min(run.elapsed() / run.time_limit, 1))
        parts.insert(0, f"[{'#' * filled:{_BAR_WIDTH}}]")
    if run.bound > -math.inf:
        parts.append(f"bound {run.bound:,.8g}")
    return "  ".join([*parts, f"step {run.steps}", run.method])
