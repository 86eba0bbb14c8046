"""NIfTI, NRRD, MetaImage and HDF5 as other programs write them, with SimpleITK as the judge of geometry."""

import json
from pathlib import Path

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

from cliquecut.cli import main
from cliquecut.vision._plots import overlay_figure
from cliquecut.vision.files import RAS, Geometry, Raster, align, read, write

VALUES = np.random.default_rng(0).integers(0, 4, (7, 6, 5)).astype(np.int16)  # x, y, z
OBLIQUE = Rotation.from_euler("xyz", [0.2, -0.3, 1.9]).as_matrix() * [1, -1, 1]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def itk_image(n_axes=3, n_bands=1):
    array = VALUES.T if n_axes == 3 else VALUES.T[0]
    if n_bands > 1:
        array = np.float32(array[..., None] + np.arange(n_bands))
    image = SimpleITK.GetImageFromArray(array, isVector=n_bands > 1)
    image.SetSpacing((0.5, 0.75, 4)[:n_axes])
    image.SetOrigin((11, -23, 37)[:n_axes])
    image.SetDirection(OBLIQUE.ravel() if n_axes == 3 else (0.6, -0.8, 0.8, 0.6))
    return image


def assert_same_in_itk(name, wanted):
    found = SimpleITK.ReadImage(name)
    assert np.array_equal(SimpleITK.GetArrayFromImage(found), SimpleITK.GetArrayFromImage(wanted))
    for getter in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection", "GetPixelID"):
        assert np.allclose(getattr(found, getter)(), getattr(wanted, getter)(), atol=1e-5), getter


