"""Options that the commands on classes share."""

from pathlib import Path
from typing import Annotated

import typer

from cliquecut.vision.files._class_tables import Classes

ClassFile = Annotated[
    Path | None,
    typer.Option(
        "--classes", metavar="FILE", help="Class names in label order, or a table: code, name, r, g, b."
    ),
]
Ignore = Annotated[
    list[int] | None, typer.Option(metavar="N", help="A value that means unlabelled. [default: 255]")
]
CostFile = Annotated[Path | None, typer.Option(metavar="CSV", help="Costs from 'cliquecut learn'.")]
ClassAxis = Annotated[int | None, typer.Option(metavar="N", help="The scores' axis of classes.")]
Kind = Annotated[str | None, typer.Option(help="probabilities, logits, costs or labels.")]
Spacing = Annotated[
    tuple[float, float, float] | None,
    typer.Option(metavar="Z Y X", help="The size of a voxel, in place of the file's own."),
]
Stretch = Annotated[
    bool, typer.Option("--stretch", help="The scores cover the whole image, though they look cropped.")
]
AxisOrder = Annotated[
    str | None,
    typer.Option(
        "--axes",
        metavar="ORDER",
        help="Of an array that is a volume: xyz (nibabel, pynrrd) or zyx (SimpleITK, nnU-Net).",
    ),
]
BandAxis = Annotated[int | None, typer.Option(metavar="N", help="The image's axis of bands or colours.")]
Orientation = Annotated[
    str | None,
    typer.Option(
        metavar="WHICH",
        help="Of a photograph with an orientation tag, the other inputs fit: upright or stored.",
    ),
]
Mask = Annotated[Path | None, typer.Option(metavar="FILE", help="Not 0 where pixels are to be labelled.")]
LABELS_HELP = "The labels to write: .npy, .tif, .nii.gz, .nrrd, .seg.nrrd, .mha or, in 2D, .png."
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
