"""Maps as GDAL writes them are read rightly, and GDAL finds the written ones in place."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

from cliquecut.cli import main
from cliquecut.vision import files

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_650_000)}
TURNED = {
    "crs": "+proj=laea +lat_0=41 +lon_0=12 +ellps=GRS80",
    "transform": rasterio.Affine(8, 6, 100, 6, -8, 900),
}
VALUES = np.arange(1, 121, dtype=np.uint8).reshape(10, 12)
HOLE = VALUES % 7 == 0


def create(path, bands, **options):
    """Write (n_bands, rows, columns) values with GDAL, and return the open file."""
    count, height, width = bands.shape
    file = rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **options)
    file.write(bands)
    return file


@pytest.mark.parametrize("keeps_header", [True, False])
@pytest.mark.parametrize("anchor", ["Area", "Point"])
@pytest.mark.parametrize("place", [UTM, TURNED, {"transform": UTM["transform"]}])
def test_a_map_is_written_in_place(tmp_path, place, anchor, keeps_header):
    with create(tmp_path / "in.tif", VALUES[None], **place) as file:
        file.update_tags(AREA_OR_POINT=anchor)
    raster = files.read(tmp_path / "in.tif")
    assert np.allclose(
        (raster.geometry.affine @ [3, 2, 0, 1])[:2], rasterio.transform.xy(place["transform"], 2, 3)
    )

    files.write(
        tmp_path / "out.tif", (raster if keeps_header else replace(raster, header=None)).transposed("XY")
    )
    with rasterio.open(tmp_path / "in.tif") as source, rasterio.open(tmp_path / "out.tif") as result:
        assert result.transform.almost_equals(place["transform"])
        assert result.crs == source.crs
        assert np.array_equal(result.read(1), VALUES)


def test_a_changed_geometry_overrules_the_header(tmp_path):
    create(tmp_path / "in.tif", VALUES[None], **UTM).close()
    raster = files.read(tmp_path / "in.tif")
    finer = replace(raster.geometry, affine=raster.geometry.affine @ np.diag([0.5, 0.5, 1, 1]))
    files.write(tmp_path / "out.tif", replace(raster, geometry=finer))
    with rasterio.open(tmp_path / "out.tif") as result:
        assert result.res == (5, 5)


def test_control_points_and_world_files_are_kept(tmp_path):
    points = [
        GroundControlPoint(row, col, 12 + col / 99, 41 - row / 99) for row, col in [(0, 0), (9, 0), (0, 9)]
    ]
    create(tmp_path / "points.tif", VALUES[None], gcps=points, crs="EPSG:4326").close()
    files.write(tmp_path / "out.tif", files.read(tmp_path / "points.tif"))
    with rasterio.open(tmp_path / "out.tif") as result:
        assert [point.x for point in result.gcps[0]] == [point.x for point in points]

    tifffile.imwrite(tmp_path / "plain.tif", VALUES)
    (tmp_path / "plain.tfw").write_text("10\n0\n0\n-10\n500005\n4649995\n")
    files.write(tmp_path / "out.tif", files.read(tmp_path / "plain.tif"))
    with rasterio.open(tmp_path / "out.tif") as result:
        assert result.transform == UTM["transform"]


@pytest.mark.parametrize(
    ("dtype", "value"), [("f4", np.nan), ("f4", np.finfo("f4").min), ("i2", -9999), ("u1", 0), ("u2", 65535)]
)
def test_the_value_for_no_data_goes_in_and_out(tmp_path, dtype, value):
    bands = np.stack([np.where(HOLE, np.array(value, dtype), VALUES)] * 2)
    create(tmp_path / "in.tif", bands, nodata=value, **UTM).close()
    raster = files.read(tmp_path / "in.tif")
    assert np.array_equal(raster.no_data, HOLE)
    files.write(tmp_path / "out.tif", raster)
    with rasterio.open(tmp_path / "out.tif") as result:
        assert np.array_equal(result.nodata, value, equal_nan=True)
        assert np.array_equal(result.dataset_mask() == 0, HOLE)


def test_one_band_at_zero_is_data(tmp_path):
    create(tmp_path / "in.tif", np.stack([VALUES * ~HOLE, VALUES]), nodata=0, **UTM).close()
    assert not files.read(tmp_path / "in.tif").no_data.any()


@pytest.mark.parametrize("is_internal", [True, False])
def test_masks_are_read_and_overviews_passed_over(tmp_path, is_internal):
    bands = np.stack([VALUES] * 5)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal), create(tmp_path / "in.tif", bands, **UTM) as file:
        file.write_mask(~HOLE)
        file.build_overviews([2, 4])
    raster = files.read(tmp_path / "in.tif")
    assert np.array_equal(raster.transposed("CYX").array, bands)
    assert np.array_equal(raster.no_data, HOLE)
    files.write(tmp_path / "out.tif", raster)
    with rasterio.open(tmp_path / "out.tif") as result:
        assert np.array_equal(result.dataset_mask() == 0, HOLE)


@pytest.mark.parametrize("role", [ColorInterp.alpha, ColorInterp.undefined])
def test_a_fourth_band_is_alpha_only_if_called_so(tmp_path, role):
    is_alpha = role == ColorInterp.alpha
    bands = np.stack([VALUES, VALUES, VALUES, VALUES * ~HOLE])
    options = {"photometric": "RGB", "alpha": "YES" if is_alpha else "UNSPECIFIED"}
    create(tmp_path / "in.tif", bands, **options, **UTM).close()
    raster = files.read(tmp_path / "in.tif")
    assert raster.array.shape[-1] == 4 - is_alpha
    assert np.array_equal(raster.no_data, HOLE) if is_alpha else raster.no_data is None
    files.write(tmp_path / "out.tif", raster)
    with rasterio.open(tmp_path / "out.tif") as result:
        assert result.colorinterp[3] == role


def test_four_classes_in_bytes_are_not_taken_for_colours_and_alpha(tmp_path):
    truth = np.repeat([np.arange(12) // 3], 10, axis=0)
    create(tmp_path / "in.tif", np.uint8(255 * (truth == np.arange(4)[:, None, None])), **UTM).close()
    assert main(["segment", str(tmp_path / "in.tif"), "-o", str(tmp_path / "out.tif")]) == 0
    assert np.array_equal(tifffile.imread(tmp_path / "out.tif"), truth)


def test_scales_and_offsets_are_applied(tmp_path):
    with create(tmp_path / "in.tif", np.stack([VALUES] * 2), **UTM) as file:
        file.scales = (0.5, 2)
        file.offsets = (1, 0)
    assert np.array_equal(files.read(tmp_path / "in.tif").array, np.dstack([VALUES / 2 + 1, VALUES * 2.0]))


def test_a_palette_goes_in_and_out(tmp_path):
    with create(tmp_path / "in.tif", VALUES[None], **UTM) as file:
        file.write_colormap(1, {11: (70, 107, 159)})
    assert files.read(tmp_path / "in.tif").array[0, 10].tolist() == [70, 107, 159]
    files.write(tmp_path / "out.tif", files.read(tmp_path / "in.tif", as_seen=False))
    with rasterio.open(tmp_path / "out.tif") as result:
        assert np.array_equal(result.read(1), VALUES)
        assert result.colormap(1)[11][:3] == (70, 107, 159)


def test_pages_of_a_map_are_its_bands(tmp_path):
    pages = np.stack([VALUES + page for page in range(5)])
    tifffile.imwrite(tmp_path / "in.tif", pages, extratags=[(42113, "s", 0, "0", True)])
    assert np.array_equal(files.read(tmp_path / "in.tif").transposed("CYX").array, pages)


def test_a_map_leads_to_no_file_of_another_format(tmp_path):
    with create(tmp_path / "named.tif", VALUES[None], **UTM) as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(tmp_path / "other.vrt"))
    create(tmp_path / "beside.tif", VALUES[None], **UTM).close()
    (tmp_path / "beside.tif.ovr").write_text('<VRTDataset rasterXSize="6" rasterYSize="5"/>')
    for name, cause in [("named.tif", "OVERVIEW_FILE"), ("beside.tif", r"\.ovr")]:
        with pytest.raises(ValueError, match=cause):
            files.read(tmp_path / name)


def test_a_file_that_the_metadata_names_as_a_page_is_not_read(tmp_path):
    create(tmp_path / "other.tif", VALUES[None], **UTM).close()
    with create(tmp_path / "in.tif", VALUES[None], **UTM) as file:
        file.update_tags(ns="SUBDATASETS", **{f"SUBDATASET_{n}_NAME": tmp_path / "other.tif" for n in (1, 2)})
    assert np.array_equal(files.read(tmp_path / "in.tif").array, VALUES)


def test_the_least_float_marks_no_data_without_a_complaint(tmp_path, caplog):
    least = np.finfo(np.float32).min
    create(tmp_path / "in.tif", np.where(HOLE, least, VALUES)[None], nodata=float(least), **UTM).close()
    assert np.array_equal(files.read(tmp_path / "in.tif").no_data, HOLE)
    assert not caplog.records


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [("in.tif", np.where(HOLE, np.nan, VALUES), {}), ("in.png", VALUES * ~HOLE, {"nodata": 0})],
)
def test_gaps_in_a_label_map_are_no_class(tmp_path, name, values, options):
    with rasterio.open(tmp_path / name, "w", None, 12, 10, 1, dtype=values.dtype, **options) as file:
        file.write(values, 1)
    assert np.array_equal(files.read_label_map(tmp_path / name).array, np.where(HOLE, -1, VALUES.astype(int)))
