"""The command that learns co-occurrence costs."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import cliquecut as cc
from cliquecut.cli._class_options import ClassFile, Ignore, values_to_ignore
from cliquecut.cli._output import Json, check_figure, check_output, output_option, report, write_figure
from cliquecut.model.label_sets._learning import STRENGTH
from cliquecut.vision._arrays import Array
from cliquecut.vision._plots import heat_map
from cliquecut.vision.files import LABEL_MAPS, files_in, read_label_map, suffix_of
from cliquecut.vision.files._class_tables import (
    LABEL_SETS,
    Classes,
    classes_of_maps,
    match_names,
    read_label_sets,
    write_costs,
)
from cliquecut.vision.files._colour_tables import read_classes

_MAX_CLASSES = 4096  # a round limit
_WHITE = 2**16 - 1  # in a 16-bit label map, this is far more likely to mean unlabelled than a class


def learn(
    sources: Annotated[
        list[Path], typer.Argument(help="Label maps, folders of them, or one CSV of label sets.")
    ],
    output: Annotated[Path, output_option("The CSV of costs to write.")],
    classes: ClassFile = None,
    ignore: Ignore = None,
    strength: Annotated[float, typer.Option(metavar="W", help="Multiplies every cost.")] = STRENGTH,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the costs as a heat map.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Learn costs for pairs of classes that rarely occur together."""
    check_output(output, (".csv",), (*sources, classes))
    table = None if classes is None else read_classes(classes)
    if len(sources) == 1 and suffix_of(sources[0], LABEL_SETS):
        files = sources
        sets, columns = read_label_sets(sources[0])
        if table is None:
            table = Classes.numbered(columns)
        else:
            sets = sets[:, match_names(columns, table.names, str(sources[0]), str(classes))]
    else:
        files = [file for source in sources for file in files_in(source, LABEL_MAPS, "label maps")]
        sets, table = _label_sets_of_maps(files, table, values_to_ignore(ignore, table))
    names = table.names
    cost = cc.learn_cooccurrence(sets, strength=strength)
    if plot is not None:
        check_figure(plot, files)
        write_figure(plot, heat_map(cost, names))
    write_costs(output, cost, table)
    unseen = [names[label] for label in np.flatnonzero(sets.sum(axis=0) == 0)]
    report({"examples": len(sets), "classes": len(names), "never_seen": unseen, "output": output}, as_json)


def _label_sets_of_maps(
    files: list[Path], table: Classes | None, ignored: list[int]
) -> tuple[Array, Classes]:
    """Read label maps. Return which classes occur in each, as (n_files, n_classes) bool, and the classes."""
    used = [np.setdiff1d(read_label_map(file, table).array, ignored) for file in files]
    classes = table or classes_of_maps(np.concatenate(used))
    known = classes.codes if table else np.setdiff1d(classes.codes[:_MAX_CLASSES], _WHITE)
    for file, codes in zip(files, used, strict=True):
        others = np.setdiff1d(codes[codes >= 0], known)
        if len(others):
            raise ValueError(
                f"{file} holds {others[-1]}, which is no class; if it means unlabelled, use --ignore"
            )
    return np.array([np.isin(classes.codes, codes) for codes in used]), classes
