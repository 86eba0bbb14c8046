"""The costs by which `scribble` favours the label whose strokes are nearest along the image.

`seeds` has the image's shape, and holds labels from 0 to n_labels - 1, or -1 if unknown.

References:
    A. Criminisi, T. Sharp and A. Blake, "GeoS: Geodesic Image Segmentation", ECCV 2008.
"""

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.segmenting._boundaries import axis_steps, edge_ends
from cliquecut.vision.segmenting._geodesic import geodesic_distances

# These were chosen on the validation split of MSRC-21, a chest CT and benchmarks/phantoms.py.
_WEIGHT = 2.0  # in nats, for each factor of e by which a label's strokes are farther than the nearest
_OFFSET = 4.0  # in pixels; added to distances, so that their ratio is moderate beside a stroke
_MAX_LOG_RATIO = 12.0  # where the cost stops growing, as it does for a label that is walled off
# A label's step into a colour that costs it c nats more than the best label is exp(this * c²) times as long.
# So an object may wind far through its own colour, while a doubtful colour changes little.
_RESISTANCE = 0.65

_UNREACHED = np.float32(1e30)  # stands for inf, so that labels that are all walled off are equally far


def nearness_costs(
    colours: Array, seeds: Array, bin_of_pixel: Array, bin_costs: Array, spacing: Array, mask: Array | None
) -> Array:
    """Return (*shape, n_labels) float32 costs. On a stroke, the other labels cost inf.

    A path crosses neither another label's strokes nor what lies outside the mask.

    Args:
        colours: (*shape, channels) float32, in units of their standard deviation over the strokes.
        bin_of_pixel: (*shape), each pixel's row of `bin_costs`.
        bin_costs: (n_bins, n_labels) float32, the cost of each label given a colour.
        spacing: (n_axes,), with 1 as its least entry.
        mask: (*shape) bool, True for the pixels to label.
    """
    n_labels = bin_costs.shape[1]
    step_costs = _step_costs(colours, spacing)
    regrets = bin_costs - bin_costs.min(axis=1, keepdims=True)
    bin_resistances = np.exp(_RESISTANCE * regrets**2)
    is_seeded = seeds >= 0
    is_wall = is_seeded if mask is None else is_seeded | ~mask

    distances = np.empty((*seeds.shape, n_labels), np.float32)
    nearest = np.full(seeds.shape, _UNREACHED)
    for label in range(n_labels):
        resistances = bin_resistances[:, label][bin_of_pixel]
        resistances[is_wall] = np.inf
        of_label = geodesic_distances(step_costs, resistances, seeds == label)
        of_label = np.minimum(of_label + _OFFSET, _UNREACHED)
        distances[..., label] = of_label
        np.minimum(nearest, of_label, out=nearest)

    costs = np.divide(distances, nearest[..., None], out=distances)
    np.log(costs, out=costs)
    np.minimum(costs, _MAX_LOG_RATIO, out=costs)
    costs *= _WEIGHT
    costs[is_seeded] = np.inf
    costs[is_seeded, seeds[is_seeded]] = 0
    return np.asarray(costs)


def _step_costs(colours: Array, spacing: Array) -> Array:
    """Return the (*shape, n_axes) costs of the step from each pixel to the next, or inf if there is none.

    A step costs its length, plus the image's diagonal times the squared change of colour.
    """
    shape = colours.shape[:-1]
    diagonal = float(np.linalg.norm(shape * spacing))
    costs = np.full((*shape, len(shape)), np.inf, np.float32)
    for axis, step in enumerate(axis_steps(len(shape))):
        changes = np.subtract(*edge_ends(colours, step))
        along_axis, _ = edge_ends(costs[..., axis], step)
        along_axis[...] = float(spacing[axis]) + diagonal * np.einsum("...c,...c->...", changes, changes)
    return costs
