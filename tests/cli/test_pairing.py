"""The commands on files as other programs write them: axes, place, missing data and the codes of classes."""

import json
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import rasterio
import SimpleITK
import tifffile
from PIL import Image, ImageOps

from cliquecut import vision
from cliquecut.cli import main

CODES = np.uint8([11, 21, 82])
STRIPES = np.repeat([np.arange(3).repeat(12)], 20, axis=0)
BLOCK = np.zeros((8, 14, 12), np.uint8)  # z, y, x
BLOCK[2:6, 3:9, 2:7] = 1
AFFINE = np.array([[0, -0.5, 0, 10], [0.5, 0, 0, -20], [0, 0, 3, 5], [0, 0, 0, 1]])
PLACE = rasterio.Affine(10, 0, 500000, 0, -10, 4650000)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    assert main(command.split()) == 0


def refusal(command, capsys):
    capsys.readouterr()
    assert main(command.split()) == 1
    return capsys.readouterr().err


def one_hot(labels, n_classes):
    return np.float32(np.where(labels[..., None] == np.arange(n_classes), 0.9, 0.1 / (n_classes - 1)))


def save_map(name, values, transform=PLACE, nodata=None):
    bands = np.moveaxis(np.atleast_3d(values), -1, 0)
    count, height, width = bands.shape
    with rasterio.open(
        name, "w", "GTiff", width, height, count, "EPSG:32633", transform, bands.dtype, nodata
    ) as file:
        file.write(bands)


def open_map(name, transform=PLACE):
    with rasterio.open(name) as file:
        assert (file.crs.to_epsg(), file.transform) == (32633, transform)
        return file.read(masked=True).squeeze()


@pytest.mark.parametrize("n_bands", [2, 4, 13])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_the_last_band_is_signal(n_bands, planar):
    y, x = np.mgrid[:32, :32]
    truth = x > 16 + 3 * np.sin(y / 2)
    bands = np.full((32, 32, n_bands), 800, np.uint16)
    bands[..., -1][truth] = 3000
    stored = bands if planar == "contig" else np.moveaxis(bands, -1, 0)
    tifffile.imwrite("image.tif", stored, photometric="minisblack", planarconfig=planar, metadata=None)
    scores = 0.2 + 0.6 * truth.reshape(8, 4, 8, 4).mean(axis=(1, 3))
    np.save("scores.npy", scores)
    run("segment scores.npy --image image.tif -o out.npy")
    assert np.array_equal(np.load("out.npy"), vision.segment(scores, bands[..., -1]))
    np.save("seeds.npy", np.select([x < 2, x > 29], [0, 1], -1))
    run("scribble image.tif seeds.npy -o out.npy")
    assert (np.load("out.npy") == truth).mean() > 0.98


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5])
@pytest.mark.parametrize("class_axis", [0, -1])
@pytest.mark.parametrize("imagej", [False, True])
def test_scores_that_tifffile_saved_without_being_told_their_axes(n_classes, class_axis, imagej):
    truth = (STRIPES + 2) % n_classes
    scores = np.moveaxis(one_hot(truth, n_classes), -1, class_axis)
    if imagej and class_axis == -1:
        scores = np.moveaxis(scores, -1, 0)
        tifffile.imwrite("scores.tif", scores, imagej=True, metadata={"axes": "ZYX"})
    else:
        planes = {"photometric": "rgb"} if n_classes in (3, 4) and not imagej else {}
        tifffile.imwrite("scores.tif", scores, imagej=imagej, **planes)
    Image.fromarray(np.uint8(60 * truth)).save("image.png")
    for image in ("--image image.png", ""):
        run(f"segment scores.tif {image} -o out.png")
        assert np.array_equal(Image.open("out.png"), truth)


