"""Checks and conversions of the image arrays that users pass in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cliquecut._checks import real_array, refuse_where

Array = NDArray[Any]
# The most unary costs (pixels times labels) that an image job accepts. A round limit: 8 GiB as float32.
MAX_COSTS = 2**31


def image_array(name: str, image: ArrayLike, *, allow_nan: bool = False) -> Array:
    """Check a grey or colour image, with or without alpha, and view it as (height, width, channels).

    Args:
        name: the user's argument, for error messages.
        allow_nan: accept NaN, which marks a missing pixel.
    """
    array = real_array(name, image)
    refuse_where(name, array, np.isinf(array) if allow_nan else ~np.isfinite(array), "a finite number")
    view = array.squeeze() if array.ndim > 3 else array
    has_channels_first = view.ndim == 3 and view.shape[0] <= 4 and view.shape[2] > 4
    if has_channels_first:
        view = np.moveaxis(view, 0, -1)
    if view.ndim not in (2, 3) or not view.size or (view.ndim == 3 and view.shape[2] > 4):
        raise ValueError(f"{name} has shape {array.shape}; expected (height, width), and up to 4 channels")
    return np.atleast_3d(view)


def without_alpha(image: Array) -> Array:
    """View the grey channel, or the three colour channels, of an image of shape (..., 1 to 4)."""
    return image[..., : 1 if image.shape[-1] < 3 else 3]


def signal_bands(image: Array) -> Array:
    """Drop the second or fourth band of a (*shape, bands) picture if it is mostly opaque, as alpha is."""
    if image.ndim != 3 or image.shape[2] not in (2, 4):
        return image
    last = image[..., -1]
    opaque = np.iinfo(last.dtype).max if last.dtype in (np.uint8, np.uint16) else last.max()
    is_alpha = opaque in (1, 255, 65535) and 2 * np.count_nonzero(last == opaque) > last.size
    return without_alpha(image) if is_alpha else image


def guide_image(image: Array, mask: Array | None = None, *, may_have_alpha: bool = True) -> Array:
    """Prepare the image whose edges a segmentation follows: drop alpha, and zero the masked pixels.

    Args:
        image: (*shape, channels), a picture or a volume.
        mask: (*shape) bool, True for the pixels to label. Those must be finite.
        may_have_alpha: False if every channel is known to be signal.
    """
    if may_have_alpha:
        image = signal_bands(image)
    if mask is not None:
        image = np.where(mask[..., None], image, image.dtype.type(0))
    is_finite = np.isfinite(image)
    if not is_finite.all():
        # The user's array may have its channels elsewhere, or no axis for them, so only the pixel is named.
        *pixel, channel = np.unravel_index(is_finite.argmin(), image.shape)
        raise ValueError(
            f"image is {image[*pixel, channel]} at the pixel {tuple(map(int, pixel))}; replace such values, "
            "as np.nan_to_num does, or give a mask that is false there"
        )
    return image


def robust_range(values: Array) -> tuple[float, float]:
    """Return the least and the greatest value, ignoring NaN and rare outliers such as hot pixels.

    About 0.1% of the values are trimmed at each end. An outlier lies farther outside the trimmed range than
    that range is wide.
    """
    flat = values.ravel()
    if flat.dtype.kind == "f":
        flat = flat[~np.isnan(flat)]
    if not len(flat):
        return 0.0, 0.0
    n_trimmed = min(len(flat) // 1000 + 4, len(flat) // 50)
    ranks = [n_trimmed, -1 - n_trimmed]
    low, high = map(float, np.partition(flat, ranks)[ranks])
    span = high - low
    if span:
        flat = flat[(flat >= np.float64(low - span)) & (flat <= np.float64(high + span))]
    return float(flat.min()), float(flat.max())


def byte_scale(*images: Array) -> tuple[float, float]:
    """Return `black` and `step` such that `(image - black) / step` runs from 0 to 255 over these images."""
    if all(image.dtype == np.uint8 for image in images):
        return 0.0, 1.0
    lows, highs = zip(*map(robust_range, images), strict=True)
    step = (max(highs) - min(lows)) / 255
    return min(lows), step or 1.0
