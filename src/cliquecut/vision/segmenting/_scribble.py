"""From a few strokes to a full labelling, refitting colour models as GrabCut does (Rother et al., 2004)."""

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import real_array, whole_array
from cliquecut._limits import check_limit
from cliquecut._memory import spare_bytes
from cliquecut.vision._job import MAX_COSTS, Array, Job, guide_of
from cliquecut.vision.segmenting._boundaries import Boundaries, axis_steps, checked_spacing, likeness
from cliquecut.vision.segmenting._colours import Palette
from cliquecut.vision.segmenting._layout import image_axes
from cliquecut.vision.segmenting._scores import enlarged

_ROUNDS = 2  # of fitting colours and cutting; a third gains nothing
_LEAST_WEIGHT, _MOST_WEIGHT, _EDGE_FLOOR, _REACH = 8.0, 40.0, 0.03, 16
_BINS, _WIDTH, _DOUBT = 32**3, 0.5, 2.0  # a colour spreads over half a bin, and two standard errors
_UNSEEN, _FLOOR = 0.1, 0.01  # the share of a label's pixels with any colour at all, and its least probability
_NEARNESS, _COARSE = 1.3, 4  # the cost of being far from a label's strokes, measured on cells of this side
_BLUR, _MOST_BLUR = 2.5, 1.5  # pixels, for noise as large as the contrast, and at most
_BYTES_A_COST, _BYTES_A_PIXEL = 110, 200


def scribble(
    image: ArrayLike, seeds: ArrayLike, spacing: ArrayLike | None = None, threads: int | None = None
) -> Array:
    """A label for every pixel or voxel, from strokes of two or more labels. Seeds keep theirs.

    Args:
        image: 2D or 3D, with any channels first or last.
        seeds: for each pixel a label from 0 up, or -1 where it is unknown. Labels need not be consecutive.
        spacing: the size of a voxel along each axis.
        threads: the most threads to use; by default, the cores that the process may use.
    """
    return run_scribble(Job(threads=threads), image, seeds, spacing)


def run_scribble(job: Job, image: ArrayLike, seeds: ArrayLike, spacing: ArrayLike | None) -> Array:
    given, pixels = whole_array("seeds", seeds), real_array("image", image)
    guide = guide_of(image_axes(pixels, given.shape, "seeds").arranged(pixels))
    strokes = given.reshape(guide.shape[:-1])
    values = np.unique(strokes[strokes >= 0])
    _check_seeds(strokes, values)
    lengths = checked_spacing(spacing, strokes.ndim)
    marked = np.where(strokes >= 0, np.searchsorted(values, strokes), -1)
    guide = _quietened(guide, marked, lengths)
    palette, nearness, is_free = Palette(guide, _BINS), _nearness(marked, len(values), lengths), marked < 0

    unary = _colour_costs(palette, marked, len(values))[palette.bins] + nearness
    unary[~is_free] = np.where(marked[~is_free, None] == np.arange(len(values)), 0, np.inf)
    model = cc.Model(unary)
    for edges in _edges(guide, marked, lengths):
        model.add(cc.Potts(), edges.stencil, edges.weights)
    live = cc.Incremental(model, "expansion", threads=job.threads)
    labels = job.resume(live)
    for _ in range(_ROUNDS - 1):
        if not job.interrupted:
            costs = _colour_costs(palette, labels, len(values))
            live.set_unary(is_free, costs[palette.bins[is_free]] + nearness[is_free])
            labels = job.resume(live)
    return job.finish(values.astype(np.result_type(values.dtype, np.int32))[labels].reshape(given.shape))


def _check_seeds(seeds: Array, values: Array) -> None:
    if len(values) < 2:
        raise ValueError(f"seeds holds the labels {values.tolist()}; expected strokes of two or more")
    if seeds.min() >= 0 and 10 * np.count_nonzero(seeds == 0) > 9 * seeds.size:
        raise ValueError("seeds leaves no pixel unknown, and most are 0; expected -1 where it is unknown")
    check_limit("pixels times labels", seeds.size * len(values), MAX_COSTS, "shrink the image")
    needed = seeds.size * (_BYTES_A_COST * len(values) + _BYTES_A_PIXEL)
    spare_bytes(needed, 0, "this segmentation", "shrink the image, or segment it in parts")


def _quietened(guide: Array, marked: Array, lengths: Array) -> Array:
    """The image, blurred if its noise rivals the differences between the labels' mean colours."""
    from scipy.ndimage import gaussian_filter

    labels, colours = marked[marked >= 0], guide[marked >= 0].astype(np.float64)
    means = np.array([np.bincount(labels, channel) for channel in colours.T]) / np.bincount(labels)
    rows = guide.reshape(-1, *guide.shape[-2:])
    steps = np.diff(rows[:: len(rows) // 64 + 1].astype(np.float64), axis=1)
    noise = float(np.median(np.linalg.norm(steps, axis=-1))) if steps.size else 0.0
    blur = min(_MOST_BLUR, _BLUR * noise / (float(np.linalg.norm(np.ptp(means, axis=1))) or np.inf))
    return (
        guide if blur < 0.5 else np.asarray(gaussian_filter(guide, (*blur / lengths, 0), output=np.float32))
    )


def _edges(guide: Array, marked: Array, lengths: Array) -> list[Boundaries]:
    """Strokes are the only sign of how large things are, and a dear boundary would erase a small one."""
    space, steps = len(lengths), axis_steps(len(lengths))
    size = (np.bincount(marked[marked >= 0]).min() * lengths.prod()) ** (1 / space)
    weight, alike = (
        np.clip(size, _LEAST_WEIGHT, _MOST_WEIGHT) / (space - 1),
        likeness(guide, steps, _REACH / lengths, None),
    )
    return [
        Boundaries(step, float(weight / length) * (_EDGE_FLOOR + (1 - _EDGE_FLOOR) * factor))
        for step, length, factor in zip(steps, lengths, alike, strict=True)
    ]


def _colour_costs(palette: Palette, labels: Array, n_labels: int) -> Array:
    """(bins, labels): `-ln P(label | colour)`, as if the labels were equally common."""
    is_known = labels >= 0
    cells = palette.bins[is_known] * n_labels + labels[is_known]
    counts = np.bincount(cells, minlength=palette.size * n_labels).reshape(-1, n_labels)
    spread = [
        palette.smoothed(each / max(1, each.sum()), _WIDTH + _DOUBT * palette.standard_error(each))
        for each in counts.T
    ]
    density = np.hstack(spread) + _UNSEEN / palette.size
    return np.asarray(-np.log(_FLOOR + density / density.sum(axis=1, keepdims=True)), np.float32)


def _nearness(marked: Array, n_labels: int, lengths: Array) -> Array:
    """A cost that leans each pixel to the labels of the strokes near it."""
    from scipy.ndimage import distance_transform_edt

    sides = np.ceil(_COARSE / lengths).astype(int)
    at = np.argwhere(marked >= 0)
    is_blank = np.ones((n_labels, *-(-np.array(marked.shape) // sides)), bool)
    is_blank[(marked[marked >= 0], *(at // sides).T)] = False
    distances = np.array([distance_transform_edt(each, sides * lengths / _COARSE) + 1 for each in is_blank])
    costs = _NEARNESS * (1 - distances.min(axis=0) / distances)
    return enlarged(np.moveaxis(costs, 0, -1).astype(np.float32), marked.shape)
