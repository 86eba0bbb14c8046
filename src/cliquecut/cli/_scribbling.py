"""The command that segments from strokes."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from cliquecut.cli._class_options import (
    LABELS_HELP,
    AxisOrder,
    BandAxis,
    ClassFile,
    Mask,
    Orientation,
    Overlay,
    Spacing,
)
from cliquecut.cli._output import (
    Json,
    Threads,
    TimeLimit,
    check_figure,
    check_output,
    keep_output_on_interrupt,
    new_job,
    output_option,
    report_job,
    write_figure,
)
from cliquecut.vision._arrays import guide_image
from cliquecut.vision._plots import overlay_figure
from cliquecut.vision.files import LABEL_OUTPUTS
from cliquecut.vision.files._colour_tables import read_classes
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.pairing._strokes import read_strokes
from cliquecut.vision.segmenting._scribble import run_scribble


def scribble(
    image: Annotated[Path, typer.Argument(help="The image or volume.")],
    seeds: Annotated[
        Path, typer.Argument(help="Strokes as numbers or colours, or a segmentation from Slicer.")
    ],
    output: Annotated[Path, output_option(LABELS_HELP)],
    unknown: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The value of unpainted pixels. [default: 0 or 255 if most have it, else -1]"
        ),
    ] = None,
    classes: ClassFile = None,
    spacing: Spacing = None,
    mask: Mask = None,
    overlay: Overlay = None,
    axes: AxisOrder = None,
    band_axis: BandAxis = None,
    orientation: Orientation = None,
    time_limit: TimeLimit = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Label every pixel, from a few strokes of two or more labels."""
    inputs = (image, seeds, classes, mask)
    check_output(output, LABEL_OUTPUTS, inputs)
    if overlay is not None:
        check_figure(overlay, (*inputs, output))
    job = new_job(time_limit, threads)
    table = None if classes is None else read_classes(classes)
    hints = Hints(band_axis=band_axis, axes=axes, orientation=orientation, spacing=spacing)
    paired, strokes, names = read_strokes(seeds, image, hints, unknown, table)
    assert paired.image is not None
    inside = paired.mask(mask)
    grid = paired.grid
    grid.check_holds_labels(output, names)

    with keep_output_on_interrupt(job):
        run_scribble(job, paired.image.array, strokes, grid.spacing, inside, arranged=True)
    assert job.output is not None
    palette = paired.companion.palette if paired.companion.names else None  # of Slicer's segments
    grid.write_labels(output, job.output, names, palette)
    used = np.unique(job.output[job.output >= 0])
    used_names = [names[code] for code in used.tolist()]
    if overlay is not None:
        labels = np.where(job.output < 0, -1, np.searchsorted(used, job.output))
        guide = guide_image(paired.image.array, inside, may_have_alpha=False)
        write_figure(overlay, overlay_figure(guide, labels, used_names, grid.like.axes, grid.like.geometry))
    seeded_percent = round(100 * float((strokes >= 0).mean()), 2)
    report_job(job, as_json, classes=used_names, seeded_percent=seeded_percent, output=output)
