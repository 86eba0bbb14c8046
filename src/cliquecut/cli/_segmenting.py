"""The commands that work on classes."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import cliquecut as cc
from cliquecut._files import replacing
from cliquecut.cli._output import (
    FIGURES,
    Json,
    TimeLimit,
    check_output,
    new_job,
    output_option,
    report,
    report_job,
)
from cliquecut.model.label_sets._learning import STRENGTH
from cliquecut.vision._class_tables import (
    positions,
    read_classes,
    read_cooccurrence,
    read_label_sets,
    write_cooccurrence,
)
from cliquecut.vision._images import TIFF, label_map_files, read_image, read_label_map, write_labels
from cliquecut.vision._plots import heat_map, overlay_figure
from cliquecut.vision._segment import aligned, segmentation_model

Classes = Annotated[Path | None, typer.Option(metavar="FILE", help="Class names in label order, one a line.")]


def learn(
    sources: Annotated[
        list[Path], typer.Argument(help="Label maps, folders of them, or one CSV of label sets.")
    ],
    output: Annotated[Path, output_option("The CSV of costs to write.")],
    classes: Classes = None,
    ignore: Annotated[
        list[int] | None, typer.Option(metavar="N", help="A value that means unlabelled. [default: 255]")
    ] = None,
    strength: Annotated[float, typer.Option(help="Multiplies every cost.")] = STRENGTH,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw a heat map.")] = None,
    as_json: Json = False,
) -> None:
    """Learn what each pair of classes should cost, from how rarely they occur together."""
    check_output(output, (".csv",), (*sources, classes))
    names = None if classes is None else read_classes(classes)
    if len(sources) == 1 and sources[0].suffix.lower() in (".csv", ".tsv", ".txt"):
        files = sources
        sets, columns = read_label_sets(sources[0])
        sets = sets if names is None else sets[:, positions(columns, names, str(sources[0]), str(classes))]
        names = names or columns
    else:
        files = label_map_files(sources)
        skipped = ignore or ([] if names is not None and len(names) > 255 else [255])
        used = [np.setdiff1d(read_label_map(file), skipped) for file in files]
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
        with replacing(plot) as draft:
            heat_map(cost, names).savefig(draft)
    write_cooccurrence(output, cost, names)
    unseen = [names[label] for label in np.flatnonzero(sets.sum(axis=0) == 0)]
    report({"examples": len(sets), "classes": len(names), "never_seen": unseen, "output": output}, as_json)


def segment(
    scores: Annotated[
        Path, typer.Argument(help="Class probabilities or logits, 2D or 3D (.npy, .npz, .tif).")
    ],
    image: Annotated[Path, typer.Option(metavar="IMG", help="The image, at least as large as the scores.")],
    output: Annotated[Path, output_option("The labels to write: .npy, .tif or, in 2D, .png.")],
    cooccurrence: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Costs from 'cliquecut learn'.")
    ] = None,
    classes: Classes = None,
    class_axis: Annotated[int | None, typer.Option(metavar="N", help="The scores' axis of classes.")] = None,
    kind: Annotated[str | None, typer.Option(help="probabilities, logits or costs.")] = None,
    smoothness: Annotated[float, typer.Option(help="Multiplies the cost of a boundary.")] = 1.0,
    superpixels: Annotated[int, typer.Option(metavar="N", help="Ask about N superpixels to agree.")] = 0,
    spacing: Annotated[
        tuple[float, float, float] | None, typer.Option(metavar="Z Y X", help="The size of a voxel.")
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the labels on the image.")
    ] = None,
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Turn class scores into clean labels that follow the image's edges."""
    inputs = (scores, image, cooccurrence, classes)
    check_output(output, (".npy", ".png", *TIFF), inputs)
    if overlay is not None:
        check_output(overlay, FIGURES, (*inputs, output))
    job, cost, names = new_job(time_limit), None, None if classes is None else read_classes(classes)
    if cooccurrence is not None:
        cost, names = read_cooccurrence(cooccurrence, names)
    unary, guide = aligned(read_image(scores), read_image(image), class_axis, kind)
    names = names or [str(label) for label in range(unary.shape[-1])]
    if len(names) != unary.shape[-1]:
        raise ValueError(
            f"{classes or cooccurrence} names {len(names)} classes, but the scores have {unary.shape[-1]}"
        )
    if output.suffix.lower() == ".png" and unary.ndim > 3:
        raise ValueError("a .png file cannot hold a volume; write .tif or .npy")
    labels = job.solve(segmentation_model(unary, guide, smoothness, superpixels, cost, spacing), "expansion")
    with replacing(output) as draft:
        write_labels(draft, labels, len(names))
    if overlay is not None:
        with replacing(overlay) as draft:
            overlay_figure(guide, labels, names).savefig(draft)
    report_job(job, as_json, classes=[names[label] for label in np.unique(labels)], output=output)
