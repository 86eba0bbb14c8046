"""Putting a raster on its partner's grid, against nibabel's reorienting and SimpleITK's resampling."""

import itertools
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from cliquecut.vision.files import RAS, Geometry, Raster, align

# Oblique, with thick slices.
AFFINE = np.array([[0.3, -0.4, 0, 10], [0.4, 0.3, 0, -20], [0, 0, 6, 5], [0, 0, 0, 1]])
VALUES = np.random.default_rng(0).integers(1, 200, (12, 10, 8)).astype(np.uint8)


def scan(array, affine=AFFINE, unit=None, **others):
    return Raster(array, "XYZC"[: array.ndim], Geometry(np.array(affine, float), RAS, unit), **others)


def moved(start, steps=(1, 1, 1), affine=AFFINE):
    """Return the affine of a grid whose first centre and steps are given in voxels."""
    return affine @ nibabel.affines.from_matvec(np.diag(np.array(steps, float)), start)


IMAGE = scan(VALUES)


@pytest.mark.parametrize("is_scores", [False, True])
def test_every_flip_and_exchange_is_exact(is_scores):
    for order in itertools.permutations(range(3)):
        for flips in itertools.product((1, -1), repeat=3):
            turned = nibabel.Nifti1Image(VALUES, AFFINE).as_reoriented(np.column_stack([order, flips]))
            raster = scan(np.asarray(turned.dataobj), np.float32(turned.affine))
            result = align(raster, IMAGE.transposed("ZYX"), is_scores=is_scores)
            assert (result.axes, result.no_data) == ("ZYX", None)
            assert np.array_equal(result.array, VALUES.T)


def test_crops_are_put_in_place():
    crop = scan(VALUES[8:2:-1, 1:5, 4:5], moved((8, 1, 4), (-1, 1, 1)))
    inside = np.zeros(VALUES.shape, bool)
    inside[3:9, 1:5, 4] = True
    result = align(crop, IMAGE)
    assert np.array_equal(result.array, VALUES * inside)
    assert np.array_equal(result.no_data, ~inside)
    assert align(replace(crop, names={1: "lung"}), IMAGE).no_data is None
    assert np.array_equal(align(IMAGE, crop).array, crop.array)


def test_a_shift_within_thick_slices_is_seen():
    scores = np.stack([VALUES, 255 - VALUES], axis=-1)
    result = align(scan(np.roll(scores, -2, 0), moved((2, 0, 0))).transposed("CXYZ"), IMAGE, is_scores=True)
    assert result.axes == "CXYZ"
    assert np.array_equal(result.bands_last().array[2:], scores[2:])
    assert np.array_equal(np.flatnonzero(result.no_data.any(axis=(1, 2))), [0, 1])


@pytest.mark.parametrize("start", [(10.5, 0.5, 0), (10, 0, 0)])
def test_coarse_scores_over_the_same_extent_stay_coarse(start):
    coarse = VALUES[::2, ::2]
    result = align(scan(coarse[::-1], moved(start, (-2, 2, 1))), IMAGE, is_scores=True, may_stay_coarse=True)
    assert np.array_equal(result.array, coarse)
    assert np.allclose(result.geometry.affine, moved((0.5, 0.5, 0), (2, 2, 1)))


@pytest.mark.parametrize("is_scores", [False, True])
def test_other_grids_are_resampled_as_itk_does(is_scores):
    import SimpleITK

    def in_itk(raster):
        image = SimpleITK.GetImageFromArray(np.float32(raster.array.T))
        spacing = raster.geometry.spacing("XYZ")
        image.SetSpacing(spacing)
        image.SetOrigin(raster.geometry.affine[:3, 3])
        image.SetDirection((raster.geometry.affine[:3, :3] / spacing).ravel())
        return image

    raster = scan(
        np.float32(VALUES), nibabel.affines.from_matvec(np.diag([0.61, 0.57, 4.3]), [7.3, -19.1, 9])
    )
    method = SimpleITK.sitkLinear if is_scores else SimpleITK.sitkNearestNeighbor
    wanted = SimpleITK.Resample(in_itk(raster), in_itk(IMAGE), interpolator=method)
    wanted = SimpleITK.GetArrayFromImage(wanted).T
    result = align(raster, IMAGE, is_scores=is_scores)
    assert np.allclose(result.array[wanted > 0], wanted[wanted > 0], atol=1e-3)
    assert not result.no_data[wanted > 0].any()
    assert is_scores or np.array_equal(result.no_data, wanted == 0)


