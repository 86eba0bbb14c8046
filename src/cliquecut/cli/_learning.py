"""The command that learns co-occurrence costs."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import cliquecut as cc
from cliquecut.cli._class_options import ClassFile, Ignore, values_to_ignore
from cliquecut.cli._output import FIGURES, Json, check_output, output_option, report, write_figure
from cliquecut.model.label_sets._learning import STRENGTH
from cliquecut.vision._arrays import Array
from cliquecut.vision._images import LABEL_MAPS, files_in, read_label_map
from cliquecut.vision._plots import heat_map
from cliquecut.vision.files._class_tables import match_names, read_label_sets, write_cooccurrence
from cliquecut.vision.files._colour_tables import Classes, read_classes

# A round limit. A larger value in a label map, such as 65535, is far more likely to mean unlabelled.
_MAX_CLASSES = 4096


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
        if names is None:
            names = columns
        else:
            sets = sets[:, match_names(columns, names, str(sources[0]), str(classes))]
    else:
        files = [file for source in sources for file in files_in(source, LABEL_MAPS, "label maps")]
        sets = _label_sets_of_maps(files, table, values_to_ignore(ignore, names))
        names = names or [str(label) for label in range(sets.shape[1])]
    cost = cc.learn_cooccurrence(sets, strength=strength)
    if plot is not None:
        check_output(plot, FIGURES, files)
        write_figure(plot, heat_map(cost, names))
    write_cooccurrence(output, cost, names)
    unseen = [names[label] for label in np.flatnonzero(sets.sum(axis=0) == 0)]
    report({"examples": len(sets), "classes": len(names), "never_seen": unseen, "output": output}, as_json)


def _label_sets_of_maps(files: list[Path], table: Classes | None, ignored: list[int]) -> Array:
    """Read label maps, and return which classes occur in each, as (n_files, n_classes) bool."""
    used = [np.setdiff1d(read_label_map(file, table), ignored) for file in files]
    highest = [int(labels.max(initial=0)) for labels in used]
    n_classes = max(highest) + 1 if table is None else len(table.names)
    for file, label in zip(files, highest, strict=True):
        if label >= min(n_classes, _MAX_CLASSES):
            raise ValueError(f"{file} holds {label}, which is no class; if it means unlabelled, use --ignore")
    return cc.label_sets_of(used, n_classes)
