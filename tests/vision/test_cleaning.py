"""Cleaning hard label maps."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import draw

from cliquecut import vision

CODES = np.uint8([11, 21, 82])
TRUTH = CODES[np.repeat([np.arange(3).repeat(20)], 48, axis=0)]


def salted(truth, share, values=CODES):
    rng = np.random.default_rng(0)
    return np.where(rng.random(truth.shape) < share, rng.choice(values, truth.shape), truth)


@pytest.mark.parametrize("image", [None, TRUTH, TRUTH.repeat(2, axis=0).repeat(2, axis=1)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_salt_and_blobs_go_and_codes_stay(image, dtype):
    noisy = salted(TRUTH, 0.2)
    noisy[10:14, 5:9] = 82
    truth = TRUTH if image is None else image
    assert (vision.segment(noisy.astype(dtype), image) != truth).mean() < 0.005


def test_thin_lines_stay():
    roads = np.zeros((64, 64), bool)
    roads[draw.line(2, 0, 63, 61)] = True
    roads[draw.circle_perimeter(32, 32, 20)] = True
    assert vision.segment(roads)[roads].all()
    found = vision.segment(roads | salted(roads, 0.1, [False, True]))
    assert found[roads].mean() > 0.95
    assert found[~roads].mean() < 0.02  # of 0.05; specks that touch a line may stay


def test_a_thin_vessel_stays():
    z, y, x = np.mgrid[:24, :24, :24]
    vessel = np.hypot(y - 6 - z / 2, x - 12 - 3 * np.sin(z / 5)) < 1
    found = vision.segment(vessel | salted(vessel, 0.02, [False, True]))
    assert found[vessel].all()
    assert found[~vessel].mean() < 0.002


def test_pixels_without_a_class_stay_so():
    hole = np.zeros(TRUTH.shape, bool)
    hole[5:9, 5:9] = True
    noisy = TRUTH.copy()
    noisy[9, 7] = 82
    for found in (
        vision.segment(np.where(hole, np.int16(-9999), noisy)),
        vision.segment(np.where(hole, np.nan, noisy)),
        vision.segment(np.ma.masked_array(noisy, hole)),
        vision.segment(noisy, mask=~hole),
    ):
        assert np.array_equal(found, np.where(hole, np.int16(-1), TRUTH))
    assert (vision.segment(np.full((4, 4), -1), kind="labels") == -1).all()


@pytest.mark.parametrize("alpha", [[], [np.full(TRUTH.shape, 255, np.uint8)]])
def test_a_mask_saved_as_rgb(alpha):
    mask = np.uint8(255 * (TRUTH == 21))
    assert np.array_equal(vision.segment(np.dstack([mask] * 3 + alpha), TRUTH), mask)


def test_quantised_scores_are_no_label_map():
    truth = TRUTH == 21
    noise = np.random.default_rng(0).normal(0, 0.1, truth.shape)
    scores = np.uint8(255 * (gaussian_filter(0.2 + 0.6 * truth, 1) + noise).clip(0, 1))
    for coarse in (scores, scores // 16 * 17, scores // 3):
        with pytest.raises(ValueError, match="kind"):
            vision.segment(coarse, TRUTH)
    assert np.array_equal(vision.segment(scores, TRUTH, kind="probabilities"), truth)
    assert np.array_equal(vision.segment(np.stack([255 - scores, scores]), TRUTH), truth)
    assert np.array_equal(vision.segment(np.int8(scores // 16) - 8, TRUTH), truth)


def test_presence_goes_by_code_or_by_label():
    assert 21 not in vision.segment(TRUTH, presence=[1, 0, 1])
    assert np.unique(vision.segment(TRUTH // 20, presence=[1, 0, 1, 1, 1])).tolist() == [0, 4]
    with pytest.raises(ValueError, match="3 codes"):
        vision.segment(TRUTH, presence=[1, 1])


def test_confidence_and_fit_take_label_maps():
    noisy = salted(TRUTH, 0.1)[:24]
    is_wrong = noisy != TRUTH[:24]
    trust = vision.confidence(noisy, None, noisy)
    assert np.quantile(trust[is_wrong], 0.9) < np.quantile(trust[~is_wrong], 0.1)
    examples = [(noisy, None, TRUTH[:24]), (TRUTH[:8, :30], None, np.full((8, 30), 95))]
    assert np.array_equal(vision.segment(noisy, **vision.fit(examples, threads=1)), TRUTH[:24])
