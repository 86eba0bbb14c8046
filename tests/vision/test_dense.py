"""The dense kernel of `segment`, and `confidence`."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter
from scipy.stats import mannwhitneyu

from cliquecut import vision
from cliquecut.cli import main

DENSE = {"dense": 10, "smoothness": 0}
VERSION_1 = """{
  "format": "cliquecut settings",
  "version": 1,
  "colour": 0.5,
  "smoothness": 0.125,
  "kind": "logits",
  "classes": ["sky", "road", "pole"]
}
"""


def patches(seed, shape=(48, 60), bands=1):
    """Logits that are wrong in whole patches, a noisy image that shows the classes, and the truth."""
    rng = np.random.default_rng(seed)
    truth = gaussian_filter(rng.normal(size=(*shape, 3)), (*[4] * len(shape), 0)).argmax(axis=-1)
    errors = gaussian_filter(rng.normal(size=(*shape, 3)), (*[1] * len(shape), 0))
    logits = 1.5 * np.eye(3)[truth] + errors / errors.std()
    image = 50.0 * truth[..., None] * rng.uniform(1, 2, bands) + rng.normal(0, 8, (*shape, bands))
    return logits, image, truth


def run(command, *more):
    return main([*command.split(), *more])


def auroc(values, is_right):
    return mannwhitneyu(values[is_right], values[~is_right]).statistic / is_right.sum() / (~is_right).sum()


@pytest.mark.parametrize(
    ("shape", "bands"), [((48, 60), 1), ((48, 60), 3), ((48, 60), 40), ((12, 20, 24), 1), ((12, 20, 24), 5)]
)
def test_the_kernel_mends_patches_and_confidence_finds_them(shape, bands):
    logits, image, truth = patches(0, shape, bands)
    alone = logits.argmax(axis=-1)
    assert (alone == truth).mean() < 0.85
    assert (vision.segment(logits, image, **DENSE) == truth).mean() > 0.95

    softmax = np.exp(logits).max(axis=-1) / np.exp(logits).sum(axis=-1)
    trust = vision.confidence(logits, image, alone)
    assert (trust.dtype, trust.shape) == (np.float32, shape)
    assert 0 <= trust.min() <= trust.max() <= 1
    assert auroc(trust, alone == truth) > auroc(softmax, alone == truth) + 0.1


def test_the_units_of_the_bands_and_a_hot_pixel_do_not_matter():
    logits, image, _ = patches(1, bands=6)
    labels = vision.segment(logits, image, **DENSE)
    scaled = (image + 1000) * [1e-9, 1, 1e12, 1e200, 5, 7]
    scaled[5, 5, 1] = 1e30
    assert (vision.segment(logits, scaled, **DENSE) == labels).mean() > 0.99


def test_reach_is_in_score_cells_and_follows_the_spacing():
    logits = np.zeros((4, 40, 2))
    logits[..., 1] = -2
    logits[:, 17:23, 1] = 2

    def survives(zoom, **keywords):
        return 1 in vision.segment(logits, np.zeros((4 * zoom, 40 * zoom)), **DENSE, **keywords)

    for zoom in (1, 5):
        assert survives(zoom, reach=1)
        assert not survives(zoom, reach=12)
    assert survives(1, reach=12, spacing=(1, 12))


def test_a_mask_acts_as_a_crop():
    logits, image, truth = patches(2)
    mask = np.zeros(truth.shape, bool)
    mask[:, :50] = True
    spoilt = np.where(mask[..., None], logits, np.nan), np.where(mask[..., None], image, np.nan)
    cropped = logits[:, :50], image[:, :50]
    labels = vision.segment(*spoilt, mask=mask, **DENSE)
    assert np.array_equal(labels[:, :50], vision.segment(*cropped, **DENSE))
    assert (labels[~mask] == -1).all()

    trust = vision.confidence(*spoilt, labels, mask=mask)
    assert np.allclose(trust[:, :50], vision.confidence(*cropped, labels[:, :50]), atol=1e-4)
    assert not trust[~mask].any()
    assert (vision.segment(logits, image, mask=mask & False, **DENSE) == -1).all()
    assert not vision.confidence(logits, image, truth, mask=mask & False).any()


def test_an_absent_class_is_as_if_it_had_no_scores():
    logits, image, _ = patches(3)
    labels = vision.segment(logits, image, presence=[1, 1, 0], **DENSE)
    assert (labels == vision.segment(logits[..., :2], image, **DENSE)).mean() > 0.999


def test_the_kernel_neither_forbids_a_class_nor_allows_a_forbidden_one():
    logits = np.zeros((20, 20, 2))
    logits[..., 1] = -500
    logits[3, 4] = [-np.inf, 0]
    image = np.zeros((20, 20))
    labels = vision.segment(logits, image, kind="logits", dense=3)
    assert np.argwhere(labels).tolist() == [[3, 4]]
    assert vision.confidence(logits, image, 0 * labels, kind="logits")[3, 4] == 0
    assert vision.segment(logits, image, kind="logits", dense=3, smoothness=1e7).all()
    logits[9, 9] = -np.inf
    trust = vision.confidence(logits, image, labels, kind="logits")
    assert np.argwhere(trust == 0).tolist() == [[9, 9]]


def test_bad_arguments_are_named():
    logits, image, truth = patches(0)
    for wrong in (truth[1:], truth + 1, truth + 0.5):
        with pytest.raises(ValueError, match="labels"):
            vision.confidence(logits, image, wrong)
    for name, value in (("dense", -1), ("reach", 0), ("reach", np.nan)):
        with pytest.raises(ValueError, match=name):
            vision.segment(logits, image, **{name: value})


def test_fit_finds_the_kernel_where_colour_alone_misleads(tmp_path, monkeypatch):
    def example(seed):
        """The classes' colours are exchanged halfway across."""
        logits, image, truth = patches(seed, (32, 120))
        image[:, 60:] = np.roll([0, 60, 120], 1)[truth[:, 60:], None]
        image[:, :60] = np.array([0, 60, 120])[truth[:, :60], None]
        return logits, image, truth

    monkeypatch.chdir(tmp_path)
    for name, array in zip(("scores", "image", "truth"), example(0), strict=True):
        np.save(name, array)
    assert run("fit scores.npy --images image.npy --labels truth.npy -o s.json") == 0
    stored = json.loads(Path("s.json").read_text())
    assert (stored.pop("format"), stored.pop("version")) == ("cliquecut settings", 2)
    assert stored["dense"] > 0

    assert run("segment scores.npy --image image.npy --settings s.json -o out.npy") == 0
    assert np.array_equal(np.load("out.npy"), vision.segment(*example(0)[:2], **stored))
    logits, image, truth = example(1)
    errors = (vision.segment(logits, image, **stored) != truth).sum()
    assert errors < (vision.segment(logits, image, **stored | {"dense": 0}) != truth).sum()


