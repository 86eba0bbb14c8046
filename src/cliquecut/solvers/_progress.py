"""The progress bar."""

import contextlib
import math
from collections.abc import Iterator

from cliquecut.solvers._clock import CLOCK
from cliquecut.solvers._control import Control


@contextlib.contextmanager
def progress_bar(run: Control) -> Iterator[None]:
    """Show the state of a run on stderr, or in the notebook. A thread of `rich` polls the run."""
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def render() -> Table:
        total = run.time_limit if math.isfinite(run.time_limit) else None
        row = Table.grid(padding=(0, 1))
        row.add_row(run.method, ProgressBar(total, run.elapsed(), width=20), Text(_describe(run)))
        return row

    # A notebook redraws one line as a terminal does; rich's own way there would need widgets.
    force_terminal = True if Console().is_jupyter else None  # None lets rich detect a terminal
    console = Console(stderr=True, force_jupyter=False, force_terminal=force_terminal)
    with Live(console=console, get_renderable=render, redirect_stdout=False):
        yield


def _describe(run: Control) -> str:
    if CLOCK.is_compiling:
        return "compiling kernels (first run only)"
    bound = f"  bound {run.bound:,.8g}" if run.bound > -math.inf else ""
    return f"energy {run.energy:,.8g}{bound}  step {run.steps}  {run.elapsed():.1f} s"
