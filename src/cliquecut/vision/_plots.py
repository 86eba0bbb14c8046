"""Pictures of results. Figures are made without pyplot, so no window or global state is touched."""

from typing import TYPE_CHECKING, Any

import numpy as np

import cliquecut as cc
from cliquecut._extras import optional_import
from cliquecut.vision._arrays import Array
from cliquecut.vision.files import RAS, Geometry

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DISPARITY_COLOURS = "viridis"
# Round limits on the number of class names, past which they could not be read.
_MAX_TICK_LABELS = 100
_LEGEND_ROWS = 25  # in each of up to two columns


def disparity_picture(disparity: Array, lowest: int, highest: int) -> Array:
    """Colour (height, width) disparities as a (height, width, 3) uint8 picture. NaN becomes black."""
    with optional_import():
        import matplotlib

    shares = (disparity - lowest) / (highest - lowest)
    return np.asarray(matplotlib.colormaps[_DISPARITY_COLOURS](shares, bytes=True)[..., :3])


def _plot_history(axes: Any, result: cc.Result) -> None:
    """Plot the energy, and any lower bound, against time."""
    time, energy, bound = np.array(result.history).T
    axes.step(time, energy, where="post", label="energy")
    if np.isfinite(bound).any():
        axes.step(time, bound, where="post", label="lower bound")
        axes.legend()
    axes.set(xlabel="seconds", ylabel="energy")
    axes.spines[["top", "right"]].set_visible(False)


def history_figure(result: cc.Result) -> "Figure":
    """Draw a solve's progress over time."""
    with optional_import():
        from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), dpi=100, layout="constrained")
    axes = figure.subplots()
    _plot_history(axes, result)
    axes.set_title(f"{result.method}: {result.status}")
    return figure


def stereo_figure(image: Array, maps: dict[str, Array], max_disparity: int, result: cc.Result) -> "Figure":
    """Draw the left image, three titled disparity maps, and the energy over time."""
    with optional_import():
        from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 5.8), dpi=100, layout="constrained")
    # The upper row has the image (i) and the energy (e), and the lower row has the maps (a, b, c).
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
    _plot_history(panels["e"], result)
    panels["e"].set_title("Energy over time")
    return figure


def _escaped(name: str) -> str:
    """Escape a class name, so that Matplotlib takes none of it for mathematics."""
    return "".join(c if c.isprintable() else " " for c in name).replace("$", r"\$")


def heat_map(cost: cc.Cooccurrence, names: list[str]) -> "Figure":
    """Draw the cost of each pair of classes."""
    with optional_import():
        from matplotlib.figure import Figure

    side = min(3 + 0.22 * len(names), 24)  # inches
    figure = Figure(figsize=(side + 1, side), dpi=100, layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(cost.pairs, "magma_r"), label="cost per pixel if both occur", shrink=0.8)
    if len(names) <= _MAX_TICK_LABELS:
        axes.set_xticks(range(len(names)), map(_escaped, names), rotation=90)
        axes.set_yticks(range(len(names)), map(_escaped, names))
    return figure


def _screen_directions(
    axes: str, geometry: Geometry | None, shape: tuple[int, ...]
) -> tuple[list[int], Array]:
    """Decide how to show an array of 2 or 3 axes.

    A scan is shown as radiologists see it, in the plane of its slices, or axially if its voxels are cubes.
    A map has north at the top.

    Returns:
        The array's axes in the order of slices (if it has them), rows and columns; and for each of these the
        size of a voxel, which is negative if the axis is to be flipped.
    """
    from scipy.optimize import linear_sum_assignment

    n_axes = len(shape)
    if len(axes) != n_axes or not set(axes) <= set("XYZ"):
        return list(range(n_axes)), np.ones(n_axes)
    sizes = np.ones(n_axes) if geometry is None else geometry.spacing(axes)
    if geometry is None or geometry.space is None:
        order = [axes.index(axis) for axis in "ZYX" if axis in axes]
        return order, sizes[order]

    # Rows are the world's z, y and x, each with the sign that runs down or to the right on the screen.
    signs = np.array([-1, -1, -1 if geometry.space == RAS else 1])
    cosines = signs[:, None] * geometry.affine[2::-1, ["XYZ".index(axis) for axis in axes]] / sizes
    directions, nearest_axes = linear_sum_assignment(np.abs(cosines), maximize=True)
    sizes[nearest_axes] *= np.where(cosines[directions, nearest_axes] < 0, -1, 1)
    order = nearest_axes.tolist()
    if n_axes == 3:
        across = max(order, key=lambda axis: (shape[axis] == 1, round(abs(sizes[axis] / sizes[order[0]]))))
        order.sort(key=lambda axis: axis != across)
    return order, sizes[order]


def overlay_figure(
    image: Array, labels: Array, names: list[str], axes: str = "", geometry: Geometry | None = None
) -> "Figure":
    """Draw (*shape) labels over a (*shape, channels) image, with a legend. Of a volume, draw one slice.

    Args:
        axes: the labels' axes, as in a `Raster`. Unless all are named, the array is drawn as it is.
        geometry: the image's, by which it is turned and its pixels get their proportions.
    """
    with optional_import():
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.patches import Patch

    order, sizes = _screen_directions(axes, geometry, labels.shape)
    flipped = tuple(np.flatnonzero(sizes < 0).tolist())
    image = np.flip(image.transpose(*order, labels.ndim), flipped)
    labels = np.flip(labels.transpose(order), flipped)
    if labels.ndim == 3:
        image = image[len(image) // 2]
        labels = labels[len(labels) // 2]
    used, inverse = np.unique(labels, return_inverse=True)
    if len(used) <= 10:
        tints = matplotlib.colormaps["tab10"](np.arange(len(used)))[:, :3]
    else:
        tints = matplotlib.colormaps["turbo"](np.linspace(0, 1, len(used)))[:, :3]
    grey = image.mean(axis=2, keepdims=True)
    grey = (grey - grey.min()) / (np.ptp(grey) or 1)
    blend = 0.5 * grey + 0.5 * tints[inverse.reshape(labels.shape)]

    figure = Figure(figsize=(9, 6), dpi=100, layout="constrained")
    panel = figure.subplots()
    panel.imshow(blend.clip(0, 1), aspect=abs(sizes[-2] / sizes[-1]))
    panel.set_axis_off()
    patches = []
    for label, tint in zip(used, tints, strict=True):
        name = _escaped(names[label]) if label >= 0 else "masked"
        # The leading space keeps Matplotlib from hiding a name that starts with an underscore.
        patches.append(Patch(color=tint, label=f" {name}"))
    n_columns = 1 if len(used) <= _LEGEND_ROWS else 2
    shown = patches[: n_columns * _LEGEND_ROWS]
    figure.legend(handles=shown, loc="outside right center", frameon=False, ncols=n_columns)
    return figure
