"""The cost of changing each label of a hard label map.

One cost for all cannot serve: a boundary that wipes out a blob of 2×2 pixels wipes out a thin road too. So a
label costs little to change in a small patch, and much on a thin line that is too long to be chance. Lines
are found as in a path opening (Heijmans, Buckley and Talbot, J. Math. Imaging and Vision, 2005).
"""

import itertools

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.vision._arrays import Array

# Costs are in nats, against 5 for a boundary between two pixels. These and the sizes, in pixels, were chosen
# on synthetic maps with noise, blobs, roads and vessels, and checked on MSRC-21.
_USUAL_COST = 6.5  # keeps a band 2 pixels wide, and a square of 4×4
_SMALL_PATCH_COST = 3.75  # gives up a square of 5×5, unless the image has its edges
_LINE_COST = 24.0  # keeps a diagonal line, whose pixels have four boundaries each
_SMALL_PATCH = 28  # a patch of one label is small if it has fewer pixels than this
_THIN_WINDOW = 7  # a pixel is thin if its label fills less than half of a window this wide
_NOISE_WINDOW = 33  # the density of a label's thin pixels is measured in a window this wide
_SHORTEST_LINE = 10
_LINE_EVIDENCE = 12.0  # minus the log of the greatest chance with which noise may pass for a line


def unary_from_labels(labels: Array, n_classes: int) -> Array:
    """Return float32 (*cells, n_classes) costs that favour each cell's own label, and none where it is -1."""
    with optional_import():
        from skimage.measure import label as connected_patches

    patches = connected_patches(labels, background=-1, connectivity=1)
    is_small = np.bincount(patches.ravel()) < _SMALL_PATCH
    costs = np.where(is_small, _SMALL_PATCH_COST, _USUAL_COST).astype(np.float32)[patches]
    costs[_on_lines(labels)] = _LINE_COST
    costs[labels < 0] = 0
    return np.asarray((labels[..., None] != np.arange(n_classes)) * costs[..., None])


def _on_lines(labels: Array) -> Array:
    """Return (*cells) bool, True on the paths of thin pixels that the noise around them would hardly form."""
    from scipy.ndimage import uniform_filter

    thin_labels = np.full(labels.shape, -1, np.int32)
    density = np.ones(labels.shape, np.float32)  # of the thin pixels that have this pixel's label
    for label in np.unique(labels[labels >= 0]):
        has_label = labels == label
        is_thin = has_label & (uniform_filter(has_label, _THIN_WINDOW, np.float32) < 0.5)
        thin_labels[is_thin] = label
        density[is_thin] = uniform_filter(is_thin, _NOISE_WINDOW, np.float32)[is_thin]

    lengths = np.zeros(labels.shape, np.int32)
    for axis in range(labels.ndim):
        layers = np.ascontiguousarray(np.moveaxis(thin_labels, axis, 0))
        through = _steps_behind(layers) + 1 + _steps_behind(layers[::-1])[::-1]
        np.maximum(lengths, np.moveaxis(through, 0, axis), out=lengths)

    # Noise prolongs a path if it falls on any of the pixels ahead.
    chance_of_step = 3 ** (labels.ndim - 1) * density
    return np.asarray((lengths >= _SHORTEST_LINE) & (lengths * -np.log(chance_of_step) >= _LINE_EVIDENCE))


def _steps_behind(labels: Array) -> Array:
    """Count the steps of the longest path of one label that ends at each pixel. Label -1 forms no path.

    A step goes one pixel along the first axis, and at most one along each other axis.
    """
    sideways = [(slice(None), slice(None)), (slice(1, None), slice(-1)), (slice(-1), slice(1, None))]
    moves = [tuple(zip(*move, strict=True)) for move in itertools.product(sideways, repeat=labels.ndim - 1)]
    steps = np.zeros(labels.shape, np.int32)
    for layer in range(1, len(labels)):
        prolonged = (steps[layer - 1] + 1) * (labels[layer - 1] >= 0)
        for source, target in moves:
            is_joined = labels[layer - 1][source] == labels[layer][target]
            longest = steps[layer][target]
            np.maximum(longest, prolonged[source] * is_joined, out=longest)
    return steps
