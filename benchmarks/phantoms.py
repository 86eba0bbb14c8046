"""Synthetic images with strokes, for `scribble`. Each is an image, seeds, the spacing and the true object."""

import numpy as np
from scipy.ndimage import gaussian_filter

AIR, LUNG, TISSUE, BONE, METAL, PADDING = -1000, -850, 40, 700, 20000, -3024  # in Hounsfield units


def chest(*, side=96, thickness=3.0, noise=30.0, has_clutter=False, is_stroke_on_padding=False):
    """A CT of two lungs, with strokes on its middle slice.

    Args:
        thickness: of a slice, in pixels.
        has_clutter: add an airway that is open to the outside, a spine, metal, a table and padding.
    """
    n_slices = round(0.75 * side / thickness)
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in (n_slices, side, side)), indexing="ij")
    lungs = (z / 0.8) ** 2 + (y / 0.45) ** 2 + ((abs(x) - 0.38) / 0.27) ** 2 < 1
    image = np.where(np.hypot(y / 0.68, x / 0.86) < 1, float(TISSUE), AIR)
    airway = np.zeros_like(lungs)
    if has_clutter:
        trachea = (np.hypot(y, x) < 0.05) & (z > 0.3)
        bronchi = (np.hypot(y, z - 0.3) < 0.06) & (abs(x) < 0.3)
        airway = (trachea | bronchi) & ~lungs
        image[airway] = AIR
        image[np.hypot(y - 0.5, x) < 0.1] = BONE
        image[np.hypot(y + 0.55, x - 0.2) + abs(z - 0.2) < 0.08] = METAL
        image[(abs(y - 0.78) < 0.08) & (abs(x) < 0.55)] = 200
        image[(abs(y - 0.78) < 0.04) & (abs(x) < 0.5)] = LUNG  # the table's foam
    image[lungs] = LUNG
    image = gaussian_filter(image, (0.3, 0.6, 0.6)) + np.random.default_rng(0).normal(0, noise, image.shape)
    if has_clutter:
        image[np.hypot(y, x) > 1] = PADDING

    seeds = np.full(image.shape, -1, np.int8)
    on_slice = seeds[n_slices // 2]
    y, x = y[0], x[0]
    on_slice[(abs(abs(x) - 0.38) < 0.03) & (abs(y) < 0.25)] = 1
    on_slice[(abs(x) < 0.03) & (abs(y) < 0.95)] = 0
    if is_stroke_on_padding:
        on_slice[abs(y + 0.85) < 0.03] = 0
    return image.round().astype(np.int16), seeds, (thickness, 1, 1), lungs


def ring(*, side=300, noise=8.0):
    """A disc inside a closed ring of background strokes, and two discs of its colour outside."""
    y, x = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    radius = np.hypot(y, x)
    disc = radius < 0.25
    others = (np.hypot(y, x + 0.7) < 0.2) | (np.hypot(y + 0.7, x) < 0.2)
    image = 70 + 150 * (disc | others) + np.random.default_rng(0).normal(0, noise, disc.shape)
    return image, np.select([radius < 0.08, abs(radius - 0.4) < 1.5 / side], [1, 0], -1), None, disc


def spiral(*, side=200, turns=6, noise=0.1):
    """A spiral band, with one stroke at its inner end and one in a corner of the background."""
    y, x = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    radius = np.hypot(y, x)
    phase = (turns * radius - np.arctan2(y, x) / (2 * np.pi)) % 1
    band = (phase < 0.5) & (radius < 0.95)
    image = gaussian_filter(1.0 * band, 0.6) + np.random.default_rng(0).normal(0, noise, band.shape)
    is_inner_end = (abs(phase - 0.25) < 0.1) & (abs(turns * radius - 1) < 0.3)
    return image, np.select([is_inner_end, (y < -0.95) & (x < -0.6)], [1, 0], -1), None, band


def shells(side):
    """A noisy volume of four nested labels, with strokes on one slice. The object is label 1."""
    squares = np.linspace(-1, 1, side, dtype=np.float32) ** 2
    truth = np.digitize(squares[:, None, None] + squares[:, None] + squares, [0.2, 0.5, 0.9])
    image = np.int16(60 * truth + np.random.default_rng(0).normal(0, 18, truth.shape))
    seeds = np.full(truth.shape, -1, np.int8)
    seeds[::6, :, side // 2] = truth[::6, :, side // 2]
    return image, seeds, None, truth == 1


def dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())
