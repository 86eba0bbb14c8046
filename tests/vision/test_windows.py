"""`segment` by windows, with the sizes made small, against the same command solving whole."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from scipy.ndimage import gaussian_filter

import cliquecut as cc
from cliquecut import _memory
from cliquecut.cli import main
from cliquecut.vision import files
from cliquecut.vision.segmenting import _survey, _windows

SHAPE = (96, 120)
CODES = np.uint8([11, 21, 41, 82, 95])
RNG = np.random.default_rng(0)
TRUTH = gaussian_filter(RNG.normal(size=(4, *SHAPE)), (0, 7, 7)).argmax(axis=0)
TRUTH[-12:, -12:] = 4  # a class that only the last window has
IMAGE = np.float32(RNG.normal(RNG.uniform(0, 1, (5, 4))[TRUTH], 0.1))
LOGITS = np.float32(RNG.normal(2 * (TRUTH[..., None] == np.arange(5))))
PROBABILITIES = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=-1, keepdims=True)
NOISY = np.where(RNG.random(SHAPE) < 0.2, RNG.choice(CODES[:4], SHAPE), CODES[TRUTH])
GAP = np.indices(SHAPE).sum(axis=0) < 130  # it takes in the first window whole


def write_map(name, values, size=10.0, west=500_000, **options):
    bands = np.moveaxis(np.atleast_3d(values), -1, 0)
    count, height, width = bands.shape
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(size, 0, west, 0, -size, 4_650_000)}
    with rasterio.open(
        name, "w", "GTiff", width, height, count, dtype=bands.dtype, **place, **options
    ) as file:
        file.write(bands)


@pytest.fixture(autouse=True)
def small_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_survey, "MAX_WHOLE_COSTS", 1000)
    monkeypatch.setattr(_survey, "TILE_SIDE", 41)
    monkeypatch.setattr(_windows, "_MAX_MARGIN", 20)
    write_map("image.tif", IMAGE)
    write_map("scores.tif", PROBABILITIES)


@pytest.fixture
def both_ways(monkeypatch, capsys):
    """Run a command by windows and whole, check that they agree, and return the two label maps."""

    def run(command, suffix=".tif", least_agreement=0.995, energy_error=0.002):
        shapes = []
        solve = cc.solve

        def watched(model, *arguments, **keywords):
            shapes.append(model.shape)
            return solve(model, *arguments, **keywords)

        monkeypatch.setattr(cc, "solve", watched)
        summaries = []
        for name in ("windows", "whole"):
            words = command.replace("NAME", name).split()
            assert main(["segment", *words, "-o", name + suffix, "--json"]) == 0, capsys.readouterr().err
            summaries.append(json.loads(capsys.readouterr().out))
            monkeypatch.setattr(_survey, "MAX_WHOLE_COSTS", 2**26)
        assert len(shapes) == 10 and SHAPE not in shapes[:9]

        tiled, whole = (files.read(Path(name + suffix), as_seen=False) for name in ("windows", "whole"))
        assert tiled.array.dtype == whole.array.dtype
        assert (tiled.array == whole.array).mean() >= least_agreement
        assert np.array_equal(tiled.no_data, whole.no_data)
        assert summaries[0]["classes"] == summaries[1]["classes"]
        assert summaries[0]["energy"] == pytest.approx(summaries[1]["energy"], rel=energy_error)
        return tiled, whole

    return run


def test_scores_with_gaps_a_mask_and_confidence(both_ways):
    write_map("scores.tif", np.where(GAP[..., None], np.float32(-9999), PROBABILITIES), nodata=-9999)
    inside = np.ones(SHAPE, np.uint8)
    inside[70:80, 60:100] = 0
    write_map("mask.tif", inside)
    both_ways("scores.tif --image image.tif --mask mask.tif --confidence NAME-trust.tif --overlay NAME.png")
    with rasterio.open("windows.tif") as labels, rasterio.open("image.tif") as image:
        assert (labels.crs, labels.transform, labels.nodata) == (image.crs, image.transform, 255)
        assert np.array_equal(labels.read_masks(1) == 0, GAP | (inside == 0))
    tiled, whole = (tifffile.imread(f"{name}-trust.tif") for name in ("windows", "whole"))
    assert np.abs(tiled - whole).mean() < 0.01


@pytest.mark.parametrize("image", ["", "--image image.tif"])
def test_a_label_map_keeps_its_codes(both_ways, image):
    write_map("map.tif", NOISY * ~GAP, nodata=0)
    tiled, _ = both_ways(f"map.tif {image}")
    assert np.unique(tiled.array[~GAP]).tolist() == sorted(set(CODES[TRUTH][~GAP]))


@pytest.mark.parametrize(("cells", "least_agreement"), [((24, 30), 0.99), ((36, 45), 0.97)])
def test_coarse_scores(both_ways, cells, least_agreement):
    rows, columns = ((2 * np.arange(n) + 1) * size // (2 * n) for n, size in zip(cells, SHAPE, strict=True))
    write_map("coarse.tif", 2 * LOGITS[np.ix_(rows, columns)], size=10 * SHAPE[0] / cells[0])
    # The small margin is narrower than the 16 cells over which contrast is judged, so the weights differ.
    both_ways("coarse.tif --image image.tif", least_agreement=least_agreement, energy_error=0.1)


@pytest.mark.parametrize("shift", [70, 73])
def test_scores_that_lie_elsewhere_are_aligned(both_ways, shift):
    write_map("scores.tif", PROBABILITIES[:80, 7:], west=500_000 + shift)
    tiled, _ = both_ways("scores.tif --image image.tif")
    assert tiled.no_data[:, :5].all() and tiled.no_data[82:].all()


def test_arrays_with_the_colour_model_and_the_dense_kernel(both_ways):
    np.save("scores.npy", np.moveaxis(LOGITS, -1, 0)[None])
    np.save("image.npy", IMAGE[..., :3])
    both_ways("scores.npy --image image.npy --colour 1 --dense 2 --reach 4", ".npy")


def test_classes_as_the_pages_of_a_plain_tiff(both_ways):
    tifffile.imwrite("pages.tif", np.moveaxis(PROBABILITIES, -1, 0), tile=(32, 32))
    both_ways("pages.tif")


def test_the_kind_is_that_of_the_whole(both_ways):
    logits = np.float32(RNG.uniform(0, 1, SHAPE))  # by themselves, most windows would pass for probabilities
    logits[-20:, -20:] = -5
    write_map("logits.tif", logits)
    both_ways("logits.tif")


def test_a_boundary_crosses_tiles_without_a_step(monkeypatch):
    # The scores say nothing between the top and the bottom, so each tile could put the boundary anywhere.
    logits = np.float32(RNG.normal(0, 0.01, (40, 200)))
    logits[:8] = 9
    logits[-8:] = -9
    write_map("logits.tif", logits)
    assert main(["segment", "logits.tif", "-o", "out.tif"]) == 0
    labels = tifffile.imread("out.tif")
    assert (labels == labels[:, :1]).all() and 0 < labels.mean() < 1


def test_costs_of_the_whole_picture_are_solved_whole_or_refused(monkeypatch, capsys):
    np.save("presence.npy", [1, 1, 0, 1, 1])
    command = ["segment", "scores.tif", "--presence", "presence.npy", "-o", "out.npy"]
    assert main(command) == 0
    assert 2 not in np.load("out.npy")
    monkeypatch.setattr(_memory, "_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(_memory, "available_bytes", lambda: 10**6)
    assert main(command) == 1
    assert "leave out --presence" in capsys.readouterr().err


def test_ctrl_c_leaves_the_old_output_and_no_other_file(tmp_path, monkeypatch):
    (tmp_path / "out.tif").write_text("old")
    before = sorted(tmp_path.iterdir())
    solves = [cc.solve] * 3

    def interrupted(*arguments, **keywords):
        if not solves:
            raise KeyboardInterrupt
        return solves.pop()(*arguments, **keywords)

    monkeypatch.setattr(cc, "solve", interrupted)
    assert main(["segment", "scores.tif", "-o", "out.tif", "--confidence", "trust.tif"]) == 130
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "out.tif").read_text() == "old"


@pytest.mark.parametrize("option", ["", " --kind labels"])
def test_a_coarse_label_map_stays_coarse(both_ways, option):
    write_map("map.tif", NOISY[1::3, 1::3], size=30)
    tiled, _ = both_ways(f"map.tif --image image.tif{option}", least_agreement=0.99, energy_error=0.1)
    assert (tiled.array == CODES[TRUTH]).mean() > 0.95


@pytest.mark.parametrize("blank", [-9999, np.finfo(np.float32).min])
def test_no_data_that_the_file_does_not_declare(both_ways, blank):
    write_map("gaps.tif", np.where(GAP[..., None], np.float32(blank), PROBABILITIES))
    for result in both_ways("gaps.tif --image image.tif"):
        assert np.array_equal(result.no_data, GAP)
        assert (result.array == TRUTH)[~GAP].mean() > 0.98


@pytest.mark.parametrize(("total", "dtype"), [(100, np.uint8), (255, np.uint8), (10_000, np.int16)])
def test_one_band_of_integer_probabilities(both_ways, total, dtype):
    chance = 0.9 * PROBABILITIES[..., 0] / (PROBABILITIES[..., 0] + PROBABILITIES[..., 1:].mean(axis=-1))
    write_map("floats.tif", chance)
    write_map("integers.tif", dtype(np.rint(total * chance)))
    _, found = both_ways("integers.tif --image image.tif --kind probabilities")
    assert main(["segment", "floats.tif", "--image", "image.tif", "-o", "expected.tif"]) == 0
    assert (found.array == files.read(Path("expected.tif")).array).mean() > 0.995


@pytest.mark.parametrize(("total", "nodata"), [(100, 255), (255, 0)])
def test_four_classes_in_bytes_are_not_rgba(both_ways, total, nodata):
    four = PROBABILITIES[..., :4] / PROBABILITIES[..., :4].sum(axis=-1, keepdims=True)
    write_map("bytes.tif", np.uint8(np.where(GAP[..., None], nodata, np.rint(total * four))), nodata=nodata)
    tiled, _ = both_ways("bytes.tif --image image.tif")
    assert np.array_equal(tiled.no_data, GAP)
    assert (tiled.array == TRUTH)[~GAP & (TRUTH < 4)].mean() > 0.95


def test_the_colours_of_a_palette_decide_the_classes(both_ways):
    write_map("map.tif", np.uint8(np.searchsorted(CODES, NOISY)))
    with rasterio.open("map.tif", "r+") as file:
        file.write_colormap(1, {index: (code, 9, 0) for index, code in enumerate(CODES)})
    Path("classes.csv").write_text("".join(f"{code},class{code},{code},9,0\n" for code in CODES))
    for result in both_ways("map.tif --classes classes.csv"):
        assert (result.array == CODES[TRUTH]).mean() > 0.9
        assert np.array_equal(result.palette[CODES, 0], CODES)
