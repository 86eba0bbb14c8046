"""The command that segments from strokes."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from cliquecut.cli._class_options import AxisOrder, ClassFile, Overlay, Spacing
from cliquecut.cli._input_image import LABEL_OUTPUTS, InputImage, check_holds_labels
from cliquecut.cli._output import (
    FIGURES,
    Json,
    Threads,
    check_output,
    keep_output_on_interrupt,
    new_job,
    output_option,
    report_job,
    write_figure,
)
from cliquecut.vision._arrays import Array, guide_image
from cliquecut.vision._images import read_label_image
from cliquecut.vision._plots import overlay_figure
from cliquecut.vision.files._colour_tables import (
    Classes,
    colour_codes,
    hex_names,
    labels_of_colours,
    read_classes,
)
from cliquecut.vision.segmenting._layout import GridMatch, image_axes
from cliquecut.vision.segmenting._scribble import run_scribble

# A round limit. With more colours than this, the strokes have soft edges or lie on a photograph.
_MAX_COLOURS = 24
_MAX_LABEL = 2**16 - 1  # the largest that a 16-bit PNG holds


def scribble(
    image: Annotated[Path, typer.Argument(help="The image or volume.")],
    seeds: Annotated[
        Path, typer.Argument(help="Strokes on a blank sheet of its size, as numbers or colours.")
    ],
    output: Annotated[Path, output_option("The labels to write: .npy, .tif, .nii.gz or, in 2D, .png.")],
    unknown: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The number of the blank sheet. [default: -1, or the commoner of 0 and 255]"
        ),
    ] = None,
    classes: ClassFile = None,
    spacing: Spacing = None,
    overlay: Overlay = None,
    axes: AxisOrder = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Label every pixel, from a few strokes of two or more labels."""
    check_output(output, LABEL_OUTPUTS, (image, seeds, classes))
    if overlay is not None:
        check_output(overlay, FIGURES, (image, seeds, classes, output))
    job = new_job(None, threads)
    table = None if classes is None else read_classes(classes)
    strokes, names = _read_strokes(seeds, unknown, table)
    if strokes.ndim > 2:
        strokes = strokes.squeeze()
    check_holds_labels(output, strokes.shape)

    def match(pixels: Array) -> GridMatch:
        is_same = pixels.squeeze().shape[: strokes.ndim] == strokes.shape
        return GridMatch.EXACT if is_same else GridMatch.IMPOSSIBLE

    input_image = InputImage(image, seeds, axes, match)
    pixels = input_image.pixels
    with keep_output_on_interrupt(job):
        run_scribble(job, pixels, strokes, input_image.spacing(spacing))
    assert job.output is not None

    input_image.write_labels(output, job.output, len(names), input_image.spacing(spacing))
    if overlay is not None:
        guide = guide_image(image_axes(pixels, strokes.shape, "seeds").channels_last(pixels))
        write_figure(overlay, overlay_figure(guide, job.output, names))
    used = [names[label] for label in np.unique(job.output)]
    seeded_percent = round(100 * float((strokes >= 0).mean()), 2)
    report_job(job, as_json, classes=used, seeded_percent=seeded_percent, output=output)


def _read_strokes(path: Path, unknown: int | None, classes: Classes | None) -> tuple[Array, list[str]]:
    """Return the seeds, with -1 where unknown, and a name for each label."""
    numbers, rgb = read_label_image(path)
    if rgb is not None and classes is not None and classes.colours:
        strokes, _ = labels_of_colours(rgb, classes.colours)
        return strokes, classes.names
    if numbers is None:
        assert rgb is not None
        return _strokes_by_colour(path, rgb)
    if unknown is None and numbers.min() >= 0:
        unknown = max((0, 255), key=lambda value: np.count_nonzero(numbers == value))
        if 2 * np.count_nonzero(numbers == unknown) < numbers.size:
            raise ValueError(f"{path} is not mostly 0 or 255; say with --unknown which number is blank")
    strokes = np.where(numbers == unknown, -1, numbers.astype(np.int64))
    max_label = _MAX_LABEL if classes is None else len(classes.names) - 1
    if strokes.max() > max_label:
        raise ValueError(f"{path} holds {strokes.max()}, which is no class")
    if classes is not None:
        return strokes, classes.names
    return strokes, [str(label) for label in range(strokes.max() + 1)]


def _strokes_by_colour(path: Path, rgb: Array) -> tuple[Array, list[str]]:
    """Take the commonest colour for the blank sheet, and number the others in the order of their codes."""
    codes, counts = np.unique(colour_codes(rgb), return_counts=True)
    if len(codes) > _MAX_COLOURS:
        raise ValueError(
            f"{path} has {len(codes)} colours; paint with a hard brush on a blank sheet, "
            "or give --classes a table of the strokes' colours"
        )
    stroke_codes = np.delete(codes, counts.argmax())
    strokes, _ = labels_of_colours(rgb, {code: label for label, code in enumerate(stroke_codes.tolist())})
    return strokes, hex_names(stroke_codes)
