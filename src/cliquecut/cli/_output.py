"""What every command does with its output: check the path early, write whole files, and report."""

import contextlib
import json
import math
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from cliquecut._extras import optional_import
from cliquecut._files import new_draft_folder, replacing, through_memory
from cliquecut._jit import is_watched
from cliquecut.vision._job import Job
from cliquecut.vision.files import file_of

Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON, with null for infinity.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop solving after this long.")]
Threads = Annotated[int | None, typer.Option(metavar="N", help="The most cores to use. [default: all]")]
_FIGURES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
INTERRUPTED_STATUS = 130  # the shells' exit status for Ctrl-C: 128 + SIGINT


def output_option(help_text: str) -> Any:
    """Declare a command's `-o` option."""
    return typer.Option("--output", "-o", metavar="FILE", help=help_text)


def printable(text: str) -> str:
    """Escape control characters, so that the text cannot act on a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def check_output(path: Path, suffixes: Sequence[str] | None, inputs: Iterable[Path | None] = ()) -> None:
    """Raise now for anything that would stop `path` from being written later.

    Args:
        suffixes: the endings that the name may have; None allows any.
        inputs: the command's other files, which must not be overwritten.
    """
    if suffixes is not None and not path.name.lower().endswith(tuple(suffixes)):
        raise ValueError(f"cannot write {path}: expected a name that ends in {', '.join(suffixes)}")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    for source in map(file_of, filter(None, inputs)):
        if os.path.realpath(source) == os.path.realpath(path) or (
            path.exists() and source.exists() and path.samefile(source)
        ):
            raise ValueError(f"cannot write {path}: this command already uses that file")
    try:
        new_draft_folder(path).rmdir()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None


def check_figure(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Raise now for anything that would stop a figure from being drawn and written later."""
    check_output(path, _FIGURES, inputs)
    with optional_import():
        import matplotlib  # noqa: F401


def write_figure(path: Path, figure: Any) -> None:
    """Write a Matplotlib figure in the format that the name ends in."""
    with replacing(path) as draft, through_memory(draft) as file:
        figure.savefig(file, format=path.name.rpartition(".")[2].lower())


def note(text: str) -> None:
    """Print a remark on stderr."""
    print(f"cliquecut: note: {printable(text)}", file=sys.stderr)


@contextlib.contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Print each warning as a note, without a source line."""
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        yield


def shows_progress() -> bool:
    """Return True if someone would see progress bars."""
    return is_watched(sys.stderr)


def new_job(time_limit: float | None, threads: int | None = None) -> Job:
    """Make a job that shows progress if someone would see it."""
    return Job(time_limit, shows_progress(), threads)


@contextlib.contextmanager
def keep_output_on_interrupt(job: Job) -> Iterator[None]:
    """Suppress Ctrl-C if the job has an output, so that the command goes on to write it."""
    try:
        yield
    except KeyboardInterrupt:
        if job.output is None:
            raise


def report_job(job: Job, as_json: bool, *, energy: float | None = None, **more: Any) -> None:
    """Print a job's status, energy and time, and then `more`. The energy is by default the last solve's."""
    status: str = job.results[-1].status
    if job.interrupted:
        status = "stopped"
    elif any(result.status == "time_limit" for result in job.results):
        status = "time_limit"
    if energy is None:
        energy = job.results[-1].energy
    report({"status": status, "energy": energy, "time": round(job.time, 3), **more}, as_json)


def report(summary: dict[str, Any], as_json: bool) -> None:
    """Print a summary as a table or as JSON. If its status is "stopped", exit as after Ctrl-C."""
    if as_json:
        print(json.dumps({key: _json_value(value) for key, value in summary.items()}, default=str))
    else:
        width = max(map(len, summary))
        for key, value in summary.items():
            unit = " s" if key == "time" else ""
            print(f"{key.replace('_', ' '):{width}}  {_table_text(value)}{unit}")
    if summary.get("status") == "stopped":
        raise typer.Exit(INTERRUPTED_STATUS)


def _json_value(value: Any) -> Any:
    """Replace infinity and NaN, which JSON lacks, by None."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _table_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, list):
        value = ", ".join(map(str, value)) or "none"
    return printable(str(value))
