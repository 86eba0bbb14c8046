"""Scores and images in the shapes that people have."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, zoom
from scipy.special import expit, softmax

from cliquecut import vision

TRUTH = np.zeros((32, 48), int)
TRUTH[8:24, 16:40] = 1
GREY = np.uint8(60 + 120 * TRUTH)
RGB = np.dstack([GREY, GREY // 2, 255 - GREY])
LOGIT = 8.0 * TRUTH - 4
FIRST = np.stack([-LOGIT, LOGIT, *np.full((3, 32, 48), -5.0)])
LAST = np.moveaxis(FIRST, 0, -1)


@pytest.mark.parametrize(
    "image",
    [
        GREY,
        GREY[..., None],
        GREY[None, None],
        RGB,
        RGB.transpose(2, 0, 1),
        RGB.transpose(2, 0, 1)[None],
        np.tile(RGB, 4),
    ],
)
@pytest.mark.parametrize(
    "scores",
    [
        LOGIT,
        expit(LOGIT),
        LOGIT[None],
        LOGIT[None, None],
        expit(LOGIT)[None, ..., None],
        LOGIT[None, None, ::4, ::4],
        FIRST,
        FIRST[None],
        FIRST[:3],
        FIRST[None, :2, ::2, ::2],
        LAST,
        LAST[None, ..., :3],
        softmax(LAST, -1)[::4, ::4],
    ],
)
def test_one_picture_in_any_shape(scores, image):
    assert np.array_equal(vision.segment(scores, image), TRUTH)


@pytest.mark.parametrize(
    "form",
    [
        lambda v: v,
        lambda v: v[None, None],
        lambda v: np.stack([-v, v]),
        lambda v: np.stack([-v, v])[..., ::2, ::2],
    ],
)
def test_a_volume_in_any_shape(form):
    truth = np.stack([TRUTH] * 12)
    for image in (100.0 * truth, np.stack([truth, -truth]), truth[None, None]):
        assert np.array_equal(vision.segment(form(8.0 * truth - 4), image), truth)


def test_axes_of_length_one_that_both_arrays_have_are_kept():
    assert vision.segment(FIRST[:, None], GREY[None]).shape == (1, 32, 48)
    assert vision.segment(LAST[16:17, :, :3], RGB[16:17]).tolist() == TRUTH[16:17].tolist()


@pytest.mark.parametrize(
    ("scores", "image", "message"),
    [
        ((6, 5, 32, 48), (32, 48, 3), "batch"),
        ((6, 5, 32, 48), (6, 32, 48), "batch"),
        ((4, 3, 32, 48), (4, 3, 32, 48), "batch"),
        ((6, 1, 32, 48), (6, 1, 32, 48), "batch"),
        ((6, 5, 8, 12), (6, 32, 48, 3), "batch"),
        ((5, 32, 40), (32, 48), "cropped"),
        ((2, 12, 25, 31), (12, 32, 48), "cropped"),
        ((2, 11, 20, 31), (12, 32, 48), "cropped"),
        ((1, 21, 33, 33), (333, 500, 3), "class axis"),
        ((32, 48, 6), (32, 48, 6), "class axis"),
        ((5, 64, 96), (32, 48), "at most the image's size"),
    ],
)
def test_what_is_in_doubt_is_asked(scores, image, message):
    with pytest.raises(ValueError, match=message):
        vision.segment(np.random.default_rng(0).normal(size=scores), np.zeros(image))


def test_a_row_of_pixels_is_not_taken_for_bands():
    truth = np.repeat([[0] * 32 + [1] * 32], 48, axis=0)
    logits = np.stack([1 - truth, truth])[:, ::4, ::4] * 3.0 - 1
    bands = np.random.default_rng(0).normal(500 + 300 * truth, 10, (13, 48, 64))  # 13 to 48 is like 2 to 12
    with pytest.raises(ValueError, match="class axis"):
        vision.segment(logits, bands)
    assert np.array_equal(vision.segment(logits, bands, class_axis=0), truth)


def test_the_answers_are_heard():
    assert np.array_equal(vision.segment(FIRST[..., ::2], GREY, class_axis=0, stretch=True), TRUTH)
    assert np.array_equal(vision.segment(LAST, np.dstack([GREY] * 5), class_axis=-1), TRUTH)
    assert np.array_equal(vision.segment(-LOGIT, GREY, kind="costs"), TRUTH)
    with pytest.raises(ValueError, match="two classes"):
        vision.segment(GREY, GREY, kind="probabilities")


@pytest.mark.parametrize("kind", [None, "probabilities"])
def test_resampled_probabilities_are_still_probabilities(kind):
    coarse = np.zeros((16, 24))
    coarse[2::5, 2::5] = coarse[3::5, 2::5] = 1
    resampled = zoom(coarse, 2, order=3)
    assert resampled.min() < -0.05
    expected = vision.segment(resampled.clip(0, 1), GREY)
    for scores in (resampled, np.stack([1 - resampled, resampled])):
        assert np.array_equal(vision.segment(scores, GREY, kind=kind), expected)


@pytest.mark.parametrize("n_bands", [2, 4, 6, 13, 100])
@pytest.mark.parametrize("axis", [0, -1])
def test_any_number_of_bands(n_bands, axis):
    truth = np.roll(TRUTH, 1, axis=1)  # only the last band shows where the edges lie within the cells
    bands = np.random.default_rng(0).normal(500, 2, (n_bands, 32, 48))
    bands[-1] += 900 * truth
    image = np.moveaxis(bands, 0, axis)
    shares = truth.reshape(8, 4, 12, 4).mean(axis=(1, 3))
    logits = np.stack([1 - shares, shares, 0 * shares], axis=axis) * 3 - 1
    assert np.array_equal(vision.segment(softmax(logits, axis), image), truth)
    assert np.array_equal(vision.segment(logits, image, class_axis=axis), truth)
    try:
        found = vision.segment(logits, image)
    except ValueError as error:
        assert "class axis" in str(error)
    else:
        assert np.array_equal(found, truth)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_batch_is_told_from_a_volume(channels):
    noise = np.random.default_rng(0).normal(size=(5, 24, 24, *channels))
    scores = np.broadcast_to([0.3, 0.7], (5, 24, 24, 2))
    batch = gaussian_filter(noise, 2, axes=(1, 2))
    with pytest.raises(ValueError, match="batch"):
        vision.segment(scores, batch)
    assert vision.segment(scores, batch, class_axis=-1).shape == (5, 24, 24)
    assert vision.segment(scores, batch, spacing=(5, 1, 1)).shape == (5, 24, 24)
    for volume in (noise, gaussian_filter(noise, (1, 2, 2), axes=(0, 1, 2))):
        assert vision.segment(scores, volume).shape == (5, 24, 24)


@pytest.mark.parametrize("side", [1, 2])
def test_hot_pixels_leave_the_contrast_around_them(side):
    rng = np.random.default_rng(0)
    truth = gaussian_filter(rng.normal(size=(48, 48)), 2) > 0
    image = np.uint16(100 + 30 * truth + rng.normal(0, 3, truth.shape))
    logit = 2.0 * truth - 1 + rng.normal(0, 0.7, truth.shape)
    before = (vision.segment(logit, image) != truth).mean()
    image[24 : 24 + side, 24 : 24 + side] = 3000
    assert (vision.segment(logit, image) != truth).mean() < before + 0.01
