"""The command that cleans up a classifier's scores."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import cliquecut as cc
from cliquecut.cli._changes import count_changes, summarise_changes
from cliquecut.cli._class_options import (
    LABELS_HELP,
    AxisOrder,
    BandAxis,
    ClassAxis,
    ClassFile,
    CostFile,
    Kind,
    Mask,
    Orientation,
    Overlay,
    Spacing,
    Stretch,
    values_to_ignore,
)
from cliquecut.cli._large_pictures import Outputs, explaining_no_windows, output_palette, segment_by_windows
from cliquecut.cli._output import (
    Json,
    Threads,
    TimeLimit,
    check_figure,
    check_output,
    new_job,
    output_option,
    report,
    report_job,
    warnings_as_notes,
    write_figure,
)
from cliquecut.vision._plots import overlay_figure
from cliquecut.vision.files import LABEL_OUTPUTS, WRITERS, read
from cliquecut.vision.files._class_tables import Classes, match_names, read_costs
from cliquecut.vision.files._colour_tables import read_classes
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.pairing._large import is_large, open_large
from cliquecut.vision.pairing._scores import read_scores
from cliquecut.vision.segmenting._confidence import label_confidence
from cliquecut.vision.segmenting._scene import Settings
from cliquecut.vision.segmenting._settings_file import INPUT_OPTIONS, StoredSettings, read_settings


def _weight_option(help_text: str) -> Any:
    return typer.Option(metavar="W", help=help_text)


def segment(
    scores: Annotated[Path, typer.Argument(help="Class probabilities, logits or a label map, in 2D or 3D.")],
    output: Annotated[Path, output_option(LABELS_HELP)],
    image: Annotated[
        Path | None, typer.Option(metavar="IMG", help="The image, whose edges the labels are to follow.")
    ] = None,
    cooccurrence: CostFile = None,
    classes: ClassFile = None,
    class_axis: ClassAxis = None,
    kind: Kind = None,
    smoothness: Annotated[
        float | None, _weight_option("Multiplies the cost of a boundary. [default: 1]")
    ] = None,
    superpixels: Annotated[
        int | None, typer.Option(metavar="N", help="Favour one class within each of about N superpixels.")
    ] = None,
    spacing: Spacing = None,
    overlay: Overlay = None,
    time_limit: TimeLimit = None,
    as_json: Json = False,
    settings: Annotated[
        Path | None,
        typer.Option(metavar="JSON", help="Settings from 'cliquecut fit'. Other options override them."),
    ] = None,
    colour: Annotated[
        float | None,
        _weight_option("Weight of the class colours learnt from this image; try 1. [default: 0]"),
    ] = None,
    strength: Annotated[
        float | None, _weight_option("Multiplies the co-occurrence costs. [default: 1]")
    ] = None,
    separation: Annotated[
        float | None,
        _weight_option("Multiplies by 1+W the boundaries between classes that --cooccurrence charges most."),
    ] = None,
    presence: Annotated[
        Path | None, typer.Option(metavar="NPY", help="For each class, the probability that it occurs.")
    ] = None,
    mask: Mask = None,
    stretch: Stretch = False,
    axes: AxisOrder = None,
    threads: Threads = None,
    dense: Annotated[
        float | None,
        _weight_option(
            "Weight of a dense CRF, which links distant pixels of like colour; try 3. [default: 0]"
        ),
    ] = None,
    reach: Annotated[
        float | None,
        typer.Option(metavar="CELLS", help="The dense CRF's width, in pixels of the scores. [default: 12]"),
    ] = None,
    confidence: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write how far to trust each label, from 0 to 1."),
    ] = None,
    ignore: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="A label map's value for unlabelled; may be repeated."),
    ] = None,
    band_axis: BandAxis = None,
    orientation: Orientation = None,
) -> None:
    """Turn class scores, or a noisy label map, into clean labels."""
    inputs = (scores, image, cooccurrence, classes, settings, presence, mask)
    check_output(output, LABEL_OUTPUTS, inputs)
    if overlay is not None:
        check_figure(overlay, (*inputs, output))
    if confidence is not None:
        check_output(confidence, tuple(WRITERS), (*inputs, output))
    job = new_job(time_limit, threads)

    # Options override the file of settings.
    keywords, table = _read_stored_settings(settings, cooccurrence, classes)
    weights = {"smoothness": smoothness, "colour": colour, "strength": strength, "separation": separation}
    weights |= {"dense": dense, "reach": reach}
    others = {"superpixels": superpixels, "class_axis": class_axis, "kind": kind, "spacing": spacing}
    keywords |= {key: value for key, value in (weights | others).items() if value is not None}
    given = {key: keywords.pop(key, None) for key in INPUT_OPTIONS}
    chosen = Settings(**keywords)
    chances = None if presence is None else read(presence).array
    hints = Hints(
        class_axis=given["class_axis"],
        band_axis=band_axis,
        axes=axes,
        orientation=orientation,
        spacing=given["spacing"],
        stretch=bool(stretch or given["stretch"]),
    )
    # Without a list of classes, 255 may be one of them, as in a black and white mask.
    ignored = (ignore or []) if table is None else values_to_ignore(ignore, table)

    reading = {"kind": given["kind"], "mask": mask, "classes": table, "ignore": ignored}
    # These belong to the whole picture, so they rule out windows.
    whole_options = {
        "--cooccurrence": chosen.cooccurrence is not None and bool(chosen.strength or chosen.separation),
        "--presence": presence is not None,
        "--superpixels": chosen.superpixels > 0,
    }
    needs_whole = [option for option, is_given in whole_options.items() if is_given]
    may_need_windows = is_large(scores, image)
    if may_need_windows and not needs_whole:
        with ExitStack() as stack:
            large = open_large(scores, image, hints, stack, progress=job.progress, **reading)
            if large is not None:
                summary = segment_by_windows(large, chosen, table, Outputs(output, confidence, overlay), job)
                report({**summary, "output": output}, as_json)
                return

    with explaining_no_windows(needs_whole if may_need_windows else []), warnings_as_notes():
        files = read_scores(scores, image, hints, **reading)
        n_channels = files.scores.shape[-1]
        if cooccurrence and not classes and table and not table.is_numbered and max(table.codes) < n_channels:
            # The maps that the costs came from held only a few of the classifier's labels.
            cost, table = read_costs(cooccurrence, Classes.of_codes(range(n_channels)))
            chosen = replace(chosen, cooccurrence=cost)
        n_classes = None if chances is None else chances.size
        scene = files.scene(table, classes or cooccurrence or settings, n_classes)
    names = files.class_names(scene, table)
    grid = files.pair.grid
    grid.check_holds_labels(output, names)
    if confidence is not None:
        grid.check_writable(confidence, np.float32)

    model = scene.model(chosen, scene.pixel_costs(chosen, chances, threads), chances)
    labels = job.solve(model, "expansion")
    palette = output_palette(files.pair.companion.palette, table) if scene.is_label_map else None
    grid.write_labels(output, scene.coded(labels), names, palette)
    if confidence is not None:
        grid.write_floats(confidence, label_confidence(scene, labels, threads), labels < 0)
    if overlay is not None:
        write_figure(
            overlay,
            overlay_figure(scene.guide, labels, list(names.values()), grid.like.axes, grid.like.geometry),
        )
    changes = summarise_changes(count_changes(scene.unary, labels), list(names.values()))
    report_job(job, as_json, **changes, output=output)


def _read_stored_settings(
    settings: Path | None, cooccurrence: Path | None, classes: Path | None
) -> tuple[dict[str, Any], Classes | None]:
    """Combine the three optional files. Co-occurrence costs are put in the order of the list of classes."""
    keywords, fitted_names, fitted_codes = (
        StoredSettings({}, None) if settings is None else read_settings(settings)
    )
    fitted = None
    if fitted_codes is not None:
        fitted = Classes(fitted_names or Classes.of_codes(fitted_codes).names, fitted_codes, {})
    elif fitted_names is not None:
        fitted = Classes.numbered(fitted_names)
    table = fitted if classes is None else read_classes(classes)

    fitted_cost = keywords.get("cooccurrence")
    if cooccurrence is not None:
        keywords["cooccurrence"], table = read_costs(cooccurrence, table)
    elif fitted_cost and table and fitted:
        is_by_code = not fitted.is_numbered and fitted.names == Classes.of_codes(fitted.codes).names
        wanted = Classes.of_codes(table.codes).names if is_by_code else table.names
        order = match_names(fitted.names, wanted, str(settings), str(classes))
        pairs = fitted_cost.pairs[np.ix_(order, order)]
        keywords["cooccurrence"] = cc.Cooccurrence(pairs, fitted_cost.singles[order])
    return keywords, table
