"""TIFF, NIfTI and label maps as people save them."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from cliquecut import vision
from cliquecut.cli import main
from cliquecut.vision.files import Raster, read, read_label_map, write
from cliquecut.vision.files._colour_tables import read_classes

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
GREY = RGB[..., 0]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_orientation(name, mode, orientation):
    picture = Image.fromarray(RGB).convert(mode)
    picture.getexif()[274] = orientation
    picture.save(name, exif=picture.getexif())
    seen = ImageOps.exif_transpose(picture)
    assert np.array_equal(read(Path(name)).array, seen.convert("RGB") if mode == "P" else seen)
    assert mode == "RGB" or np.array_equal(read_label_map(Path(name)).array, seen)


def test_photometric_tags():
    path = Path("a.tif")
    for mode in ("CMYK", "YCbCr"):
        Image.fromarray(RGB).convert(mode).save(path, compression="tiff_lzw")
        assert np.abs(read(path).array.astype(int) - RGB).max() <= 3
    tifffile.imwrite(path, 65535 - np.uint16(GREY), photometric="miniswhite")
    assert np.array_equal(read(path).array, GREY)
    for scale in (1, 257):
        tifffile.imwrite(path, GREY, colormap=np.tile(np.arange(256, dtype="u2")[::-1] * scale, (3, 1)))
        assert np.array_equal(read(path).array, np.dstack([255 - GREY] * 3))
        assert np.array_equal(read_label_map(path).array, GREY)


def test_pages_and_hyperstacks():
    path, stack = Path("a.tif"), np.stack([GREY + k for k in range(5)])
    for page in stack:
        tifffile.imwrite(path, page, append=True)
    assert np.array_equal(read(path).array, stack)
    assert np.array_equal(read_label_map(path).array, stack)
    tifffile.imwrite(path, GREY.T, append=True)
    with pytest.raises(ValueError, match="unlike sizes"):
        read(path)
    tifffile.imwrite(path, np.stack([stack, ~stack], axis=1), imagej=True, metadata={"axes": "ZCYX"})
    assert np.array_equal(read(path).bands_last().array, np.stack([stack, ~stack], axis=-1))


@pytest.mark.parametrize(
    "image", [RGB[..., :2], np.float32(RGB), GREY[:3], GREY[:, :3], np.dstack([RGB, GREY])]
)
def test_a_picture_is_written_as_one_page(image):
    write(Path("a.tif"), Raster(image, "YXC"[: image.ndim]))
    with tifffile.TiffFile("a.tif") as file:
        assert [page.shape for page in file.pages] == [image.shape]


@pytest.mark.parametrize("top", [20, 255, 300])
def test_a_shallow_label_map_keeps_its_numbers(top):
    labels = GREY % 21
    Path("a.pgm").write_bytes(b"P5 9 6 %d\n" % top + labels.astype(">u2" if top > 255 else "u1").tobytes())
    assert np.array_equal(read_label_map(Path("a.pgm")).array, labels)


@pytest.mark.parametrize(
    "table",
    [
        "name,r,g,b\nsky,90,160,250\nparked car,60,0,130\nvoid,0,0,0\n",
        "\ufeffMy classes;;;\r\n\r\nB;G;R;Name\r\n250;160;90;sky\r\n130;0;60;parked car\r\n",
        "90 160 250\tsky\n60 0 130\tparked car\n0 0 0\tVoid\n",
        "name,r,g,b,note\nsky,9.0E+01,160,250,seen\nparked car,60.0,0,130,\n",
        "sky,#5AA0FA\nparked car,#3c0082\n",
        'id,name,colour\n1,parked car,"(60, 0, 130)"\n0,sky,"(90, 160, 250)"\n255,unlabeled,"(0, 0, 0)"\n',
        "0 sky 90 160 250 255\n1 parked car 60 0 130 255\n",
    ],
)
@pytest.mark.parametrize("name", ["a.png", "a.tif", "palette.png"])
def test_label_maps_in_colour(table, name):
    Path("c.csv").write_text(table, "utf-8")
    classes, labels = read_classes(Path("c.csv")), GREY % 3 - np.int16(1)
    picture = Image.fromarray(np.uint8([(90, 160, 250), (60, 0, 130), (0, 0, 0)])[labels])
    (picture.quantize() if "palette" in name else picture).save(name)
    assert classes.names == ["sky", "parked car"]
    assert np.array_equal(read_label_map(Path(name), classes).array, labels)


@pytest.mark.parametrize("row", ["sky,n/a,160,250", "sky,,160,250", ",90,160,250"])
def test_a_bad_row_of_colours_is_named(row):
    Path("c.csv").write_text(f"name,r,g,b\n{row}\nroad,1,2,3\n")
    with pytest.raises(ValueError, match="line 2"):
        read_classes(Path("c.csv"))


def test_colours_without_a_class_are_named():
    Image.fromarray(RGB).save("a.tif")
    Path("c.csv").write_text("a,1,2,3\nb,4,5,6\n")
    with pytest.raises(ValueError, match="--classes"):
        read_label_map(Path("a.tif"))
    with pytest.raises(ValueError, match=r"colour #\w{6}, which the table lacks"):
        read_label_map(Path("a.tif"), read_classes(Path("c.csv")))


AFFINE = np.array([[0, -0.5, 0, 10], [0.5, 0, 0, -20], [0, 0, 3, 5], [0, 0, 0, 1]])


def scan(shape):
    rng, truth = np.random.default_rng(0), np.zeros(shape, int)
    truth[3:12, 5:15, 2:6] = 1
    voxels = np.int16(rng.normal(300 * truth, 200))
    nibabel.save(nibabel.Nifti1Image(voxels, AFFINE), "scan.nii.gz")
    return np.float32(rng.normal(np.eye(2)[truth], 1)), voxels, truth


def test_nifti_in_and_out():
    logits, voxels, _ = scan((24, 20, 9))
    wanted = vision.segment(logits, voxels, spacing=(0.5, 0.5, 3))
    assert not np.array_equal(wanted, vision.segment(logits, voxels))
    nibabel.save(nibabel.Nifti1Image(logits, AFFINE), "p.nii")
    np.save("xyz.npy", logits)
    np.savez("zyx.npz", probabilities=logits.T)
    for scores in ("p.nii", "xyz.npy", "zyx.npz"):
        assert main(["segment", scores, "--image", "scan.nii.gz", "-o", "out.nii.gz"]) == 0
        saved = nibabel.load("out.nii.gz")
        assert np.array_equal(saved.dataobj, wanted)
        assert np.allclose(saved.affine, AFFINE)
    assert main(["segment", "zyx.npz", "--image", "scan.nii.gz", "-o", "out.npy"]) == 0
    assert np.array_equal(np.load("out.npy"), wanted.T)


def test_nifti_is_not_turned_by_guess(capsys):
    logits, voxels, truth = scan((16, 20, 16))
    np.save("p.npy", logits.T)
    command = ["segment", "p.npy", "--image", "scan.nii.gz", "-o", "out.nii"]
    assert main(command) == 1
    assert "--axes" in capsys.readouterr().err
    assert main([*command, "--axes", "zyx"]) == 0
    assert np.array_equal(nibabel.load("out.nii").dataobj, vision.segment(logits, voxels, spacing=(1, 1, 6)))
    nibabel.save(nibabel.Nifti1Image(logits, AFFINE * [-1, 1, 1, 1]), "p.nii")
    assert main(["segment", "p.nii", *command[2:]]) == 1
    assert "orientation" in capsys.readouterr().err
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[:, :, 4] = truth[:, :, 4] + 1
    nibabel.save(nibabel.Nifti1Image(seeds, AFFINE), "seeds.nii")
    assert main(["scribble", "scan.nii.gz", "seeds.nii", "-o", "out.nii"]) == 0
    assert np.array_equal(
        nibabel.load("out.nii").dataobj,
        vision.scribble(voxels, np.where(seeds, seeds, np.int8(-1)), (1, 1, 6)),
    )


@pytest.mark.parametrize("is_colour", [False, True])
@pytest.mark.parametrize(
    ("name", "file_format", "tolerance"),
    [("a.jpg", "JPEG", 5), ("a.JPEG", "JPEG", 5), ("a.bmp", "BMP", 0), ("a.webp", "WEBP", 5)],
)
def test_pictures_are_written_in_the_format_of_their_name(name, file_format, tolerance, is_colour):
    y, x = np.indices((24, 32))
    ramps = np.dstack([40 + 2 * y, 200 - 2 * x, 90 + x + y]).astype(np.uint8)
    picture = ramps if is_colour else ramps[..., 1]
    write(Path(name), Raster(picture, "YXC"[: picture.ndim]))
    with Image.open(name) as written:
        assert written.format == file_format
    pixels = read(Path(name)).array  # WebP has no grey mode, so it gives three channels
    assert pixels.shape[:2] == (24, 32)
    assert np.abs(np.atleast_3d(pixels).astype(int) - np.atleast_3d(picture)).max() <= tolerance
