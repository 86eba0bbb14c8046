"""The command that cleans up a classifier's scores."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import cliquecut as cc
from cliquecut.cli._class_options import (
    AxisOrder,
    ClassAxis,
    ClassFile,
    CostFile,
    Kind,
    Overlay,
    Spacing,
    Stretch,
)
from cliquecut.cli._output import (
    FIGURES,
    Json,
    Threads,
    TimeLimit,
    check_output,
    new_job,
    output_option,
    report_job,
)
from cliquecut.cli._subject import LABEL_OUTPUTS, Subject, check_holds_labels, draw_overlay
from cliquecut.vision._class_tables import positions, read_cooccurrence
from cliquecut.vision._colour_tables import read_classes
from cliquecut.vision._images import read_image, read_label_map
from cliquecut.vision._job import Array
from cliquecut.vision.segmenting._layout import misfit
from cliquecut.vision.segmenting._scene import Scene, Settings
from cliquecut.vision.segmenting._settings_file import READING, Fitted, read_settings


def _weight(help_text: str) -> Any:
    return typer.Option(metavar="W", help=help_text)


def segment(
    scores: Annotated[
        Path, typer.Argument(help="Class probabilities or logits, 2D or 3D (.npy, .npz, .tif, .nii.gz).")
    ],
    image: Annotated[Path, typer.Option(metavar="IMG", help="The image, at least as large as the scores.")],
    output: Annotated[Path, output_option("The labels to write: .npy, .tif, .nii.gz or, in 2D, .png.")],
    cooccurrence: CostFile = None,
    classes: ClassFile = None,
    class_axis: ClassAxis = None,
    kind: Kind = None,
    smoothness: Annotated[float | None, _weight("Multiplies the cost of a boundary. [default: 1]")] = None,
    superpixels: Annotated[
        int | None, typer.Option(metavar="N", help="Ask about N superpixels to agree.")
    ] = None,
    spacing: Spacing = None,
    overlay: Overlay = None,
    time_limit: TimeLimit = None,
    as_json: Json = False,
    settings: Annotated[
        Path | None, typer.Option(metavar="JSON", help="From 'cliquecut fit'. Other options override it.")
    ] = None,
    colour: Annotated[float | None, _weight("Of the image's own colour model. [default: 0]")] = None,
    strength: Annotated[float | None, _weight("Multiplies the co-occurrence costs. [default: 1]")] = None,
    separation: Annotated[
        float | None, _weight("The extra cost of a boundary between classes that never go together.")
    ] = None,
    presence: Annotated[
        Path | None, typer.Option(metavar="NPY", help="For each class, the probability that it occurs.")
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Not 0 where pixels are to be labelled.")
    ] = None,
    stretch: Stretch = False,
    axes: AxisOrder = None,
    threads: Threads = None,
) -> None:
    """Turn class scores into clean labels that follow the image's edges."""
    inputs = (scores, image, cooccurrence, classes, settings, presence, mask)
    check_output(output, LABEL_OUTPUTS, inputs)
    if overlay is not None:
        check_output(overlay, FIGURES, (*inputs, output))
    job = new_job(time_limit, threads)
    keywords, names = _stored(settings, cooccurrence, classes)
    given = {"smoothness": smoothness, "colour": colour, "strength": strength, "separation": separation}
    options = {"superpixels": superpixels, "class_axis": class_axis, "kind": kind, "spacing": spacing}
    keywords |= {key: value for key, value in (given | options).items() if value is not None}
    reading = {key: keywords.pop(key, None) for key in READING}

    values = read_image(scores, keep_axes=True)
    subject = Subject(image, scores, axes, lambda pixels: misfit(values, pixels, reading["class_axis"]))
    reading |= {"spacing": subject.spacing(reading["spacing"]), "stretch": stretch or reading["stretch"]}
    inside = None if mask is None else subject.aligned(mask, read_label_map(mask))
    scene = Scene(values, subject.pixels, mask=inside, **reading)
    names = names or [str(label) for label in range(scene.n_classes)]
    if len(names) != scene.n_classes:
        source = classes or cooccurrence or settings
        raise ValueError(f"{source} names {len(names)} classes, but the scores have {scene.n_classes}")
    check_holds_labels(output, scene.shape)

    model = scene.model(Settings(**keywords), None if presence is None else read_image(presence))
    labels = job.solve(model, "expansion")
    subject.write(output, labels, len(names), reading["spacing"])
    draw_overlay(overlay, scene.guide, labels, names)
    report_job(job, as_json, **_changes(scene.unary.argmin(axis=-1), labels, names), output=output)


def _stored(settings: Path | None, cooccurrence: Path | None, classes: Path | None) -> Fitted:
    """What the files say. Costs are matched with a list of classes by name."""
    keywords, fitted_names = Fitted({}, None) if settings is None else read_settings(settings)
    names = fitted_names if classes is None else read_classes(classes).names
    if cooccurrence is not None:
        keywords["cooccurrence"], names = read_cooccurrence(cooccurrence, names)
    elif (cost := keywords.get("cooccurrence")) and names and fitted_names:
        order = positions(fitted_names, names, str(settings), str(classes))
        keywords["cooccurrence"] = cc.Cooccurrence(cost.pairs[np.ix_(order, order)], cost.singles[order])
    return Fitted(keywords, names)


def _changes(best: Array, labels: Array, names: list[str]) -> dict[str, Any]:
    """Against the best score alone."""
    before, after = best[labels >= 0], labels[labels >= 0]
    was_used, is_used = (np.bincount(each, minlength=len(names)) > 0 for each in (before, after))
    return {
        "classes": [names[label] for label in np.flatnonzero(is_used)],
        "changed_percent": round(100 * np.count_nonzero(before != after) / max(1, len(after)), 2),
        "vanished": [names[label] for label in np.flatnonzero(was_used & ~is_used)],
    }
