"""What pictures and TIFF files say of their axes, bands, spacing and orientation is read and kept."""

from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from cliquecut.vision.files import (
    Geometry,
    Raster,
    check_writable,
    read,
    read_label_image,
    read_label_map,
    write,
    write_labels,
)
from cliquecut.vision.files._orientation import unturned

BANDS = np.random.default_rng(0).integers(0, 256, (6, 9, 13), np.uint8)
RGB = BANDS[..., :3]
GREY = BANDS[..., 0]
STACK = np.moveaxis(BANDS[..., :5], -1, 0)
TIF = Path("a.tif")
PNG = Path("a.png")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def orientation_tag(value):
    return [(274, "H", 1, value, True)]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("mode", "photometric"), [("CMYK", "separated"), ("LAB", "cielab"), ("YCbCr", "ycbcr")]
)
def test_other_colour_spaces_are_converted_and_turned(mode, photometric, compression, orientation):
    samples = np.ascontiguousarray(BANDS[..., : 4 if mode == "CMYK" else 3])
    picture = Image.frombytes(mode, (9, 6), samples.tobytes())
    if mode == "YCbCr":  # not every YCbCr triple is a colour
        picture = Image.fromarray(RGB).convert(mode)
        samples = np.asarray(picture)
    seen = picture.convert("RGB")
    seen.getexif()[274] = orientation
    tags = orientation_tag(orientation)
    tifffile.imwrite(TIF, samples, photometric=photometric, compression=compression, extratags=tags)
    raster = read(TIF)
    assert (raster.axes, raster.orientation, raster.alpha) == ("YXC", orientation, None)
    assert np.abs(raster.array.astype(int) - ImageOps.exif_transpose(seen)).max() <= 3


@pytest.mark.parametrize("tag", range(10))
def test_the_stored_pixels_can_be_had_back(tag):
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(RGB).save("a.jpg", exif=exif)
    raster = read(Path("a.jpg"))
    assert raster.orientation == (tag if 1 <= tag <= 8 else 1)
    with Image.open("a.jpg") as stored:
        assert np.array_equal(unturned(raster.array, raster.axes, raster.orientation), stored)


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize(
    ("photometric", "n"), [("minisblack", 2), ("minisblack", 4), ("minisblack", 13), ("rgb", 4)]
)
def test_a_band_is_signal_unless_it_is_called_alpha(photometric, n, has_alpha, planar):
    bands = BANDS[..., :n]
    extras = ["unspecified"] * (n - (3 if photometric == "rgb" else 1))
    if has_alpha:
        extras[-1] = "unassalpha"
    stored = bands if planar == "contig" else np.moveaxis(bands, -1, 0)
    tifffile.imwrite(
        TIF, stored, photometric=photometric, planarconfig=planar, extrasamples=extras, metadata=None
    )
    raster = read(TIF)
    assert (raster.pixel_axes, raster.n_bands) == ("YX", n - has_alpha)
    assert np.array_equal(raster.with_alpha_band(), bands)
    write(Path("b.tif"), raster)
    with tifffile.TiffFile("b.tif") as file:
        assert [page.shape for page in file.pages] == [bands.shape]
    assert (read(Path("b.tif")).alpha is not None) == has_alpha


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
@pytest.mark.parametrize("axes", ["CYX", "ZYX", "TYX", "ZCYX", "TZCYX"])
def test_named_axes_are_believed(axes, flavour):
    array = np.resize(BANDS, (2, 3, 4, 6, 9)[-len(axes) :])
    tifffile.imwrite(TIF, array, photometric="minisblack", metadata={"axes": axes}, **{flavour: True})
    raster = read(TIF)
    assert (raster.axes, raster.alpha, raster.geometry) == (axes, None, None)
    assert np.array_equal(raster.array, array)
    write(Path("b.tif"), raster)
    assert np.array_equal(tifffile.imread("b.tif"), array)
    assert read(Path("b.tif")).axes == axes


