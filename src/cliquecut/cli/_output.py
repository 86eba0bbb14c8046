"""What every command does with its output: check the path early, write whole files, and report."""

import contextlib
import json
import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from cliquecut._files import new_draft_folder, replacing, through_memory
from cliquecut.vision._job import Job

Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop solving after this long.")]
Threads = Annotated[int | None, typer.Option(metavar="N", help="The most cores to use. [default: all]")]
FIGURES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def output_option(help_text: str) -> Any:
    return typer.Option("--output", "-o", metavar="FILE", help=help_text)


def printable(text: str) -> str:
    """Text in which nothing can act on a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def check_output(path: Path, suffixes: Sequence[str] | None, inputs: Iterable[Path | None] = ()) -> None:
    """Raise now for anything that would stop `path` from being written later."""
    if suffixes is not None and not path.name.lower().endswith(tuple(suffixes)):
        raise ValueError(f"cannot write {path}: expected a name that ends in {', '.join(suffixes)}")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    for source in inputs:
        if source is not None and (
            source == path or (path.exists() and source.exists() and path.samefile(source))
        ):
            raise ValueError(f"cannot write {path}: this command already uses that file")
    try:
        new_draft_folder(path).rmdir()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None


def write_figure(path: Path, figure: Any) -> None:
    """Write a Matplotlib figure in the format that the name ends in."""
    with replacing(path) as draft, through_memory(draft) as file:
        figure.savefig(file, format=path.name.rpartition(".")[2].lower())


def note(text: str) -> None:
    print(f"cliquecut: note: {printable(text)}", file=sys.stderr)


@contextlib.contextmanager
def warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        yield


def stderr_is_terminal() -> bool:
    """Return True if progress bars can be shown. A host's replacement stream may have no `isatty`."""
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()


def new_job(time_limit: float | None, threads: int | None = None) -> Job:
    return Job(time_limit, stderr_is_terminal(), threads)


@contextlib.contextmanager
def surviving_interrupt(job: Job) -> Iterator[None]:
    """On Ctrl-C go on to write the job's output, if it has any."""
    try:
        yield
    except KeyboardInterrupt:
        if job.output is None:
            raise


def report_job(job: Job, as_json: bool, *, energy: float | None = None, **more: Any) -> None:
    late = any(result.status == "time_limit" for result in job.results)
    status = "stopped" if job.interrupted else "time_limit" if late else job.results[-1].status
    energy = job.results[-1].energy if energy is None else energy
    report({"status": status, "energy": energy, "time": round(job.time, 3), **more}, as_json)


def report(summary: dict[str, Any], as_json: bool) -> None:
    """Print a summary. JSON has no infinity, so null stands for it. Exits with 130 after Ctrl-C."""
    if as_json:
        plain = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in summary.items()}
        print(json.dumps(plain, default=str))
    else:
        width = max(map(len, summary))
        for key, value in summary.items():
            value = ", ".join(map(str, value)) or "none" if isinstance(value, list) else value
            text = f"{value:.10g}" if isinstance(value, float) else printable(str(value))
            print(f"{key.replace('_', ' '):{width}}  {text}{' s' * (key == 'time')}")
    if summary.get("status") == "stopped":
        raise typer.Exit(130)
