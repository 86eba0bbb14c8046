"""The features of the dense kernel, which ties pixels that are near each other and alike in colour."""

import numpy as np

from cliquecut.vision._arrays import Array, robust_range
from cliquecut.vision.segmenting._boundaries import axis_steps, edge_ends
from cliquecut.vision.segmenting._colours import MAX_CHANNELS, principal_components, sample_of

# The kernel's width along a channel, as a share of that channel's range: about 5 levels of 255. Chosen on
# MSRC-21's validation images, where 4 to 8 levels do equally well.
_COLOUR_WIDTH = 1 / 48


def dense_features(guide: Array, widths: Array, mask: Array | None, sample: Array | None = None) -> Array:
    """Return each pixel's position and colour in widths of the kernel, as float32 (*shape, d).

    Args:
        guide: (*shape, channels).
        widths: (n_axes,), the kernel's width in pixels along each axis.
        mask: (*shape) bool, the pixels whose colours set the widths. At least one is true.
        sample: (1, n, channels), runs of pixels that set the widths in place of the guide's own.
    """
    shape = guide.shape[:-1]
    reference = guide if sample is None else sample
    inside = mask if sample is None else None
    colours = _in_widths(guide, reference, inside)
    if colours.shape[-1] > MAX_CHANNELS:
        # The bands now have one unit, so the components are those that stand out most from the noise.
        reference = colours if sample is None else _in_widths(sample, sample, None)
        components = principal_components(sample_of(reference, inside))
        colours = _in_widths(colours @ components, reference @ components, inside)
    positions = np.moveaxis(np.indices(shape, np.float32), 0, -1) * (1 / widths).astype(np.float32)
    return np.concatenate([positions, colours], axis=-1)


def _in_widths(image: Array, reference: Array, mask: Array | None) -> Array:
    """Divide each channel of a (*shape, channels) image by the kernel's width along it, giving float32.

    The width is at least the typical difference between neighbours, since a kernel narrower than the noise
    would tie a pixel to hardly any other. It is measured on the pixels of `reference` that are in `mask`.
    """
    shape = reference.shape[:-1]
    step = axis_steps(len(shape))[int(np.argmax(shape))]
    both_inside = None if mask is None else np.logical_and(*edge_ends(mask, step))
    first, second = (sample_of(end, both_inside) for end in edge_ends(reference, step))
    differences = np.abs(first.astype(np.float64) - second)
    sample = sample_of(reference, mask)

    scaled = np.empty(image.shape, np.float32)
    for channel in range(image.shape[-1]):
        low, high = robust_range(sample[:, channel].astype(np.float64))
        noise = float(np.median(differences[:, channel])) if len(differences) else 0.0
        width = max(_COLOUR_WIDTH * (high - low), noise) or 1.0
        scaled[..., channel] = (image[..., channel].astype(np.float64).clip(low, high) - low) / width
    return scaled
