import json

import numpy as np
import pytest
from PIL import Image
from scipy.sparse.csgraph import dijkstra

from benchmarks import phantoms
from cliquecut import vision
from cliquecut.cli import main
from cliquecut.vision.segmenting._geodesic import geodesic_distances


def scene(shape, noise=0.15):
    """Two balls, 3 and 7, on a background of 1, with a stroke in each."""
    places, middle = np.indices(shape), tuple(n // 2 for n in shape[:-1])
    truth, seeds = np.ones(shape, int), np.full(shape, -1)
    for label, x in ((3, 16), (7, 46)):
        truth[((places.T - (*middle, x)) ** 2).sum(axis=-1).T < 100] = label
        seeds[middle][x - 5 : x + 5] = label
    seeds[(1,) * len(middle)] = 1
    return (
        np.select([truth == 3, truth == 7], [1, 2]) + np.random.default_rng(0).normal(0, noise, shape),
        seeds,
        truth,
    )


@pytest.mark.parametrize("shape", [(40, 64), (28, 30, 64)])
@pytest.mark.parametrize(("noise", "share"), [(0, 0.999), (0.15, 0.995), (0.5, 0.95)])
def test_strokes_fill_their_objects(shape, noise, share):
    image, seeds, truth = scene(shape, noise)
    labels = vision.scribble(image, seeds)
    assert (labels == truth).mean() > share
    assert np.array_equal(labels, vision.scribble(image[None], seeds, threads=1))


def test_seeds_keep_their_labels_against_all_evidence():
    image, seeds, _ = scene((40, 64))
    seeds[35, 30], seeds[16, 16] = 7, 1
    before = seeds.copy()
    labels = vision.scribble(np.dstack([image] * 6), seeds, spacing=(2, 1))
    assert np.array_equal(labels[seeds >= 0], seeds[seeds >= 0])
    assert np.array_equal(seeds, before)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u8", "f4"])
def test_zero_is_unknown_if_no_seed_is_negative(dtype):
    image, seeds, _ = scene((40, 64))
    labels = vision.scribble(image, seeds.clip(0).astype(dtype))
    assert labels.dtype.kind == "i"
    assert np.array_equal(labels, vision.scribble(image, seeds))


def test_what_lies_outside_the_mask_does_not_matter():
    image, seeds, truth = scene((40, 64))
    mask = np.indices(truth.shape)[0] < 33
    labels = vision.scribble(image, seeds, mask=mask)
    assert (labels == np.where(mask, truth, -1)).mean() > 0.995
    assert np.array_equal(labels < 0, ~mask)
    image[~mask] = np.nan
    seeds[36] = 9
    assert np.array_equal(vision.scribble(image, seeds, mask=mask), labels)


def test_with_no_time_every_pixel_still_gets_a_likely_label():
    image, seeds, truth = scene((40, 64))
    labels = vision.scribble(image, seeds, time_limit=0)
    assert np.array_equal(labels[seeds >= 0], seeds[seeds >= 0])
    assert (labels == truth).mean() > 0.95


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.clip(-1, 0), "two or more"),
        (lambda s: s.clip(1), "no pixel unknown"),
        (lambda s: s.astype(np.uint8), "mostly 255"),
        (lambda s: s > 1, "0 stands for unknown"),
        (lambda s: s[1:], "shape"),
        (lambda s: np.dstack([s] * 4), "one number, not a colour"),
        (lambda s: s / 2, "integer"),
    ],
)
def test_bad_seeds(spoil, message):
    image, seeds, _ = scene((40, 64))
    with pytest.raises(ValueError, match=message):
        vision.scribble(image, spoil(seeds))


@pytest.mark.parametrize("arrange", [np.asarray, lambda grey: np.stack([grey] * 3)])
def test_nan_is_reported_at_its_pixel_with_advice_that_works(arrange):
    image, seeds, truth = scene((40, 64))
    image[5, 9] = np.nan
    with pytest.raises(ValueError, match=r"nan at the pixel \(5, 9\);.*nan_to_num.*mask"):
        vision.scribble(arrange(image), seeds)
    assert (vision.scribble(np.nan_to_num(arrange(image)), seeds) == truth).mean() > 0.98
    assert (vision.scribble(arrange(image), seeds, mask=np.isfinite(image)) == truth).mean() > 0.98