@pytest.mark.parametrize("source", ["a.nii.gz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
@pytest.mark.parametrize(("n_axes", "n_bands"), [(3, 1), (3, 4), (2, 1), (2, 3)])
def test_geometry_survives_every_pair_of_formats(source, n_axes, n_bands):
    image = itk_image(n_axes, n_bands)
    SimpleITK.WriteImage(image, source)
    raster = read(Path(source))
    write(Path("b.h5"), raster.transposed(raster.axes[::-1]))
    for target in ("b.nii", "b.nrrd", "b.mha"):
        for version in (raster, read(Path("b.h5"))):
            write(Path(target), version)
            assert_same_in_itk(target, image)


def test_a_slice_keeps_its_place_in_space():
    affine = np.array([[2.0, 0, 0, 1], [0, 0, -1, 2], [0, 3, 0, 3], [0, 0, 0, 1]])
    for name in ("a.nii", "a.nrrd", "a.mha"):
        write(Path(name), Raster(VALUES[..., 0], "XY", Geometry(affine, RAS)))
        assert np.allclose(read(Path(name)).geometry.affine, affine)


def test_microns_become_millimetres():
    image = nibabel.Nifti1Image(VALUES, np.diag([500, 500, 2000, 1]))
    image.header.set_xyzt_units("micron")
    nibabel.save(image, "a.nii")
    for target in ("b.nii", "b.nrrd", "b.mha"):
        write(Path(target), read(Path("a.nii")))
        assert_same_in_itk(target, SimpleITK.ReadImage("a.nii"))


@pytest.mark.parametrize(("qform_code", "sform_code"), [(0, 0), (1, 0), (0, 2), (1, 4)])
def test_nifti_keeps_both_transforms(qform_code, sform_code):
    image = nibabel.Nifti1Image(VALUES, None)
    image.set_qform(np.diag([-1.0, 2, 3, 1]), qform_code)
    image.set_sform(nibabel.affines.from_matvec(np.diag([1.0, 2, 3]), [4, 5, 6]), sform_code)
    nibabel.save(image, "a.nii")
    raster = read(Path("a.nii"))
    assert raster.geometry.spacing("XYZ").tolist() == [1, 2, 3]
    assert (raster.geometry.space == RAS) == bool(qform_code or sform_code)
    write(Path("b.nii"), raster)
    saved = nibabel.load("b.nii").header
    assert (saved["qform_code"], saved["sform_code"]) == (qform_code, sform_code)
    assert np.array_equal(saved.get_qform(), image.get_qform())
    assert np.array_equal(saved.get_sform(), image.get_sform())


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
def test_nifti_scaling(dtype):
    for labels in (VALUES > 0, VALUES, VALUES**4 - 1):
        nibabel.save(nibabel.Nifti1Image(np.float64(labels), np.eye(4), dtype=dtype), "a.nii")
        assert np.array_equal(read(Path("a.nii")).array, labels)
    nibabel.save(nibabel.Nifti1Image(VALUES / 3, np.eye(4), dtype=dtype), "a.nii")
    assert np.allclose(read(Path("a.nii")).array, VALUES / 3, atol=0.002)


@pytest.mark.parametrize(
    "space", ["right-anterior-superior", "LAS", "left-posterior-superior", "scanner-xyz"]
)
@pytest.mark.parametrize("band_axis", [0, 3])
def test_nrrd_spaces_and_kinds(space, band_axis):
    steps = (OBLIQUE * [1, 2, 3]).T
    header = {"space": space, "space origin": [1, 2, 3], "space directions": steps}
    nrrd.write("a.nrrd", VALUES, header)
    header["space directions"] = np.insert(steps, band_axis, np.nan, axis=0)
    header["kinds"] = np.insert(["domain"] * 3, band_axis, "list")
    nrrd.write("bands.nrrd", np.stack([VALUES, -VALUES], band_axis).astype(">i2"), header)
    bands = read(Path("bands.nrrd")).transposed("CXYZ")
    assert bands.array.dtype.isnative
    write(Path("b.mha"), Raster(bands.array[0], "XYZ", bands.geometry))
    assert_same_in_itk("b.mha", SimpleITK.ReadImage("a.nrrd"))


def test_nrrd_keeps_its_own_unit():
    header = {"space dimension": 3, "space directions": np.diag([1, 2, 3]), "space units": ["microns"] * 3}
    nrrd.write("a.nrrd", VALUES, header)
    write(Path("b.nrrd"), read(Path("a.nrrd")))
    assert_same_in_itk("b.nrrd", SimpleITK.ReadImage("a.nrrd"))
    assert read(Path("b.nrrd")).geometry.unit == "um"


def test_nrrd_without_a_place():
    nrrd.write("a.nrrd", VALUES, {"spacings": [1, 2, 3], "units": ["microns"] * 3, "encoding": "raw"})
    raster = read(Path("a.nrrd"))
    assert np.array_equal(raster.array, VALUES)
    assert (raster.axes, raster.geometry.space, raster.geometry.unit) == ("XYZ", None, "um")
    assert raster.geometry.spacing("ZYX").tolist() == [3, 2, 1]
    nrrd.write("a.nrrd", VALUES[:4], {"kinds": ["RGBA-color", "space", "space"]})
    raster = read(Path("a.nrrd"))
    assert (raster.axes, raster.geometry) == ("XYC", None)
    assert np.array_equal(raster.alpha, VALUES[3])


@pytest.mark.parametrize("has_layer_fields", [True, False])
def test_slicers_cropped_layers_become_one_label_map(has_layer_fields):
    image = itk_image()
    SimpleITK.WriteImage(image, "scan.nrrd")
    layers = np.uint8(np.stack([VALUES.T >= 2, VALUES.T == 3], axis=-1))
    segmentation = SimpleITK.GetImageFromArray(layers, isVector=True)
    segmentation.CopyInformation(image)
    crop = segmentation[2:6, 1:4, 3:4]
    for index, name in enumerate(["Leber", "Gefäß"]):
        fields = {"ID": f"id{index}", "Name": name, "Color": f"1 {index} 0.2"}
        if has_layer_fields:
            fields |= {"Layer": str(index), "LabelValue": "1"}
        for key, text in fields.items():
            crop.SetMetaData(f"Segment{index}_{key}", text)
    SimpleITK.WriteImage(crop, "a.seg.nrrd", useCompression=True)

    labels = align(read(Path("a.seg.nrrd")), read(Path("scan.nrrd")))
    wanted = np.zeros_like(VALUES)
    wanted[2:6, 1:4, 3] = (VALUES[2:6, 1:4, 3] - 1).clip(0)
    assert np.array_equal(labels.array, wanted)
    assert labels.names == {1: "Leber", 2: "Gefäß"}
    assert labels.palette[1:].tolist() == [[255, 0, 51], [255, 255, 51]]

    write(Path("b.seg.nrrd"), labels)
    saved = SimpleITK.ReadImage("b.seg.nrrd")
    assert saved.IsSameImageGeometryAs(image)
    assert np.array_equal(SimpleITK.GetArrayFromImage(saved).T, wanted)
    found = [saved.GetMetaData(f"Segment1_{key}") for key in ("Name", "LabelValue", "Color", "Extent")]
    assert found == ["Gefäß", "2", "1 1 0.2", "0 6 0 5 0 4"]


def test_ilastik_datasets():
    tags = [{"key": key, "resolution": size} for key, size in zip("tyxc", (0, 2, 3, 0), strict=True)]
    with h5py.File("a.h5", "w") as file:
        file["exported_data"] = VALUES[None]
        file["exported_data"].attrs["axistags"] = json.dumps({"axes": tags})
        file["note"] = "no image"
    raster = read(Path("a.h5"))
    assert raster.axes == "YXC"
    assert np.array_equal(raster.array, VALUES)
    assert raster.geometry.spacing("YX").tolist() == [2, 3]
    with h5py.File("a.h5", "a") as file:
        file["volume/data"] = -VALUES
    for name in ("a.h5", "a.h5/missing"):
        with pytest.raises(ValueError, match=r"exported_data, volume/data; name one, as in a\.h5.exported"):
            read(Path(name))
    for name in ("a.h5/volume/data", "a.h5/volume"):
        assert read(Path(name)).axes == "???"
        assert np.array_equal(read(Path(name)).array, -VALUES)


def test_a_dataset_is_not_overwritten_by_its_labels(capsys):
    with h5py.File("a.h5", "w") as file:
        file["scores"] = np.eye(4)[VALUES]
        file["image"] = VALUES
    assert main(["segment", "a.h5/scores", "--image", "a.h5/image", "-o", "a.h5"]) == 1
    assert "already uses" in capsys.readouterr().err


def test_bare_nifti_scores_may_have_their_classes_first():
    SimpleITK.WriteImage(itk_image(), "scan.nii")
    nibabel.save(nibabel.Nifti1Image(np.moveaxis(np.eye(4)[VALUES], 3, 0), np.eye(4)), "scores.nii")
    assert main(["segment", "scores.nii", "--image", "scan.nii", "--smoothness", "0", "-o", "a.mha"]) == 0
    assert_same_in_itk("a.mha", SimpleITK.Cast(itk_image(), SimpleITK.sitkUInt8))


def test_scribble_keeps_the_names_and_colours_of_segments():
    SimpleITK.WriteImage(itk_image(), "scan.nrrd")
    palette = np.uint8([[0, 0, 0], [1, 2, 3], [4, 5, 6], [7, 8, 9]])
    names = {1: "liver", 2: "vessel", 3: "tumour"}
    geometry = read(Path("scan.nrrd")).geometry
    write(Path("a.seg.nrrd"), Raster(VALUES, "XYZ", geometry, palette=palette, names=names))
    assert main(["scribble", "scan.nrrd", "a.seg.nrrd", "-o", "b.seg.nrrd"]) == 0
    labels = read(Path("b.seg.nrrd"))
    assert labels.names == names
    assert np.array_equal(labels.palette, palette)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a%d.MHA", "a.h5"])
def test_a_file_that_is_cut_short_is_refused(name):
    path = Path(name)
    noise = np.random.default_rng(0).random((20, 20, 5))
    write(path, Raster(noise, "XYZ"))
    assert list(Path().iterdir()) == [path]
    assert np.array_equal(read(path).array, noise)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(ValueError, match="cannot be read"):
        read(path)


@pytest.mark.parametrize("name", ["a.nhdr", "a.mhd", "a.seg.nrrd"])
def test_what_cannot_be_written_leaves_nothing(name):
    with pytest.raises(ValueError, match=r"\.nrrd"):
        write(Path(name), Raster(VALUES / 2, "XYZ"))
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("spacing", "aspect"), [((1, 1.25, 1), 1.25), ((1, 5, 2), 2)])
def test_overlays_are_drawn_by_the_geometry(spacing, aspect):
    def drawn(labels, *place):
        shown = overlay_figure(labels[..., None], labels, list("abcd"), *place).axes[0]
        return shown.images[0].get_array(), shown.get_aspect()

    # The patient's right is on the left, and the front or the head at the top.
    middle = VALUES[::-1, ::-1, 2] if spacing[1] < 2 else VALUES[::-1, 2, ::-1]
    wanted, _ = drawn(middle.T)
    volume = nibabel.Nifti1Image(VALUES, np.diag([*spacing, 1.0]))
    for turn in ([[0, 1], [1, 1], [2, 1]], [[2, -1], [0, -1], [1, 1]]):
        turned = volume.as_reoriented(np.array(turn))
        picture, proportion = drawn(np.asarray(turned.dataobj).T, "ZYX", Geometry(turned.affine, RAS))
        assert np.array_equal(picture, wanted)
        assert proportion == aspect
