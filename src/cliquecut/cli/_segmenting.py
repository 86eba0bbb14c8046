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
from cliquecut.cli._input_image import FLOAT_OUTPUTS, LABEL_OUTPUTS, InputImage, check_holds_labels
from cliquecut.cli._output import (
    FIGURES,
    Json,
    Threads,
    TimeLimit,
    check_output,
    new_job,
    output_option,
    report_job,
    write_figure,
)
from cliquecut.vision._arrays import Array
from cliquecut.vision._images import read_image, read_label_map
from cliquecut.vision._plots import overlay_figure
from cliquecut.vision.files._class_tables import match_names, read_cooccurrence
from cliquecut.vision.files._colour_tables import read_classes
from cliquecut.vision.segmenting._confidence import label_confidence
from cliquecut.vision.segmenting._layout import best_match
from cliquecut.vision.segmenting._scene import Scene, Settings
from cliquecut.vision.segmenting._settings_file import INPUT_OPTIONS, StoredSettings, read_settings


def _weight_option(help_text: str) -> Any:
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
    smoothness: Annotated[
        float | None, _weight_option("Multiplies the cost of a boundary. [default: 1]")
    ] = None,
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
    colour: Annotated[float | None, _weight_option("Of the image's own colour model. [default: 0]")] = None,
    strength: Annotated[
        float | None, _weight_option("Multiplies the co-occurrence costs. [default: 1]")
    ] = None,
    separation: Annotated[
        float | None, _weight_option("The extra cost of a boundary between classes that never go together.")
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
    dense: Annotated[
        float | None, _weight_option("Of a dense CRF's kernel on position and colour. [default: 0]")
    ] = None,
    reach: Annotated[
        float | None, typer.Option(metavar="CELLS", help="That kernel's width in score cells. [default: 12]")
    ] = None,
    confidence: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write how far to trust each label: .npy, .tif or .nii.gz."),
    ] = None,
) -> None:
    """Turn class scores into clean labels that follow the image's edges."""
    inputs = (scores, image, cooccurrence, classes, settings, presence, mask)
    check_output(output, LABEL_OUTPUTS, inputs)
    if overlay is not None:
        check_output(overlay, FIGURES, (*inputs, output))
    if confidence is not None:
        check_output(confidence, FLOAT_OUTPUTS, (*inputs, output))
    job = new_job(time_limit, threads)

    # Options override the file of settings.
    keywords, names, _ = _read_stored_settings(settings, cooccurrence, classes)
    weights = {"smoothness": smoothness, "colour": colour, "strength": strength, "separation": separation}
    weights |= {"dense": dense, "reach": reach}
    others = {"superpixels": superpixels, "class_axis": class_axis, "kind": kind, "spacing": spacing}
    keywords |= {key: value for key, value in (weights | others).items() if value is not None}
    input_options = {key: keywords.pop(key, None) for key in INPUT_OPTIONS}
    input_options["stretch"] = stretch or input_options["stretch"]

    values = read_image(scores, keep_axes=True)
    input_image = InputImage(
        image, scores, axes, lambda pixels: best_match(values, pixels, input_options["class_axis"])
    )
    input_options["spacing"] = input_image.spacing(input_options["spacing"])
    inside = None if mask is None else input_image.aligned(mask, read_label_map(mask))
    scene = Scene(values, input_image.pixels, mask=inside, **input_options)
    names = names or [str(label) for label in range(scene.n_classes)]
    if len(names) != scene.n_classes:
        source = classes or cooccurrence or settings
        raise ValueError(f"{source} names {len(names)} classes, but the scores have {scene.n_classes}")
    check_holds_labels(output, scene.shape)

    chosen = Settings(**keywords)
    chances = None if presence is None else read_image(presence)
    model = scene.model(chosen, scene.pixel_costs(chosen, chances, threads), chances)
    labels = job.solve(model, "expansion")
    input_image.write_labels(output, labels, len(names), input_options["spacing"])
    if confidence is not None:
        trust = label_confidence(scene, labels, threads)
        input_image.write_floats(confidence, trust, input_options["spacing"])
    if overlay is not None:
        write_figure(overlay, overlay_figure(scene.guide, labels, names))
    changes = _summarise_changes(scene.unary.argmin(axis=-1), labels, names)
    report_job(job, as_json, **changes, output=output)


def _read_stored_settings(
    settings: Path | None, cooccurrence: Path | None, classes: Path | None
) -> StoredSettings:
    """Combine the three optional files. Co-occurrence costs are put in the order of the list of classes."""
    keywords, fitted_names, _ = StoredSettings({}, None) if settings is None else read_settings(settings)
    names = fitted_names if classes is None else read_classes(classes).names
    fitted_cost = keywords.get("cooccurrence")
    if cooccurrence is not None:
        keywords["cooccurrence"], names = read_cooccurrence(cooccurrence, names)
    elif fitted_cost and names and fitted_names:
        order = match_names(fitted_names, names, str(settings), str(classes))
        pairs = fitted_cost.pairs[np.ix_(order, order)]
        keywords["cooccurrence"] = cc.Cooccurrence(pairs, fitted_cost.singles[order])
    return StoredSettings(keywords, names)


def _summarise_changes(best_scoring: Array, labels: Array, names: list[str]) -> dict[str, Any]:
    """Compare the labels with each pixel's best-scoring class, inside the mask."""
    before = best_scoring[labels >= 0]
    after = labels[labels >= 0]
    was_used = np.bincount(before, minlength=len(names)) > 0
    is_used = np.bincount(after, minlength=len(names)) > 0
    return {
        "classes": [names[label] for label in np.flatnonzero(is_used)],
        "changed_percent": round(100 * np.count_nonzero(before != after) / max(1, len(after)), 2),
        "vanished": [names[label] for label in np.flatnonzero(was_used & ~is_used)],
    }