def test_imagej_look_up_tables_are_only_for_show():
    green = np.outer([0, 257, 0], np.arange(256)).astype("u2")
    tifffile.imwrite(TIF, GREY, imagej=True, colormap=green)
    assert np.array_equal(read(TIF).array, GREY)
    colours = np.resize(BANDS, (256, 3))
    tifffile.imwrite(TIF, GREY, imagej=True, colormap=np.uint16(colours.T) * 257)
    assert np.array_equal(read(TIF).array, colours[GREY])


def test_channels_in_colour_are_bands():
    array = np.stack([RGB, ~RGB])
    tifffile.imwrite(TIF, array, ome=True, photometric="rgb", metadata={"axes": "CYXS"})
    assert np.array_equal(read(TIF).transposed("YXC").array, np.dstack(array))


def imagej(**metadata):
    return {"imagej": True, "resolution": (4, 2), "metadata": {"axes": "ZYX", **metadata}}


def ome(**metadata):
    return {"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, **metadata}}


@pytest.mark.parametrize(
    ("options", "spacing", "unit"),
    [
        (imagej(spacing=3, unit="micron"), (0.25, 0.5, 3), "um"),
        (imagej(unit="\\u00B5m"), (0.25, 0.5, 1), "um"),
        (imagej(spacing=3, unit="nm", zunit="um"), (0.25e-3, 0.5e-3, 3), "um"),
        (imagej(spacing=3), (0.25, 0.5, 3), None),
        (ome(PhysicalSizeZ=300, PhysicalSizeZUnit="nm"), (0.25, 0.5, 0.3), "um"),
        (ome(), (0.25, 0.5, 0.25), "um"),
        ({"resolution": (40, 20), "resolutionunit": "centimeter"}, (0.25, 0.5, 0.25), "mm"),
        ({"resolution": (40, 20), "extratags": orientation_tag(6)}, (1.27, 0.635, 0.635), "mm"),
        ({"resolution": (72, 72)}, None, None),
        ({"resolution": (0, 0)}, None, None),
        ({}, None, None),
    ],
)
def test_spacing_is_read(options, spacing, unit):
    tifffile.imwrite(TIF, STACK, **options)
    geometry = read(TIF).geometry
    if spacing is None:
        assert geometry is None
    else:
        assert (geometry.space, geometry.unit) == (None, unit)
        assert np.allclose(geometry.spacing("XYZ"), spacing)


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4", "f8"])
@pytest.mark.parametrize(
    ("axes", "unit"), [("XYZ", "mm"), ("CXZY", None), ("ZYXTC", "um"), ("XY", "mm"), ("CYX", "um")]
)
def test_tiff_keeps_axes_and_spacing(axes, unit, dtype, name):
    array = np.resize(BANDS, (4, 3, 5, 2, 3)[: len(axes)]).astype(dtype)
    geometry = Geometry.of_spacing({"X": 0.25, "Y": 0.5, "Z": 3}, unit)
    write(Path(name), Raster(array, axes, geometry))
    raster = read(Path(name))
    space = "XYZ" if "Z" in axes else "XY"
    assert raster.pixel_axes.endswith(space[::-1])
    assert raster.array.dtype == dtype
    assert np.array_equal(raster.transposed(axes).array, array)
    assert np.allclose(raster.geometry.spacing(space), geometry.spacing(space))
    assert raster.geometry.unit == unit


@pytest.mark.parametrize("shape", [(3, 5, 4), (4, 5, 3), (2, 3, 4, 3)])
def test_a_volume_without_names_is_written_as_it_is(shape):
    array = np.resize(BANDS, shape)
    write(TIF, Raster(array, "?" * len(shape)))
    assert np.array_equal(tifffile.imread(TIF), array)
    assert read(TIF).n_bands == 1


def test_imagej_calibration_is_applied():
    values = np.int16(GREY) * 20 - 1024
    stored = np.uint16(np.int32(values) + 32768)
    tifffile.imwrite(TIF, stored, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0})
    assert np.array_equal(read(TIF).array, values)
    tifffile.imwrite(TIF, GREY, imagej=True, metadata={"cf": 0, "c0": -5.0, "c1": 0.5})
    assert np.array_equal(read(TIF).array, GREY / 2 - 5)