def test_missing_scores_are_not_blended_in():
    is_missing = VALUES < 20
    raster = scan(np.where(is_missing, -9999.0, 0.5), moved((0.3, 0.3, 0)), no_data=is_missing)
    result = align(raster, IMAGE, is_scores=True)
    assert np.array_equal(result.no_data, is_missing)
    assert np.allclose(result.array[~is_missing], 0.5)


@pytest.mark.parametrize(
    "geometry",
    [
        None,
        Geometry.of_spacing({"X": 2}),
        Geometry(np.eye(4), RAS),
        Geometry(np.diag([-1.0, -1, 1, 1]), RAS),
        Geometry(np.diag([-0.5, -0.5, 6, 1]), RAS),
        Geometry(nibabel.affines.from_matvec(AFFINE[:3, :3]), RAS),
    ],
)
def test_a_writers_default_takes_the_partners_place(geometry):
    result = align(Raster(VALUES.T, "ZYX", geometry), IMAGE)
    assert np.array_equal(result.array, VALUES)
    assert result.geometry is IMAGE.geometry


def test_the_identity_is_believed_beside_a_crop():
    crop = scan(VALUES[2:, 3:], moved((2, 3, 0), affine=np.eye(4)))
    assert np.array_equal(align(scan(VALUES, np.eye(4)), crop).array, crop.array)


def test_the_third_axis_of_a_pictures_scores():
    for picture in (Raster(VALUES[..., 0], "XY", IMAGE.geometry), scan(VALUES[..., :1])):
        assert np.array_equal(align(IMAGE, picture, is_scores=True).transposed("XYC").array, VALUES)
    one_slice = scan(VALUES[..., 3:4], moved((0, 0, 3)))
    assert np.array_equal(align(IMAGE, one_slice, is_scores=True).array, one_slice.array)


def test_units_are_converted():
    in_microns = scan(VALUES[2:], np.diag([1e3, 1e3, 1e3, 1]) @ moved((2, 0, 0)), "um")
    assert np.array_equal(align(in_microns, scan(VALUES, unit="mm")).array[2:], VALUES[2:])


def test_rasters_that_lie_apart_are_refused():
    with pytest.raises(ValueError, match="a and b differ in place"):
        align(scan(VALUES, moved((11, 0, 0))), IMAGE, names=("a", "b"))
    with pytest.raises(ValueError, match="no size"):
        align(scan(VALUES, np.diag([1, 1, 0, 1])), IMAGE)


def test_maps():
    from rasterio.crs import CRS

    def tile(array, west, code):
        affine = nibabel.affines.from_matvec(np.diag([10.0, -10, 1]), [west, 4e6, 0])
        return Raster(array, "YX", Geometry(affine, CRS.from_epsg(code).to_wkt()))

    whole = tile(VALUES[..., 0], 5e5, 32633)
    assert np.array_equal(align(whole, tile(VALUES[:, 3:, 0], 5e5 + 30, 32633)).array, VALUES[:, 3:, 0])
    bare = replace(whole, geometry=Geometry(whole.geometry.affine))
    assert np.array_equal(align(bare, tile(VALUES[:, 3:, 0], 5e5 + 30, 32633)).array, VALUES[:, 3:, 0])
    with pytest.raises(ValueError, match="EPSG:32633 and EPSG:32634"):
        align(whole, tile(VALUES[..., 0], 5e5, 32634))
