"""Cleaning up a classifier's scores with the image's edges and colours, and with class co-occurrence."""

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut.vision._arrays import Array
from cliquecut.vision._job import Job
from cliquecut.vision.segmenting._scene import Scene, Settings


def segment(
    scores: ArrayLike,
    image: ArrayLike | None = None,
    *,
    class_axis: int | None = None,
    kind: str | None = None,
    smoothness: float = 1.0,
    superpixels: int = 0,
    cooccurrence: cc.Cooccurrence | None = None,
    spacing: ArrayLike | None = None,
    time_limit: float | None = None,
    progress: bool = False,
    colour: float = 0.0,
    presence: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    threads: int | None = None,
    strength: float = 1.0,
    separation: float = 0.0,
    stretch: bool = False,
    dense: float = 0.0,
    reach: float = 12.0,
) -> Array:
    """Turn a classifier's scores, or a noisy label map, into clean labels that follow the image's edges.

    `fit` chooses the weights from labelled examples.

    Args:
        scores: 2 or 3 axes of space, at the image's resolution or lower, and the classes first or last.
            One channel is the score of class 1 against class 0. Or a label map, which is negative or
            masked where it has no class.
        image: 2D or 3D, with any channels first or last. Without one, all boundaries cost the same.
        class_axis: needed only if the shapes allow more than one.
        kind: `"probabilities"`, `"logits"`, `"costs"` (lower is better) or `"labels"`; needed only if the
            values allow more than one.
        smoothness: multiplies the cost of a boundary, which follows the size of a score cell.
        superpixels: about how many superpixels to ask to agree; none by default.
        cooccurrence: costs for each pixel, as `learn_cooccurrence` gives by default.
        spacing: the size of a voxel along each axis.
        time_limit: seconds for solving.
        progress: show a progress bar.
        colour: the weight of this image's own model of each class's colours; about 1 where it helps.
        presence: for each class, the probability that it occurs in the image at all. 0 forbids it.
        mask: true for the pixels to label; the others get -1.
        threads: the most threads to use; by default, the cores that the process may use.
        strength: multiplies the costs of `cooccurrence`.
        separation: a boundary between the classes that `cooccurrence` charges most costs `1 + separation`
            times the usual, and others in proportion.
        stretch: the scores cover the whole image, although their shape suggests a crop.
        dense: the weight of a dense CRF's kernel, which asks pixels of like colour to agree even if they are
            not neighbours; about 3 where it helps.
        reach: that kernel's standard deviation in space, in score cells.

    Returns:
        The class of each pixel or voxel, at the image's resolution, and -1 outside the mask. A label map
        keeps its codes.

    Notes:
        Costs are in nats, and those of the scores are `-ln(probability)`. A *cell* is one position in the
        scores, which may span many pixels.

        A boundary between two pixels costs 5 times the side of a cell in pixels, and half of that in a
        volume. With `spacing`, the side is the cell's shortest, divided by the distance between the two
        voxels. The cost falls to a fifth across an edge of the image, and between neighbours that are 95%
        sure of different classes.

        Contrast is judged against that within 16 cells, discounting hot pixels, so padding or cropping
        changes no boundary cost farther away. The other terms depend on the whole picture: use `mask` to
        leave padding out.

        `colour` weighs `-ln P(class | colour)`, from a histogram of this image's own scores. Neither it nor
        `superpixels` has any effect without an image. Using a class whose `presence` is p costs `-0.1 ln p`
        for each pixel of the image.

        With `dense`, three iterations of mean field give the costs for the cut, and `time_limit` does not
        count them. The kernel's width in colour is 1/48 of each band's range, or the noise if that is more.
        More than three bands are reduced to their principal components.

        Smaller scores are taken to cover the image if they are reduced by one factor, slice by slice, to a
        square, or at least by half on every axis. Other shapes need `stretch`.

        For a label map, `cooccurrence` and `presence` list either the labels from 0 up, or the map's codes
        in rising order.

    Examples:
        The classifier tells the dark half of an image from the bright half, but is wrong at one pixel.

        >>> image = np.zeros((8, 10))
        >>> image[:, 5:] = 1
        >>> scores = np.where(image[..., None] == [0, 1], 0.8, 0.2)
        >>> scores[3, 1] = [0.4, 0.6]
        >>> scores.argmax(axis=-1)[3].tolist()
        [0, 1, 0, 0, 0, 1, 1, 1, 1, 1]
        >>> vision.segment(scores, image)[3].tolist()
        [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]

        The same mistake in a map of class codes, with no image.

        >>> codes = np.array([11, 82])[scores.argmax(axis=-1)]
        >>> vision.segment(codes)[3].tolist()
        [11, 11, 11, 11, 11, 82, 82, 82, 82, 82]
    """
    job = Job(time_limit, progress, threads)
    settings = Settings(
        smoothness=smoothness,
        colour=colour,
        dense=dense,
        reach=reach,
        superpixels=superpixels,
        cooccurrence=cooccurrence,
        strength=strength,
        separation=separation,
    )
    n_classes = None if presence is None else np.size(presence)
    if cooccurrence is not None:
        n_classes = len(cooccurrence.pairs)
    scene = Scene(
        scores,
        image,
        class_axis=class_axis,
        kind=kind,
        spacing=spacing,
        mask=mask,
        stretch=stretch,
        n_classes=n_classes,
    )
    costs = scene.pixel_costs(settings, presence, threads)
    labels = job.solve(scene.model(settings, costs, presence), "expansion")
    return job.finish(scene.coded(labels))
