"""What the settings of `segment` do, and choosing them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import cliquecut as cc
from cliquecut import vision
from cliquecut.cli import main


def blobs(seed, shape=(40, 56), noise=1.5):
    """Noisy logits, an image, and the truth."""
    rng = np.random.default_rng(seed)
    truth = gaussian_filter(rng.normal(size=(*shape, 3)), (*[6] * len(shape), 0)).argmax(axis=-1)
    logits = 2 * np.eye(3)[truth] + rng.normal(0, noise, (*shape, 3))
    return logits, np.uint8(60 + 50 * truth + rng.normal(0, 10, shape)), truth


def thin_objects(seed):
    """Poles that the image hardly shows, with scores that are right at half the resolution."""
    rng = np.random.default_rng(seed)
    cells = np.zeros((24, 48), int)
    cells[14:] = 1
    for x in rng.choice(46, 6):
        cells[rng.integers(8) : 20, x] = 2
    truth = cells.repeat(2, 0).repeat(2, 1)
    return 3.0 * np.eye(3)[cells] - 1, np.uint8(rng.normal(100 + 3 * truth, 8)), truth


def mean_iou(examples, **settings):
    found = np.concatenate(
        [vision.segment(scores, image, **settings).ravel() for scores, image, _ in examples]
    )
    true = np.concatenate([truth.ravel() for *_, truth in examples])
    return 100 * np.mean(
        [((found == k) & (true == k)).sum() / ((found == k) | (true == k)).sum() for k in range(3)]
    )


@pytest.mark.parametrize("size", [64, 700])
def test_sure_scores_at_full_resolution_survive(size):
    truth = np.zeros((size, size), int)
    truth[5:40, 10], truth[20, 30], truth[range(30, 50), range(40, 60)] = 1, 2, 1
    scores = np.where(np.eye(3)[truth], 0.99, 0.005)
    assert np.array_equal(vision.segment(scores, np.random.default_rng(0).random(truth.shape)), truth)


@pytest.mark.parametrize("shape", [(40, 56), (14, 20, 24)])
def test_padding_with_air_changes_nothing(shape):
    logits, image, _ = blobs(0, shape)
    air, rim = np.array([9.0, 0, 0]), [(2, 2)] * len(shape)
    logits, image = np.pad(logits - air, [*rim, (0, 0)]) + air, np.pad(image, rim)
    wide = [(30, 11)] * len(shape)
    padded = vision.segment(np.pad(logits - air, [*wide, (0, 0)]) + air, np.pad(image, wide))
    assert (padded[(slice(30, -11),) * len(shape)] == vision.segment(logits, image)).mean() > 0.999


def test_cropping_changes_nothing_far_from_the_cut():
    logits, image, _ = blobs(1, (60, 160))
    image[:, 110:] = np.random.default_rng(0).integers(256, size=(60, 50))
    assert np.array_equal(
        vision.segment(logits, image)[:, :60], vision.segment(logits[:, :90], image[:, :90])[:, :60]
    )


def test_the_unit_of_spacing_and_of_the_image_do_not_matter():
    logits, image, _ = blobs(0, (10, 20, 24))
    labels = vision.segment(logits, image, spacing=(4, 1, 1))
    assert np.array_equal(labels, vision.segment(logits, image * 2.0**70, spacing=(2, 0.5, 0.5), threads=1))
    assert not np.array_equal(labels, vision.segment(logits, image))


def test_a_mask_acts_as_a_crop():
    logits, image, _ = blobs(2)
    mask = np.zeros(image.shape, bool)
    mask[:, :30] = True
    spoilt = np.where(mask[..., None], logits, np.nan), np.where(mask, image, np.nan)
    labels = vision.segment(*spoilt, mask=mask, colour=1)
    assert (labels[~mask] == -1).all()
    assert (labels[:, :30] == vision.segment(logits[:, :30], image[:, :30], colour=1)).mean() > 0.995
    assert (vision.segment(logits, image, mask=mask, superpixels=9)[~mask] == -1).all()
    assert (vision.segment(logits, image, mask=mask & False, colour=1) == -1).all()


def test_colour_mends_what_the_scores_miss():
    examples = [blobs(seed) for seed in range(3)]
    assert mean_iou(examples, smoothness=0, colour=2) > mean_iou(examples, smoothness=0) + 15


def test_presence_removes_an_unlikely_class():
    logits, image, truth = blobs(3)
    rarest = np.bincount(truth.ravel()).argmin()
    assert rarest in vision.segment(logits, image, presence=[1, 1, 1])
    for chance in (1e-6, 0):
        assert rarest not in vision.segment(
            logits, image, presence=np.where(np.arange(3) == rarest, chance, 0.9)
        )
    for wrong in ([1, 1], [2, 1, 1], [0, 0, 0]):
        with pytest.raises(ValueError, match="presence"):
            vision.segment(logits, image, presence=wrong)


def test_separation_makes_one_kind_of_boundary_dear():
    logits = np.zeros((30, 30, 3))
    logits[..., 0], logits[10:20, 10:20, 1] = 1, 4
    apart = {"cooccurrence": cc.Cooccurrence([[0, 1, 0], [1, 0, 1], [0, 1, 0]]), "strength": 0}
    assert 1 in vision.segment(logits - 1, np.zeros((30, 30)), **apart)
    assert 1 not in vision.segment(logits - 1, np.zeros((30, 30)), **apart, separation=3)


def test_a_job_that_cannot_fit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("cliquecut._memory.available_bytes", lambda: 2**30)
    image = np.broadcast_to(np.uint8(0), (6000, 6000))
    for job in (
        lambda: vision.segment(np.full((60, 60, 20), -1), image),
        lambda: vision.stereo(image, image, 30),
    ):
        with pytest.raises(ValueError, match=r"needs about \d+.\d GB"):
            job()


@pytest.mark.parametrize("count", [1, 4])
def test_fit_gives_up_smoothing_that_harms(count):
    settings, unseen = vision.fit(map(thin_objects, range(count))), [thin_objects(9), thin_objects(10)]
    assert mean_iou(unseen) < mean_iou(unseen, smoothness=0) - 10
    assert mean_iou(unseen, **settings) > mean_iou(unseen, smoothness=0) - 0.5


def test_fit_keeps_smoothing_that_helps_on_any_number_of_cores(monkeypatch):
    examples, unseen = [blobs(seed) for seed in range(3)], [blobs(9), blobs(10)]
    settings = vision.fit(examples, kind="logits", threads=1)
    assert mean_iou(unseen, **settings) > mean_iou(unseen) - 0.5 > mean_iou(unseen, smoothness=0) + 20
    monkeypatch.setattr("cliquecut.vision.segmenting._trials._MAX_SERIAL_COSTS", 0)
    assert vision.fit(examples, kind="logits", threads=2) == settings


def test_fit_names_the_example_at_fault():
    logits, image, truth = blobs(0)
    marked = np.where(truth == 2, 255, truth)
    with pytest.raises(ValueError, match=r"examples\[1\].*255.*ignore"):
        vision.fit([(logits, image, truth), (logits, image, marked)])
    assert "smoothness" in vision.fit([(logits, image, marked)], ignore=255)
    with pytest.raises(ValueError, match="no labelled"):
        vision.fit([])


def test_the_commands_fit_then_segment(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("scores", "images", "truth"):
        Path(folder).mkdir()
    examples = [thin_objects(seed) for seed in range(3)]
    for i, (scores, image, truth) in enumerate(examples):
        np.save(f"scores/a.{i}.npy", scores)
        Image.fromarray(image).save(f"images/A.{i}.PNG")
        Image.fromarray(np.uint8(truth)).save(f"truth/a.{i}.png")
    cost = cc.Cooccurrence([[0, 0, 0], [0, 0, 0.01], [0, 0.01, 0]])
    vision.write_cooccurrence("costs.csv", cost, ["sky", "road", "pole"])
    fit = "fit scores --images images --labels truth --cooccurrence costs.csv -o s.json --json"
    assert main(fit.split()) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["best_score_iou"] == pytest.approx(mean_iou(examples, smoothness=0), abs=0.01)
    assert summary["gain_interval"][0] <= summary["gain"] <= summary["gain_interval"][1]

    segment = ["segment", "scores/a.0.npy", "--image", "images/A.0.PNG", "-o", "out.npy"]
    segment += ["--json", "--settings", "s.json"]
    assert main(segment) == 0
    assert json.loads(capsys.readouterr().out)["vanished"] == []
    assert np.array_equal(
        np.load("out.npy"), vision.segment(*examples[0][:2], **vision.fit(examples, cooccurrence=cost))
    )
    assert main([*segment, "--smoothness", "2"]) == 0
    summary, changed = (
        json.loads(capsys.readouterr().out),
        np.load("out.npy") != vision.segment(*examples[0][:2], smoothness=0),
    )
    assert (summary["vanished"], summary["changed_percent"]) == (["pole"], round(100 * changed.mean(), 2))

    text = Path("s.json").read_text()
    for spoilt, message in (
        (text.replace('"version": 1', '"version": 4'), "version"),
        (text.replace("colour", "color"), "'color'"),
        ("[", "no settings"),
    ):
        Path("s.json").write_text(spoilt)
        assert main(segment) == 1
        assert message in capsys.readouterr().err
