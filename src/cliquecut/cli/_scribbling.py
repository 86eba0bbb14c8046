"""The command that segments from strokes."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from cliquecut.cli._class_options import AxisOrder, ClassFile, Overlay, Spacing
from cliquecut.cli._output import (
    FIGURES,
    Json,
    Threads,
    check_output,
    new_job,
    output_option,
    report_job,
    surviving_interrupt,
)
from cliquecut.cli._subject import LABEL_OUTPUTS, Subject, check_holds_labels, draw_overlay
from cliquecut.vision._colour_tables import Classes, codes_of, hex_names, labels_of_colours, read_classes
from cliquecut.vision._images import read_painting
from cliquecut.vision._job import Array, guide_of
from cliquecut.vision.segmenting._layout import Fit, image_axes
from cliquecut.vision.segmenting._scribble import run_scribble

_MOST_COLOURS = 24  # past this many, the strokes have soft edges or lie on a photograph
_MOST_LABEL = 2**16 - 1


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
    strokes, names = _read_strokes(seeds, unknown, None if classes is None else read_classes(classes))
    strokes = strokes.squeeze() if strokes.ndim > 2 else strokes
    check_holds_labels(output, strokes.shape)
    subject = Subject(
        image,
        seeds,
        axes,
        lambda pixels: Fit.EXACT if pixels.squeeze().shape[: strokes.ndim] == strokes.shape else len(Fit),
    )
    with surviving_interrupt(job):
        run_scribble(job, subject.pixels, strokes, subject.spacing(spacing))
    assert job.output is not None
    subject.write(output, job.output, len(names), subject.spacing(spacing))
    guide = guide_of(image_axes(subject.pixels, strokes.shape, "seeds").arranged(subject.pixels))
    draw_overlay(overlay, guide, job.output, names)
    used = [names[label] for label in np.unique(job.output)]
    report_job(
        job, as_json, classes=used, seeded_percent=round(100 * float((strokes >= 0).mean()), 2), output=output
    )


def _read_strokes(path: Path, unknown: int | None, classes: Classes | None) -> tuple[Array, list[str]]:
    """Seeds with -1 where unknown, and a name for each label."""
    numbers, painted = read_painting(path)
    if painted is not None and classes is not None and classes.colours:
        return labels_of_colours(painted, classes.colours)[0], classes.names
    if numbers is None:
        assert painted is not None
        return _by_colour(path, painted)
    if unknown is None and numbers.min() >= 0:
        unknown = max((0, 255), key=lambda value: np.count_nonzero(numbers == value))
        if 2 * np.count_nonzero(numbers == unknown) < numbers.size:
            raise ValueError(f"{path} is not mostly 0 or 255; say with --unknown which number is blank")
    strokes = np.where(numbers == unknown, -1, numbers.astype(np.int64))
    if strokes.max() > (_MOST_LABEL if classes is None else len(classes.names) - 1):
        raise ValueError(f"{path} holds {strokes.max()}, which is no class")
    return strokes, [str(label) for label in range(strokes.max() + 1)] if classes is None else classes.names


def _by_colour(path: Path, painted: Array) -> tuple[Array, list[str]]:
    """The commonest colour is the blank sheet, and the others are labels in the order of their codes."""
    codes, counts = np.unique(codes_of(painted), return_counts=True)
    if len(codes) > _MOST_COLOURS:
        raise ValueError(
            f"{path} has {len(codes)} colours; paint with a hard brush on a blank sheet, "
            "or give --classes a table of the strokes' colours"
        )
    inks = np.delete(codes, counts.argmax())
    return labels_of_colours(painted, {ink: i for i, ink in enumerate(inks.tolist())})[0], hex_names(inks)