@pytest.mark.parametrize("holed", ["scores", "image"])
@pytest.mark.parametrize("nodata", [-9999, np.nan])
def test_a_map_keeps_its_place_its_codes_and_its_holes(holed, nodata):
    arrays = {"scores": one_hot(STRIPES, 3)[::2, ::2], "image": np.float32(STRIPES)}
    arrays[holed][: len(arrays[holed]) // 5] = nodata
    save_map("scores.tif", arrays["scores"], PLACE @ rasterio.Affine.scale(2), nodata)
    save_map("image.tif", arrays["image"], nodata=nodata)
    Path("classes.csv").write_text("code,name\n11,water\n21,town\n82,crops\n")
    run("segment scores.tif --image image.tif --classes classes.csv -o out.tif --confidence trust.tif")
    labels = open_map("out.tif")
    assert labels.mask[:4].all()
    assert not np.isin(labels.data[:4], CODES).any()
    assert np.array_equal(labels[4:].filled(0), CODES[STRIPES][4:])
    assert np.array_equal(open_map("trust.tif").mask, labels.mask)


def test_a_picture_takes_the_place_of_its_scores():
    save_map("scores.tif", one_hot(STRIPES, 3)[::2, ::2], PLACE @ rasterio.Affine.scale(2))
    Image.fromarray(np.uint8(60 * STRIPES)).save("image.png")
    run("segment scores.tif --image image.png -o out.tif")
    assert np.array_equal(open_map("out.tif"), STRIPES)


@pytest.mark.parametrize("image", ["", "--image image.tif", "--image shifted.tif"])
def test_a_label_map_is_cleaned(image):
    noisy = CODES[STRIPES]
    noisy[5, 5] = 82
    noisy[-2:] = 0
    save_map("map.tif", noisy, nodata=0)
    save_map("image.tif", np.uint8(60 * STRIPES))
    shifted = PLACE @ rasterio.Affine.translation(0.3, 0.3)
    save_map("shifted.tif", np.uint8(60 * STRIPES), shifted)
    run(f"segment map.tif {image} -o out.tif")
    labels = open_map("out.tif", shifted if "shifted" in image else PLACE)
    assert np.array_equal(labels.filled(0), np.where(noisy, CODES[STRIPES], 0))


def test_a_painted_label_map_is_cleaned():
    colours = np.uint8([(0, 0, 255), (255, 0, 0), (255, 255, 0)])
    noisy = STRIPES.copy()
    noisy[5, 5] = 2
    Image.fromarray(colours[noisy]).save("map.png")
    Path("c.csv").write_text("value,name,r,g,b\n11,water,0,0,255\n21,town,255,0,0\n82,crops,255,255,0\n")
    run("segment map.png --classes c.csv -o out.png")
    assert np.array_equal(Image.open("out.png"), CODES[STRIPES])
    indexed = Image.fromarray(np.uint8(noisy))
    indexed.putpalette(colours.tobytes())
    indexed.save("map.png")
    run("segment map.png -o out.png")
    assert np.array_equal(Image.open("out.png").convert("RGB"), colours[STRIPES])


def test_codes_pass_through_learn_and_fit(capsys):
    np.save("scores.npy", one_hot(STRIPES, 3))
    tifffile.imwrite("a.tif", CODES[STRIPES])
    tifffile.imwrite("b.tif", CODES[STRIPES // 2])
    run("learn a.tif b.tif -o costs.csv")
    assert vision.read_cooccurrence("costs.csv")[1] == ["11", "21", "82"]
    run("fit scores.npy --labels a.tif -o s.json --threads 1")
    for source in ("--cooccurrence costs.csv", "--settings s.json"):
        run(f"segment scores.npy {source} -o out.npy")
        assert np.array_equal(np.load("out.npy"), CODES[STRIPES])
    Path("c.csv").write_text("code,name\n11,water\n21,town\n")
    assert "82, which is no class" in refusal("learn a.tif --classes c.csv -o costs.csv", capsys)
    assert "c.csv names 2 classes" in refusal("segment scores.npy --classes c.csv -o out.npy", capsys)


@pytest.mark.parametrize("output", ["out.nii.gz", "out.nrrd", "out.seg.nrrd", "out.mha"])
def test_labels_lie_on_their_scan_in_any_format(output):
    nibabel.save(nibabel.Nifti1Image(100 * BLOCK.T, AFFINE), "scan.nii")
    scan = SimpleITK.ReadImage("scan.nii")
    scores = SimpleITK.GetImageFromArray(one_hot(BLOCK, 2), isVector=True)
    scores.CopyInformation(scan)
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(scores, "SAL"), "scores.nrrd")
    run(f"segment scores.nrrd --image scan.nii -o {output}")
    labels = SimpleITK.ReadImage(output)
    assert np.array_equal(SimpleITK.GetArrayFromImage(labels), BLOCK)
    for fact in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert np.allclose(getattr(labels, fact)(), getattr(scan, fact)())


@pytest.mark.parametrize("order", ["xyz", "zyx"])
def test_an_array_goes_with_scores_in_a_scan(order):
    nibabel.save(nibabel.Nifti1Image(one_hot(BLOCK.T, 2), AFFINE), "scores.nii")
    np.save("image.npy", 100 * (BLOCK.T if order == "xyz" else BLOCK))
    run("segment scores.nii --image image.npy -o out.nii")
    assert np.array_equal(nibabel.load("out.nii").dataobj, BLOCK.T)
    assert np.allclose(nibabel.load("out.nii").affine, AFFINE)


def test_spacing_is_given_as_z_y_x():
    rng = np.random.default_rng(0)
    logits = np.float32(rng.normal(2.0 * BLOCK - 1, 2))
    wanted = vision.segment(logits[..., None], class_axis=-1, spacing=(8, 2, 1), smoothness=0.2)
    nibabel.save(nibabel.Nifti1Image(logits.T, np.eye(4)), "scores.nii")
    tifffile.imwrite("scores.tif", logits, imagej=True, metadata={"axes": "ZYX"})
    for scores in ("scores.nii", "scores.tif"):
        run(f"segment {scores} --spacing 8 2 1 --smoothness 0.2 -o out.nii")
        assert np.array_equal(nibabel.load("out.nii").dataobj, wanted.T)
    assert nibabel.load("out.nii").header.get_zooms() == (1, 2, 8)


def test_strokes_from_slicer_keep_their_names(capsys):
    place = {"space": "left-posterior-superior", "space directions": np.diag([1.0, 1, 2])}
    nrrd.write("scan.nrrd", 100 * BLOCK.T, place | {"space origin": [5, 6, 7]})
    strokes = np.zeros((11, 12, 1), np.uint8)  # Slicer crops a segmentation to what was painted
    strokes[3:5, 3:7] = 4
    strokes[9:] = 7
    segments = {}
    for index, (name, code) in enumerate([("liver", 4), ("rest", 7)]):
        fields = {"ID": name, "Name": name, "LabelValue": code, "Layer": 0, "Color": "1 0 0"}
        segments |= {f"Segment{index}_{key}": str(value) for key, value in fields.items()}
    nrrd.write("s.seg.nrrd", strokes, place | {"space origin": [5, 7, 13]} | segments)
    inside = np.ones_like(BLOCK)
    inside[-1] = 0
    nrrd.write("mask.nrrd", inside.T, place | {"space origin": [5, 6, 7]})
    run("scribble scan.nrrd s.seg.nrrd --mask mask.nrrd --time-limit 60 -o out.npy --json")
    assert json.loads(capsys.readouterr().out)["classes"] == ["liver", "rest"]
    assert np.array_equal(np.load("out.npy").T, np.where(inside, np.where(BLOCK, 4, 7), -1))
    run("scribble scan.nrrd s.seg.nrrd --mask mask.nrrd -o out.seg.nrrd")
    header = nrrd.read_header("out.seg.nrrd")
    assert [value for key, value in header.items() if key.endswith("_Name")] == ["liver", "rest"]


@pytest.mark.parametrize("inks", [[0, 0x808080, 0xFFFFFF], [0, 0x00FF00, 0xFF0000]])
@pytest.mark.parametrize("has_palette", [False, True])
def test_black_is_a_colour_of_stroke(inks, has_palette):
    Image.fromarray(np.uint8(80 * STRIPES)).save("image.png")
    colours = np.uint8([*((*ink.to_bytes(3), 255) for ink in inks), (0, 0, 0, 0)])
    indices = np.where(np.arange(36) % 12 // 2 == 3, STRIPES, 3)
    layer = Image.fromarray(np.uint8(indices) if has_palette else colours[indices])
    if has_palette:
        layer.putpalette(colours.tobytes(), "RGBA")
    layer.save("strokes.png")
    run("scribble image.png strokes.png -o out.npy")
    assert np.array_equal(np.unique(np.load("out.npy"), return_inverse=True)[1], STRIPES)


def save_photograph(pixels, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save("photo.png", exif=exif)
    return np.asarray(ImageOps.exif_transpose(Image.open("photo.png")))


@pytest.mark.parametrize("orientation", [3, 5, 6, 8])
@pytest.mark.parametrize("width", [24, 32])
def test_scores_of_a_photograph_as_stored_or_upright(orientation, width):
    stored = np.zeros((24, width), np.uint8)
    stored[2:10, 12:20] = 1
    upright = save_photograph(200 * stored, orientation) // 200
    for seen in (stored, upright):
        np.save("scores.npy", one_hot(seen[::2, ::2], 2))
        run("segment scores.npy --image photo.png --smoothness 0.2 -o out.npy")
        assert np.array_equal(np.load("out.npy"), upright)


def test_what_is_ambiguous_names_its_option(capsys):
    save_photograph(np.zeros(STRIPES.shape, np.uint8), 3)
    np.save("scores.npy", one_hot(STRIPES, 3))
    command = "segment scores.npy --image photo.png -o out.npy"
    assert "--orientation" in refusal(command, capsys)
    run(f"{command} --orientation stored")
    assert np.array_equal(np.load("out.npy"), STRIPES[::-1, ::-1])

    rng = np.random.default_rng(0)
    command = "segment scores.npy --image image.npy -o out.npy"
    for scores, image, option in [
        (rng.normal(size=(3, 2, 8, 8)), rng.random((3, 8, 8)), "--class-axis 1"),
        (rng.normal(size=(20, 30, 2)), rng.random((20, 36)), "--stretch"),
        (1 + rng.random((20, 36, 2)), rng.random((20, 36)), "--kind costs"),
    ]:
        np.save("scores.npy", scores)
        np.save("image.npy", image)
        assert option.split()[0] in refusal(command, capsys)
        run(f"{command} {option}")


def test_denoising_keeps_a_map_in_place():
    noisy = np.int16(np.random.default_rng(0).normal(1000, 20, (12, 16, 4)))
    noisy[:3] = -9999
    save_map("noisy.tif", noisy, nodata=-9999)
    run("denoise noisy.tif --sigma 20 -o out.tif")
    clean = open_map("out.tif")
    assert np.array_equal(clean.mask, np.moveaxis(noisy, -1, 0) == -9999)
    assert (np.abs(clean - 1000).mean(axis=(1, 2)) < 10).all()


def test_denoising_keeps_a_scan_in_place():
    noisy = np.float32(np.random.default_rng(0).normal(100, 5, (10, 12, 2)))
    nibabel.save(nibabel.Nifti1Image(noisy, AFFINE), "noisy.nii")
    run("denoise noisy.nii --sigma 5 -o out.nii")
    clean = nibabel.load("out.nii")
    assert np.allclose(clean.affine, AFFINE)
    assert (clean.get_fdata().std(axis=(0, 1)) < 3).all()


def test_disparities_lie_on_the_left_view():
    ground = np.random.default_rng(0).integers(1, 256, (16, 34), np.uint8)
    left = ground[:, :-2].copy()
    left[:2] = 0
    save_map("left.tif", left, nodata=0)
    save_map("right.tif", ground[:, 2:])
    run("stereo left.tif right.tif --max-disparity 4 -o out.tif")
    disparity = open_map("out.tif")
    assert np.array_equal(disparity.mask, left == 0)
    assert np.ma.median(disparity) == 2


def test_a_fourth_class_that_never_occurs_is_not_alpha():
    tifffile.imwrite("scores.tif", one_hot(STRIPES, 4), photometric="rgb", extrasamples=["unassalpha"])
    run("segment scores.tif -o out.npy")
    assert np.array_equal(np.load("out.npy"), STRIPES)


def test_a_volume_that_tifffile_saved_for_imagej_as_channels():
    tifffile.imwrite("image.tif", 100 * BLOCK, imagej=True)
    tifffile.imwrite("map.tif", 5 * BLOCK, imagej=True)
    np.save("scores.npy", one_hot(BLOCK, 2))
    for scores, code in (("scores.npy", 1), ("map.tif", 5)):
        run(f"segment {scores} --image image.tif -o out.npy")
        assert np.array_equal(np.load("out.npy"), code * BLOCK)


def test_a_scan_of_one_slice_keeps_its_shape():
    truth = BLOCK[3:4].T
    nibabel.save(nibabel.Nifti1Image(100 * truth, AFFINE), "scan.nii")
    np.save("scores.npy", one_hot(truth, 2))
    run("segment scores.npy --image scan.nii -o out.nii")
    assert np.array_equal(nibabel.load("out.nii").dataobj, truth)


def test_axes_says_that_an_array_is_a_volume():
    np.save("scores.npy", np.where(BLOCK, 9.0, -9.0))
    run("segment scores.npy --axes zyx -o out.nii")
    assert np.array_equal(nibabel.load("out.nii").dataobj, BLOCK.T)


def test_denoising_an_array_in_colour():
    noisy = np.random.default_rng(0).integers(90, 110, (3, 10, 12), np.uint8)
    np.save("noisy.npy", noisy)
    run("denoise noisy.npy --sigma 5 -o out.png")
    assert np.array_equal(Image.open("out.png"), np.moveaxis(vision.denoise(noisy, 5), 0, -1))


def test_an_imagej_stack_saved_without_axes_is_a_volume_beside_one():
    seeds = np.zeros_like(BLOCK)
    seeds[3, 4:8, 3:6] = 2
    seeds[3, 11:] = 1
    tifffile.imwrite("image.tif", 100 * BLOCK, imagej=True)
    tifffile.imwrite("seeds.tif", seeds, imagej=True)
    np.save("scores.npy", one_hot(BLOCK, 2))
    run("segment scores.npy --image image.tif -o out.npy")
    assert np.array_equal(np.load("out.npy"), BLOCK)
    run("scribble image.tif seeds.tif -o out.npy")
    assert np.array_equal(np.load("out.npy"), BLOCK + 1)


@pytest.mark.parametrize("order", ["xyz", "zyx"])
@pytest.mark.parametrize(("scores", "mask"), [("scores.nii", "mask.npy"), ("scores.npy", "mask.nii")])
def test_a_mask_that_fits_a_scan_either_way_is_asked_about(scores, mask, order, capsys):
    truth = BLOCK.T[:8]
    inside = np.zeros_like(truth)
    inside[:5] = 1
    for name, values in [("scores", one_hot(truth, 2)), ("mask", inside)]:
        nibabel.save(nibabel.Nifti1Image(values, AFFINE), f"{name}.nii")
        np.save(name, values if order == "xyz" else values.T)
    command = f"segment {scores} --mask {mask} --smoothness 0 -o labels.nii"
    assert "--axes" in refusal(command, capsys)
    run(f"{command} --axes {order}")
    assert np.array_equal(nibabel.load("labels.nii").dataobj, np.where(inside, truth, 255))


@pytest.mark.parametrize("image", ["", "--image scan.nii"])
def test_a_networks_scores_saved_with_their_scans_affine(image):
    nibabel.save(nibabel.Nifti1Image(BLOCK.T, AFFINE), "scan.nii")
    nibabel.save(nibabel.Nifti1Image(np.moveaxis(one_hot(BLOCK.T, 2), -1, 0), AFFINE), "scores.nii")
    run(f"segment scores.nii {image} -o labels.nii")
    labels = nibabel.load("labels.nii")
    assert np.array_equal(labels.dataobj, BLOCK.T)
    assert np.allclose(labels.affine, AFFINE)


@pytest.mark.parametrize(("option", "sizes"), [("", [1, 1, 1]), ("--spacing 3 2 1", [3, 2, 1])])
def test_an_array_lies_where_nibabel_would_put_it(option, sizes):
    np.save("scores.npy", one_hot(BLOCK, 2))
    run(f"segment scores.npy {option} --smoothness 0 -o labels.nii")
    labels = nibabel.load("labels.nii")
    assert np.array_equal(labels.dataobj, BLOCK)
    assert np.array_equal(labels.affine, np.diag([*sizes, 1]))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("segment cut.seg.nrrd --image stack.tif", BLOCK),
        ("segment stack.tif --mask cut.seg.nrrd --axes zyx", np.where(BLOCK, 1, 255)),
    ],
)
def test_a_cropped_segmentation_lies_on_the_stack_that_it_was_drawn_on(command, expected):
    tifffile.imwrite("stack.tif", BLOCK)
    place = {"space": "LPS", "space directions": np.diag([0.5, 0.5, 2]), "space origin": [1, 1.5, 4]}
    nrrd.write("cut.seg.nrrd", np.ones((5, 6, 4), np.uint8), place | {"Segment0_ID": "cell"})
    run(f"{command} --smoothness 0 -o labels.tif")
    assert np.array_equal(tifffile.imread("labels.tif"), expected)


@pytest.mark.parametrize("shape", [(12, 14, 2), (12, 14, 2, 2)])
def test_a_denoised_scan_keeps_its_shape_and_is_no_label_map(shape):
    nibabel.save(nibabel.Nifti1Image(np.full(shape, 100, np.int16), AFFINE), "scan.nii")
    run("denoise scan.nii --sigma 5 -o clean.nii")
    clean = nibabel.load("clean.nii")
    assert (clean.shape, clean.header.get_intent()[0]) == (shape, "none")
