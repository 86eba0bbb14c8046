"""The command that learns co-occurrence costs."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import cliquecut as cc
from cliquecut.cli._class_options import ClassFile, Ignore, ignored
from cliquecut.cli._output import FIGURES, Json, check_output, output_option, report, write_figure
from cliquecut.model.label_sets._learning import STRENGTH
from cliquecut.vision._class_tables import positions, read_label_sets, write_cooccurrence
from cliquecut.vision._colour_tables import read_classes
from cliquecut.vision._images import LABEL_MAPS, files_in, read_label_map
from cliquecut.vision._plots import heat_map


def learn(
    sources: Annotated[
        list[Path], typer.Argument(help="Label maps, folders of them, or one CSV of label sets.")
    ],
    output: Annotated[Path, output_option("The CSV of costs to write.")],
    classes: ClassFile = None,
    ignore: Ignore = None,
    strength: Annotated[float, typer.Option(help="Multiplies every cost.")] = STRENGTH,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw a heat map.")] = None,
    as_json: Json = False,
) -> None:
    """Learn what each pair of classes should cost, from how rarely they occur together."""
    check_output(output, (".csv",), (*sources, classes))
    table = None if classes is None else read_classes(classes)
    names = None if table is None else table.names
    if len(sources) == 1 and sources[0].suffix.lower() in (".csv", ".tsv", ".txt"):
        files = sources
        sets, columns = read_label_sets(sources[0])
        sets = sets if names is None else sets[:, positions(columns, names, str(sources[0]), str(classes))]
        names = names or columns
    else:
        files = [file for source in sources for file in files_in(source, LABEL_MAPS, "label maps")]
        skipped = ignored(ignore, names)
        used = [np.setdiff1d(read_label_map(file, table), skipped) for file in files]
        count = max(int(labels.max(initial=0)) for labels in used) + 1 if names is None else len(names)
        for file, labels in zip(files, used, strict=True):
            if labels.max(initial=0) >= min(count, 4096):
                raise ValueError(
                    f"{file} holds {labels.max()}, which is no class; if it means unlabelled, use --ignore"
                )
        sets, names = cc.label_sets_of(used, count), names or [str(label) for label in range(count)]
    cost = cc.learn_cooccurrence(sets, strength=strength)
    if plot is not None:
        check_output(plot, FIGURES, files)
        write_figure(plot, heat_map(cost, names))
    write_cooccurrence(output, cost, names)
    unseen = [names[label] for label in np.flatnonzero(sets.sum(axis=0) == 0)]
    report({"examples": len(sets), "classes": len(names), "never_seen": unseen, "output": output}, as_json)
