"""Options that the commands on classes share."""

from pathlib import Path
from typing import Annotated

import typer

from cliquecut.vision.files._class_tables import Classes

ClassFile = Annotated[
    Path | None,
    typer.Option(
        "--classes", metavar="FILE", help="Class names, one a line, or a table of codes, names and colours."
    ),
]
Ignore = Annotated[
    list[int] | None,
    typer.Option(metavar="N", help="A value that means unlabelled; may be repeated. [default: 255]"),
]
CostFile = Annotated[
    Path | None, typer.Option(metavar="CSV", help="Costs of class pairs, from 'cliquecut learn'.")
]
ClassAxis = Annotated[
    int | None, typer.Option(metavar="N", help="Which axis of the scores holds the classes.")
]
Kind = Annotated[
    str | None,
    typer.Option(
        "--kind", metavar="KIND", help="What the scores are: probabilities, logits, costs or labels."
    ),
]
Spacing = Annotated[
    tuple[float, float, float] | None,
    typer.Option(metavar="Z Y X", help="The size of a voxel, in place of the file's own."),
]
Stretch = Annotated[
    bool, typer.Option("--stretch", help="Stretch scores that look cropped over the whole image.")
]
AxisOrder = Annotated[
    str | None,
    typer.Option(
        "--axes",
        metavar="ORDER",
        help="A bare volume's axis order: xyz (nibabel, pynrrd) or zyx (SimpleITK, nnU-Net).",
    ),
]
BandAxis = Annotated[
    int | None, typer.Option(metavar="N", help="Which axis of the image holds its bands or colours.")
]
Orientation = Annotated[
    str | None,
    typer.Option(
        metavar="WHICH",
        help="Whether the other inputs match an Exif-rotated photograph 'upright' or as 'stored'.",
    ),
]
Mask = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Label only the pixels where this file is not 0.")
]
LABELS_HELP = "The labels to write, such as .png, .tif, .npy, .nii.gz or .seg.nrrd."
Overlay = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw the labels on the image.")]

# What the library's errors ask for, and the option that gives it.
_OPTIONS = {
    "give the class axis": "--class-axis",
    "which may have length 1": "or --axes zyx for a volume",
    "added axis of length 1": "or --axes zyx",
    "stretch them": "--stretch",
    "give their kind": "--kind",
    "the kind 'labels'": "--kind labels",
    "could be first or last": "give --band-axis",
    "a stated axis of bands": "--band-axis",
    "a value to ignore": "--ignore",
}


def with_options(message: str) -> str:
    """Add to an error of the library the options that settle it."""
    for request, option in _OPTIONS.items():
        message = message.replace(request, f"{request} ({option})")
    return message


def values_to_ignore(ignore: list[int] | None, classes: Classes | None) -> list[int]:
    """Return the values of a label map that mean unlabelled: by default 255, unless that is a class."""
    if classes is None:
        return ignore or [255]
    default = [] if 255 in classes.codes else [255]
    return [*(ignore or default), *classes.unlabelled]