def test_version_1_settings_keep_their_meaning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logits, image, _ = patches(0)
    np.save("scores", logits)
    np.save("image", image)
    Path("s.json").write_text(VERSION_1)
    assert run("segment scores.npy --image image.npy --settings s.json -o out.npy") == 0
    assert np.array_equal(
        np.load("out.npy"), vision.segment(logits, image, colour=0.5, smoothness=0.125, dense=0)
    )


def test_the_command_writes_confidence(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    logits, image, _ = patches(0, (6, 10, 14))
    image = image[..., 0]
    np.save("scores", logits)
    nibabel.save(nibabel.Nifti1Image(image.T, np.diag([1, 1, 3, 1])), "image.nii")
    command = "segment scores.npy --image image.nii -o out.npy --dense 3 --reach 4 --confidence"
    labels = vision.segment(logits, image, spacing=(3, 1, 1), dense=3, reach=4)
    expected = vision.confidence(logits, image, labels, spacing=(3, 1, 1))

    for name in ("trust.png", str(tmp_path / "out.npy")):
        assert run(command, name) == 1
        assert "cannot write" in capsys.readouterr().err
    assert not Path("out.npy").exists()
    readers = {
        "t.npy": np.load,
        "t.tif": tifffile.imread,
        "t.nii.gz": lambda p: nibabel.load(p).get_fdata().T,
    }
    for name, read in readers.items():
        assert run(command, name) == 0
        assert np.array_equal(read(name), expected)
