"""The command that solves a model file."""

from pathlib import Path
from typing import Annotated

import typer

import cliquecut as cc
from cliquecut.cli._output import (
    Json,
    TimeLimit,
    check_figure,
    check_output,
    note,
    output_option,
    report,
    shows_progress,
    warnings_as_notes,
    write_figure,
)
from cliquecut.io._formats import assemble
from cliquecut.io._table_order import AUTO
from cliquecut.io._uai import write_result
from cliquecut.vision._plots import history_figure
from cliquecut.vision.files import Raster, write

# The most labels that the plain summary prints: about one line.
_MAX_PRINTED_LABELS = 30


def _evidence_beside(file: Path) -> Path | None:
    """Find the evidence file that goes with a model: its name, less up to two endings, plus `.evid`."""
    for name in (file, file.with_suffix(""), file.with_suffix("").with_suffix("")):
        path = Path(f"{name}.evid")
        if path.is_file():
            return path
    return None


def _read(file: Path, evidence: Path | None, table_order: str) -> cc.Model:
    """Read a model and print its notes."""
    builder = assemble(file, evidence, table_order)
    model = builder.model()
    for text in builder.notes():
        note(text)
    return model


def solve(
    file: Annotated[
        Path, typer.Argument(help="A model: .uai, .lg or .wcsp, perhaps with .gz or .xz, or OpenGM's .h5.")
    ],
    evidence: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Observed labels, in UAI's format.")
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The solver: auto, exact, trws, bp, lp, expansion, swap, fusion, sospd or annealing.",
        ),
    ] = "auto",
    time_limit: TimeLimit = None,
    output: Annotated[
        Path | None, output_option("The labels to write: .npy, or else UAI's result format.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the energy and its lower bound over time.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the solver's random choices.")] = 0,
    as_json: Json = False,
    table_order: Annotated[
        str,
        typer.Option(
            metavar="ORDER",
            help="The layout of UAI tables: auto, last-fastest, first-fastest or parents-reversed.",
        ),
    ] = AUTO,
) -> None:
    """Minimise the energy of a model file."""
    if output is not None:
        check_output(output, None, (file, evidence))
    if plot is not None:
        check_figure(plot, (file, evidence, output))
    model = _read(file, evidence, table_order)
    try:
        with warnings_as_notes():
            result = cc.solve(model, method, time_limit=time_limit, seed=seed, progress=shows_progress())
    except KeyboardInterrupt as interrupt:
        if not hasattr(interrupt, "result"):
            raise
        result = interrupt.result
    unused_evidence = _evidence_beside(file) if evidence is None else None
    if unused_evidence is not None:
        note(f"{unused_evidence} was not applied; pass it with --evidence")
    if output is not None and output.suffix.lower() == ".npy":
        write(output, Raster(result.labels, "?" * result.labels.ndim))
    elif output is not None:
        write_result(output, result.labels)
    if plot is not None:
        write_figure(plot, history_figure(result))
    summary = {name: getattr(result, name) for name in ("status", "energy", "lower_bound", "gap", "method")}
    summary["time"] = round(result.time, 3)
    labels = result.labels.tolist()
    summary["labels"] = labels if as_json else _abbreviated(labels)
    report(summary, as_json)


def _abbreviated(labels: list[int]) -> str:
    text = " ".join(map(str, labels[:_MAX_PRINTED_LABELS]))
    return text if len(labels) <= _MAX_PRINTED_LABELS else f"{text} ... (-o writes all)"
