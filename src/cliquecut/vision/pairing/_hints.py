"""What the user says of the files, where they do not say it themselves."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from cliquecut._checks import choice


@dataclass(frozen=True, kw_only=True)
class Hints:
    """Each is a command's option of the same name."""

    class_axis: int | None = None
    band_axis: int | None = None
    axes: str | None = None  # "xyz" or "zyx": the order of an array's axes of space
    orientation: str | None = None  # "upright" or "stored": the picture that the companion was made from
    spacing: ArrayLike | None = None
    stretch: bool = False

    def __post_init__(self) -> None:
        if self.axes is not None:
            choice("--axes", self.axes, ("xyz", "zyx"))
        if self.orientation is not None:
            choice("--orientation", self.orientation, ("upright", "stored"))
