"""Pictures of results. Figures are made without pyplot, so no window or global state is touched."""

from typing import TYPE_CHECKING, Any

import numpy as np

import cliquecut as cc
from cliquecut.vision._job import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DISPARITY_COLOURS = "viridis"


def disparity_picture(disparity: Array, lowest: int, highest: int) -> Array:
    """Missing pixels are black."""
    import matplotlib

    shares = (disparity - lowest) / (highest - lowest)
    return np.asarray(matplotlib.colormaps[_DISPARITY_COLOURS](shares, bytes=True)[..., :3])


def draw_history(axes: Any, result: cc.Result) -> None:
    time, energy, bound = np.array(result.history).T
    axes.step(time, energy, where="post", label="energy")
    if np.isfinite(bound).any():
        axes.step(time, bound, where="post", label="lower bound")
        axes.legend()
    axes.set(xlabel="seconds", ylabel="energy")
    axes.spines[["top", "right"]].set_visible(False)


def history_figure(result: cc.Result) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), dpi=100, layout="constrained")
    axes = figure.subplots()
    draw_history(axes, result)
    axes.set_title(f"{result.method}: {result.status}")
    return figure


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


def _plain(name: str) -> str:
    """A user's text, with nothing that matplotlib would take for mathematics."""
    return "".join(c if c.isprintable() else " " for c in name).replace("$", r"\$")


def heat_map(cost: cc.Cooccurrence, names: list[str]) -> "Figure":
    from matplotlib.figure import Figure

    side = min(3 + 0.22 * len(names), 24)
    figure = Figure(figsize=(side + 1, side), dpi=100, layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(cost.pairs, "magma_r"), label="cost per pixel if both occur", shrink=0.8)
    if len(names) <= 100:
        axes.set_xticks(range(len(names)), map(_plain, names), rotation=90)
        axes.set_yticks(range(len(names)), map(_plain, names))
    return figure


def overlay_figure(image: Array, labels: Array, names: list[str]) -> "Figure":
    """The labels over the image, with a legend; of a volume, the middle slice."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    if labels.ndim == 3:
        image, labels = image[len(image) // 2], labels[len(labels) // 2]
    used, ranks = np.unique(labels, return_inverse=True)
    palette = matplotlib.colormaps["tab10" if len(used) <= 10 else "turbo"]
    tints = palette(np.arange(len(used)) if len(used) <= 10 else np.linspace(0, 1, len(used)))[:, :3]
    grey = image.mean(axis=2, keepdims=True)
    figure = Figure(figsize=(9, 6), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.imshow(
        (0.5 * (grey - grey.min()) / (np.ptp(grey) or 1) + 0.5 * tints[ranks.reshape(labels.shape)]).clip(
            0, 1
        )
    )
    axes.set_axis_off()
    # A leading space keeps matplotlib from hiding a name that starts with an underscore.
    patches = [
        Patch(color=tint, label=f" {_plain(names[label]) if label >= 0 else 'masked'}")
        for label, tint in zip(used, tints, strict=True)
    ]
    figure.legend(handles=patches[:50], loc="outside right center", frameon=False, ncols=1 + (len(used) > 25))
    return figure
