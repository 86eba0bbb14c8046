"""Pictures of results. Figures are made without pyplot, so no window or global state is touched."""

from typing import TYPE_CHECKING, Any

import numpy as np

import cliquecut as cc
from cliquecut.vision._job import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DISPARITY_COLOURS = "viridis"


def disparity_picture(disparity: Array, max_disparity: int) -> Array:
    import matplotlib

    return np.asarray(
        matplotlib.colormaps[_DISPARITY_COLOURS](disparity / max_disparity, bytes=True)[..., :3]
    )


def draw_history(axes: Any, result: cc.Result) -> None:
    time, energy, bound = np.array(result.history).T
    axes.step(time, energy, where="post", label="energy")
    if np.isfinite(bound).any():
        axes.step(time, bound, where="post", label="lower bound")
        axes.legend()
    axes.set(xlabel="seconds", ylabel="energy")
    axes.spines[["top", "right"]].set_visible(False)


def stereo_figure(image: Array, maps: dict[str, Array], max_disparity: int, result: cc.Result) -> "Figure":
    """The left image, three titled disparity maps, and the energy over time."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 5.8), dpi=100, layout="constrained")
    panels = figure.subplot_mosaic("iiieee;aabbcc", height_ratios=(1, 1))
    panels["i"].imshow(image)
    panels["i"].set_title("Left image")
    for key, (title, disparity) in zip("abc", maps.items(), strict=True):
        shown = panels[key].imshow(
            disparity, _DISPARITY_COLOURS, vmin=0, vmax=max_disparity, interpolation="nearest"
        )
        panels[key].set_title(title)
    for key in "iabc":
        panels[key].set_axis_off()
    figure.colorbar(shown, ax=panels["c"], label="disparity (pixels)", shrink=0.85)
    draw_history(panels["e"], result)
    panels["e"].set_title("Energy over time")
    return figure