@pytest.mark.parametrize("metadata", [None, {}])
def test_mask_pages_and_overviews_are_no_slices(metadata):
    has_data = GREY > 60
    with tifffile.TiffWriter(TIF) as file:
        file.write(RGB, metadata=metadata)
        file.write(has_data, photometric="mask", subfiletype=4, metadata=metadata)
        file.write(RGB[::2, ::2], subfiletype=1, metadata=metadata)
        file.write(has_data[::2, ::2], photometric="mask", subfiletype=5, metadata=metadata)
    raster = read(TIF)
    assert np.array_equal(raster.array, RGB)
    assert np.array_equal(raster.no_data, ~has_data)


@pytest.mark.parametrize("n_bands", [1, 2, 3, 4])
def test_a_deep_png_keeps_its_numbers(n_bands):
    labels = np.uint16(GREY) * 3
    bands = np.dstack([labels] * n_bands)
    if n_bands in (2, 4):
        bands[..., -1] = 65535
    PNG.write_bytes(imagecodecs.png_encode(bands))
    assert np.array_equal(read_label_map(PNG).array, labels)
    write(Path("b.png"), read(PNG))
    assert np.array_equal(np.atleast_3d(imagecodecs.png_decode(Path("b.png").read_bytes())), bands)


def test_a_deep_ppm_keeps_its_numbers():
    deep = np.uint16(RGB) * 3
    Path("a.ppm").write_bytes(b"P6 9 6 65535\n" + deep.astype(">u2").tobytes())
    assert np.array_equal(read(Path("a.ppm")).array, deep)


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_alpha_tells_painted_black_from_a_blank_sheet(mode):
    layer = np.uint8([(9, 9, 9, 0), (0, 0, 0, 255), (255, 0, 0, 255)])[GREY % 3]
    picture = Image.fromarray(layer)
    (picture.quantize() if mode == "P" else picture).save(PNG)
    rgb = read_label_image(PNG).rgb
    assert np.array_equal(rgb.alpha, layer[..., 3])
    assert np.array_equal(rgb.array, layer[..., :3] * (layer[..., 3:] > 0))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
@pytest.mark.parametrize("axes", ["YX", "XYZ"])
def test_labels_keep_their_palette_and_are_ordered_by_name(name, axes):
    labels = np.int32(GREY % 4) - 1
    palette = np.uint8([(0, 0, 0), (255, 0, 0), (0, 0, 255)])
    write_labels(Path(name), Raster(labels, "YX", palette=palette).transposed(axes), 2)
    found = read_label_map(Path(name))
    assert np.array_equal(found.array, np.where(labels < 0, 255, labels))
    assert np.array_equal(found.palette[:3], palette)


def test_no_data_is_not_written_as_a_class():
    write_labels(PNG, Raster(np.array([[-1, 0, 255]]), "YX"), 255)
    assert read(PNG).array.tolist() == [[65535, 0, 255]]


@pytest.mark.parametrize(
    ("name", "raster", "cause"),
    [
        ("a.png", Raster(RGB, "???"), "a volume"),
        ("a.png", Raster(BANDS[..., :4], "YXC"), "4 bands"),
        ("a.png", Raster(np.float32(GREY), "YX"), "float32"),
        ("a.jpg", replace(Raster(RGB, "YXC"), alpha=GREY), "alpha"),
        ("a.xyz", Raster(GREY, "YX"), "ends in"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(name, raster, cause):
    for attempt in (check_writable, write):
        with pytest.raises(ValueError, match=cause):
            attempt(Path(name), raster)
    assert not list(Path().iterdir())
