"""Denoising images of more than 8 bits, and of many bands."""

import numpy as np
import pytest
from skimage import data

from cliquecut import vision

Y, X = np.mgrid[:40, :48]
NOISE = np.random.default_rng(0).normal(size=Y.shape)


@pytest.mark.parametrize(("dtype", "unit"), [(np.uint16, 1), (np.int32, 1000), (np.float32, 1e-6)])
@pytest.mark.parametrize("sigma", [4, 50, 600])
def test_faint_noise_goes_beside_a_bright_object(dtype, unit, sigma):
    clean = unit * (5000 + sigma / 20 * X + 40000 * (X < 12))
    found = vision.denoise((clean + unit * sigma * NOISE).astype(dtype), unit * sigma)
    assert found.dtype == dtype
    assert np.std(found - clean) < 0.5 * unit * sigma


def test_texture_far_above_the_noise_is_not_harmed():
    clean = 257.0 * data.grass()[:40, :48]
    assert np.std(vision.denoise(clean + 20 * NOISE, 20) - clean) < 1.02 * np.std(20 * NOISE)


def test_many_bands_first_or_last():
    bands = np.uint8(100 + 10 * NOISE.reshape(6, 16, 20))
    each = np.array([vision.denoise(band, 10) for band in bands])
    assert np.array_equal(vision.denoise(bands, 10), each)
    assert np.array_equal(vision.denoise(bands.transpose(1, 2, 0), 10), each.transpose(1, 2, 0))