def test_strokes_saved_as_jpeg_are_refused_with_the_reason(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("photo.jpg", "strokes.jpg"):
        Image.new("RGB", (8, 8)).save(name)
    assert main(["scribble", "photo.jpg", "strokes.jpg", "-o", "labels.png"]) != 0
    assert "lossy" in capsys.readouterr().err


def test_the_command_takes_strokes_as_people_paint_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    image, seeds, _ = scene((40, 64))
    np.save("image.npy", image)
    wanted, command = (
        vision.scribble(image, seeds),
        ["scribble", "image.npy", "s.png", "-o", "out.png", "--json"],
    )
    for blank, more in ((0, []), (255, []), (99, ["--unknown", "99", "--overlay", "o.png"])):
        Image.fromarray(np.uint8(np.where(seeds < 0, blank, seeds))).save("s.png")
        assert main([*command, *more]) == 0
        assert np.array_equal(Image.open("out.png"), wanted)
    inks = np.zeros((9, 4), np.uint8)
    inks[[1, 3, 7]] = (0, 0, 255, 255), (0, 255, 0, 255), (255, 0, 0, 255)
    Image.fromarray(inks[seeds]).save("s.png")
    capsys.readouterr()
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["classes"] == ["#0000ff", "#00ff00", "#ff0000"]
    assert np.array_equal(np.array([1, 3, 7])[Image.open("out.png")], wanted)


@pytest.mark.parametrize("shape", [(1, 30), (23, 31), (7, 1, 9), (6, 8, 9)])
def test_distances_agree_with_dijkstra(shape):
    rng = np.random.default_rng(0)
    ids = np.arange(np.prod(shape)).reshape(shape)
    step_costs = np.float32(10 ** rng.uniform(0, 3, (*shape, len(shape))))
    resistances = np.float32(rng.choice([1, 2, 1e4, np.inf], shape))
    graph = np.full((ids.size, ids.size), np.inf)
    for axis in range(len(shape)):
        np.moveaxis(step_costs[..., axis], axis, 0)[-1] = np.inf
        first = np.moveaxis(ids, axis, 0)[:-1]
        second = np.moveaxis(ids, axis, 0)[1:]
        for tail, head in ((first, second), (second, first)):
            graph[tail, head] = step_costs[..., axis].flat[first] * resistances.flat[head]
    sources = ids % 41 == 3
    wanted = dijkstra(graph, indices=ids[sources], min_only=True).reshape(shape)
    np.testing.assert_allclose(geodesic_distances(step_costs, resistances, sources), wanted, rtol=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": 150},
        {"thickness": 8},
        {"has_clutter": True},
        {"has_clutter": True, "is_stroke_on_padding": True, "noise": 80},
    ],
)
def test_lungs_from_strokes_on_one_slice(options):
    image, seeds, spacing, lungs = phantoms.chest(**options)
    assert phantoms.dice(vision.scribble(image, seeds, spacing) == 1, lungs) > 0.98


def test_no_label_passes_a_closed_stroke():
    image, seeds, _, disc = phantoms.ring(side=120)
    assert np.array_equal(vision.scribble(image, seeds) == 1, disc)


def test_a_label_follows_its_object_round_many_turns():
    image, seeds, _, band = phantoms.spiral()
    assert phantoms.dice(vision.scribble(image, seeds) == 1, band) > 0.97


@pytest.mark.parametrize("n_bands", [2, 4, 12])
def test_one_telling_band_is_found_among_louder_ones(n_bands):
    image, seeds, truth = scene((40, 64))
    bands = np.random.default_rng(1).normal(0, 1000, (*truth.shape, n_bands))
    bands[..., -1] = image
    assert (vision.scribble(bands, seeds) == truth).mean() > 0.98


def test_outliers_and_units_do_not_matter():
    image, seeds, truth = scene((40, 64))
    image[-6:] = -3024
    image[8, ::9] = 1e30
    for unit in (1e-20, 1, 1e20):
        assert (vision.scribble(unit * image, seeds) == truth).mean() > 0.99


def test_label_codes_come_back_and_change_nothing():
    image, seeds, _ = scene((40, 64))
    codes = np.array([0, 11, 0, 82, 0, 0, 0, 2**40, -1])
    assert np.array_equal(vision.scribble(image, codes[seeds]), codes[vision.scribble(image, seeds)])


def test_a_part_of_the_mask_with_no_stroke_goes_by_colour():
    image, seeds, truth = scene((40, 64), noise=0.05)
    image, truth = np.tile(image, (2, 1)), np.tile(truth, (2, 1))
    seeds = np.vstack([seeds, np.full_like(seeds, -1)])
    mask = np.indices(truth.shape)[0] != 40
    assert (vision.scribble(image, seeds, mask=mask) == truth)[mask].mean() > 0.99


def test_a_blank_image_is_divided_between_the_strokes():
    assert vision.scribble(np.zeros((1, 6)), [[4, -1, -1, -1, -1, 2]]).tolist() == [[4, 4, 4, 2, 2, 2]]
