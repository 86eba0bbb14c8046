"""Denoising under a Field of Experts prior."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import number, real_array, refuse_where
from cliquecut._tiles import tiles
from cliquecut.vision._arrays import Array, byte_scale, image_array, without_alpha
from cliquecut.vision._job import Job

# Stefan Roth's 2×2 experts, learned on grey levels 0 to 255.
_PATCH = ((0, 0), (1, 0), (0, 1), (1, 1))
_ALPHAS = (0.586612685392731, 1.157638405566669, 0.846059486257292)
_FILTERS = (
    (-0.0582774013402734, 0.0339010363051084, -0.0501593018104054, 0.0745568557931712),
    (0.0492112815304123, -0.0307820846538285, -0.123247230948424, 0.104812330861557),
    (0.0562633568728865, 0.0152832583489560, -0.0576215592718086, -0.0139673758425540),
)
# Under the prior as learned, the most probable image is smoother than the true one, and more so in stronger
# noise. These gave the best PSNR on eight of scikit-image's pictures, with σ from 5 to 50 levels.
_FILTER_GAIN = 1.5  # the factor on the filters; a larger one takes smaller steps for edges
_PRIOR_WEIGHT = 0.65  # the factor on the prior in faint noise
_HALVING_SIGMA = 23  # in grey levels: the noise at which that factor is halved
# In a deep image with fainter noise than this, in levels of its range, levels are too coarse. What the image
# has above its running median is then denoised on finer ones. These were chosen on photographs and slopes.
_FAINT_SIGMA = 8
_FINE_SIGMA = 15  # the noise in those finer levels, which so span 8.5 σ either way
_MEDIAN_SIDE = 5  # pixels
_TEXTURE_SIDE = 7  # pixels: the window in which the detail's variance is measured
_TEXTURE_VARIANCE = 1.2  # in σ²: detail of more variance is partly texture, and is changed less
_EDGE_VARIANCE = 16  # in σ²: a pixel counts for no more, so that an edge is not taken for texture
# The largest side of a tile that is solved at once, in pixels. Its float32 unary costs take 256 MiB.
_TILE = 512
# The pixels by which a tile is extended on each side, so that no seam shows. A round choice.
_MARGIN = 16


def denoise(
    image: ArrayLike,
    sigma: float,
    *,
    time_limit: float | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Array:
    """Remove Gaussian noise from an image, under a Field of Experts prior.

    The prior is Roth's, on patches of 2×2 pixels, and is minimised by descent in overlapping tiles. The most
    probable picture is smoother than the true one, so the prior's weight falls as `sigma` grows.

    Each channel is solved on 256 levels. Images other than bytes are mapped to those over their own range,
    leaving out hot pixels. If `sigma` is under 1/32 of that range, the levels are instead `sigma / 15` apart
    around a running median, so that faint noise beside a bright object is removed too.

    Args:
        image: (height, width), or with any channels first or last. Each is denoised by itself.
        sigma: the noise's standard deviation, in the units of the image's values.
        time_limit: seconds for solving.
        threads: the most threads to use; by default, the cores that the process may use. The result is the
            same for any.
        progress: show a progress bar.

    Returns:
        An array of the image's shape and dtype. The last of two or four channels is alpha, and is
        left as it is.

    Examples:
        >>> noisy = np.random.default_rng(0).normal(128, 10, (12, 12)).astype(np.uint8)
        >>> clean = vision.denoise(noisy, sigma=10)
        >>> clean.dtype, bool(clean.std() < noisy.std())
        (dtype('uint8'), True)

    References:
        S. Roth and M. J. Black, "Fields of Experts", IJCV 2009.
    """
    return run_denoise(Job(time_limit, progress, threads), image, sigma)


def run_denoise(job: Job, image: ArrayLike, sigma: float, *, arranged: bool = False) -> Array:
    """Denoise each channel of each tile in turn, with 256 grey levels as the labels.

    Args:
        arranged: the image is finite and (height, width, n_channels), and every channel is signal.
    """
    from scipy.ndimage import median_filter

    if not number("sigma", sigma) > 0:
        raise ValueError(f"sigma is {sigma}; expected a positive number")
    output = np.array(real_array("image", image))
    clean = output if arranged else _signal_channels(output)  # a view
    noisy = clean.copy()
    black, step = byte_scale(noisy)
    limits = (0, 255) if noisy.dtype == np.uint8 else (noisy.min(), noisy.max())
    sigma_in_levels = min(max(sigma / step, 1e-6), 1e6)  # the bounds keep the costs within float32
    is_faint = noisy.dtype != np.uint8 and sigma_in_levels < _FAINT_SIGMA
    if is_faint:
        step = sigma / _FINE_SIGMA
        sigma_in_levels = _FINE_SIGMA

    borders = (np.linspace(0, n, math.ceil(n / _TILE) + 1).astype(int).tolist() for n in noisy.shape[:2])
    pieces = list(itertools.product(tiles(borders), range(noisy.shape[2])))
    for index, (tile, channel) in enumerate(pieces):
        if job.interrupted:
            break
        values = noisy[..., channel][tile.window(_MARGIN)].astype(np.float64)
        zero = median_filter(values, _MEDIAN_SIDE) - 128 * step if is_faint else black
        levels = np.rint((values - zero) / step).clip(0, 255)
        model = _model(levels, sigma_in_levels)
        # Later steps would spend all of a time limit on gains that no one can see.
        labels = job.solve(model, "auto", share=1 / (len(pieces) - index), last_step="descent")
        # Apply only the change, so that a value between two levels or beyond them keeps its offset.
        values += (labels - levels) * step * (_noise_share(levels) if is_faint else 1)
        if noisy.dtype.kind != "f":
            values = np.rint(values).clip(*limits)
        clean[..., channel][tile.window()] = values[tile.core(_MARGIN)]
    return job.finish(output)


def _signal_channels(image: Array) -> Array:
    """Check an image, and view all but its alpha as (height, width, n_channels)."""
    if image.ndim != 3 or min(image.shape[0], image.shape[2]) <= 4 or not image.size:
        return without_alpha(image_array("image", image))
    refuse_where("image", image, ~np.isfinite(image), "a finite number")
    return np.moveaxis(image, 0, -1) if image.shape[0] < image.shape[2] else image


def _noise_share(levels: Array) -> Array:
    """Return the share of noise in the local variance of (height, width) fine levels, which centre on 128."""
    from scipy.ndimage import uniform_filter

    squares = np.minimum(((levels - 128) / _FINE_SIGMA) ** 2, _EDGE_VARIANCE)
    variance = uniform_filter(squares, _TEXTURE_SIDE)
    return np.asarray(_TEXTURE_VARIANCE / np.maximum(variance, _TEXTURE_VARIANCE))


def _model(levels: Array, sigma: float) -> cc.Model:
    """Build the posterior energy for (height, width) noisy grey levels from 0 to 255."""
    grey = np.arange(256)
    costs = ((grey[:, None] - grey) ** 2 / (2 * sigma**2)).astype(np.float32)
    model = cc.Model(costs[levels.astype(np.intp)])
    prior = cc.FieldOfExperts(_FILTER_GAIN * np.array(_FILTERS), _ALPHAS)
    return model.add(prior, cc.Stencil(_PATCH), weights=_PRIOR_WEIGHT / (1 + sigma / _HALVING_SIGMA))
