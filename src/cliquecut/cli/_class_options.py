"""Options that the commands on classes share."""

from pathlib import Path
from typing import Annotated

import typer

ClassFile = Annotated[
    Path | None,
    typer.Option("--classes", metavar="FILE", help="Class names in label order, or a table: name, r, g, b."),
]
Ignore = Annotated[
    list[int] | None, typer.Option(metavar="N", help="A value that means unlabelled. [default: 255]")
]
CostFile = Annotated[Path | None, typer.Option(metavar="CSV", help="Costs from 'cliquecut learn'.")]
ClassAxis = Annotated[int | None, typer.Option(metavar="N", help="The scores' axis of classes.")]
Kind = Annotated[str | None, typer.Option(help="probabilities, logits or costs.")]
Spacing = Annotated[
    tuple[float, float, float] | None,
    typer.Option(metavar="Z Y X", help="The size of a voxel along each axis. NIfTI files give their own."),
]
Stretch = Annotated[
    bool, typer.Option("--stretch", help="The scores cover the whole image, though they look cropped.")
]
AxisOrder = Annotated[
    str | None,
    typer.Option(
        "--axes",
        metavar="ORDER",
        help="Of arrays beside a NIfTI image: xyz (nibabel) or zyx (SimpleITK, nnU-Net).",
    ),
]
Overlay = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw the labels on the image.")]


def values_to_ignore(ignore: list[int] | None, names: list[str] | None) -> list[int]:
    """Return the values of a label map that mean unlabelled: by default 255, unless that is a class."""
    if ignore:
        return ignore
    return [] if names is not None and len(names) > 255 else [255]
