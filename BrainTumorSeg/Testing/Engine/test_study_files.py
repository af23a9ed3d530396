"""Reading NIfTI, NRRD and MetaImage as people save them, and refusing what cannot be trusted."""

import gzip
import re

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from study_samples import AXES, ORIGIN, assert_image, axes_of, nifti, voxels, write_files

from tumorseg.errors import InputError
from tumorseg.sequences import Sequence
from tumorseg.study.loading import load_study
from tumorseg.study.reading import read_image, read_series
from tumorseg.study.scanning import scan


def saved(folder, image, name="t2.nii"):
    (folder / name).write_bytes(image if isinstance(image, bytes) else image.to_bytes())
    return folder / name


def converted(folder, name, compress=False):
    sitk.WriteImage(read_image(saved(folder, nifti(voxels()))), folder / name, compress)
    return folder / name


def loaded(folder, array, axes=AXES):
    study = load_study(None, {Sequence.T2: saved(folder, nifti(array, axes))})
    return sitk.GetArrayFromImage(study.images[Sequence.T2]), study.warnings


@pytest.mark.parametrize("name", ["anatomical.nii", "example4d.nii.gz", "example_nifti2.nii.gz"])
def test_sample_files_are_read_as_nibabel_reads_them(shared, name):
    expected = nib.load(shared / "data/nifti" / name)
    volumes = expected.get_fdata().reshape(*expected.shape[:3], -1).T
    found = [series for series in scan(shared / "data/nifti") if series.source.name == name]
    lps = np.diag([-1, -1, 1]) @ expected.affine[:3]
    for series, volume in zip(found, volumes, strict=True):
        assert_image(read_series(series, "image"), volume, lps[:, :3], lps[:, 3])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "A.NII.GZ", "a.nii (1).gz", "é 脳 'x'.Nii"])
def test_neither_name_nor_packing_matters(tmp_path, name, pack):
    assert_image(read_image(saved(tmp_path, pack(nifti(voxels()).to_bytes()), name)), voxels())


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
@pytest.mark.parametrize("rename", [str, str.upper])
def test_nrrd_and_metaimage(tmp_path, name, rename):
    path = converted(tmp_path, name).rename(tmp_path / rename(name))
    assert_image(read_image(path), voxels())
    assert read_image(path).GetPixelID() == sitk.sitkInt16


@pytest.mark.parametrize("extra", [(1,), (1, 1)])
def test_one_volume_with_more_axes(tmp_path, extra):
    array = voxels().reshape(*extra, *voxels().shape)
    assert_image(read_image(saved(tmp_path, nifti(array, kind=nib.Nifti2Image))), voxels())


def test_header_and_voxels_in_two_files(tmp_path):
    nifti(voxels(), kind=nib.Nifti1Pair).to_filename(tmp_path / "a.hdr")
    assert_image(read_image(tmp_path / "a.hdr"), voxels())
    nifti(voxels(), kind=nib.AnalyzeImage).to_filename(tmp_path / "a.hdr")
    with pytest.raises(InputError, match="no orientation"):
        read_image(tmp_path / "a.hdr")


def test_scaling_and_metres(tmp_path):
    image = nifti(voxels(), AXES / 1000)
    image.header.set_xyzt_units("meter")
    image.header.set_slope_inter(0.5, 3)
    assert_image(read_image(saved(tmp_path, image)), voxels() / 2 + 3, AXES, ORIGIN * 1000)


def test_the_description_is_kept_as_itk_keeps_it(tmp_path):
    image = nifti(voxels())
    image.header["descrip"] = "BraTS 2023 labels"
    assert read_image(saved(tmp_path, image)).GetMetaData("ITK_FileNotes") == "BraTS 2023 labels"


def test_qform_alone(tmp_path):
    image = nifti(voxels(), AXES * (-1, 1, 1))
    image.set_qform(image.affine, 1)
    image.set_sform(None, 0)
    assert_image(read_image(saved(tmp_path, image)), voxels(), AXES * (-1, 1, 1))


@given(st.tuples(*[st.floats(-0.3, 0.3)] * 3), st.sampled_from([1, -1]))
def test_shear_is_resampled_in_place(tmp_path_factory, shear, hand):
    axes = AXES @ np.array([[hand, shear[0], shear[1]], [0, 1, shear[2]], [0, 0, 1]])
    gradient = np.array([1.0, 2.0, 3.0])
    ramp = np.indices((18, 22, 14)).T @ (axes.T @ gradient)
    image = read_image(saved(tmp_path_factory.mktemp("shear"), nifti(ramp, axes)))
    direction = np.reshape(image.GetDirection(), (3, 3))
    np.testing.assert_allclose(direction.T @ direction, np.eye(3), atol=1e-6)
    middle = [side // 2 for side in image.GetSize()]
    point = image.TransformIndexToPhysicalPoint(middle)
    assert image[middle] == pytest.approx((point - ORIGIN) @ gradient, abs=0.5)


def test_sheared_labels_stay_labels(tmp_path):
    axes = AXES @ np.array([[1, 0, 0.3], [0, 1, 0], [0, 0, 1]])
    image = read_image(saved(tmp_path, nifti(voxels() % 2 * 4, axes)))
    assert set(np.unique(sitk.GetArrayViewFromImage(image))) == {0, 4}
    assert not np.allclose(axes_of(image), axes)


def test_left_and_right_are_never_guessed(tmp_path):
    with pytest.raises(InputError, match=r"T2: t2\.nii states no orientation"):
        read_image(saved(tmp_path, nib.Nifti1Image(voxels(), None)), "T2")
    image = nifti(voxels())
    image.header.set_qform(image.affine @ np.diag([-1, 1, 1, 1]), 1)
    with pytest.raises(InputError, match="disagree about left and right"):
        read_image(saved(tmp_path, image))


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_text_header_without_orientation(tmp_path, name):
    path = converted(tmp_path, name)
    path.write_bytes(re.sub(rb"(?m)^(space|TransformMatrix)\b.*\n", b"", path.read_bytes()))
    with pytest.raises(InputError, match="no orientation"):
        read_image(path)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_truncated(tmp_path, name, compress, kept):
    path = converted(tmp_path, name, compress)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=r"FLAIR: a\..* is (damaged|an empty file)"):
        read_image(path, "FLAIR")


def test_one_changed_byte_in_a_packed_file(tmp_path):
    content = bytearray(gzip.compress(nifti(voxels()).to_bytes(), compresslevel=0))
    content[5000] ^= 1
    with pytest.raises(InputError, match="damaged"):
        read_image(saved(tmp_path, bytes(content), "a.nii.gz"))


def test_too_many_voxels_are_refused_from_the_header(tmp_path):
    header = nifti(voxels()).header
    header.set_data_shape((30000, 30000, 30000))
    with pytest.raises(InputError, match="more than the limit"):
        read_image(saved(tmp_path, header.binaryblock + bytes(400)))


def test_too_many_files(tmp_path, monkeypatch):
    monkeypatch.setattr("tumorseg.study.scanning.MAX_FILES", 2)
    with pytest.raises(InputError, match="more than 2 files"):
        load_study(write_files(tmp_path, "t1.nii", "t2.nii", "flair.nii"))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (voxels() * 0, "empty or constant"),
        (voxels() * 0 + 7, "empty or constant"),
        (voxels() * np.nan, "empty or constant"),
        (voxels() % 3, "a mask"),
        (voxels()[:1], "single slice"),
        (voxels()[0], "single slice"),
        (voxels()[:3], "misses most of the brain"),
        (np.stack([voxels(0), voxels(1)]), "2 volumes"),
        (voxels().astype(np.complex64), "complex"),
        (np.where(voxels(1) < 600, -1000, voxels() // 12).astype(np.int16), "CT"),
    ],
)
def test_unfit_images_are_refused_by_sequence_before_any_work(tmp_path, array, cause):
    """Other tools hang in registration on such input."""
    with pytest.raises(InputError, match=f"^T2: .*{cause}"):
        loaded(tmp_path, array)


@pytest.mark.parametrize("scale", [1e-3, 100])
def test_voxel_size_in_the_wrong_unit(tmp_path, scale):
    with pytest.raises(InputError, match="voxel size"):
        loaded(tmp_path, voxels(), AXES * scale)


def test_not_a_number_is_black(tmp_path):
    array, warnings = loaded(tmp_path, np.where(voxels() < 100, np.nan, voxels()))
    np.testing.assert_array_equal(array, np.where(voxels() < 100, 0, voxels()))
    assert "not numbers" in warnings[0]


@pytest.mark.parametrize("top", [1, 200])
def test_a_small_range_of_values_does_not_make_a_mask(tmp_path, top):
    scaled = (voxels() / 1000 * top).astype(np.float32 if top == 1 else np.uint8)
    np.testing.assert_array_equal(loaded(tmp_path, scaled)[0], scaled)


@pytest.mark.parametrize("background", [0, -2])
def test_z_scores_are_made_positive(tmp_path, background):
    brain = voxels(1) > 500
    array, _ = loaded(tmp_path, np.where(brain, (voxels() - 499.5) / 300, background))
    assert not array[~brain].any()
    assert array.min() == 0
    assert np.corrcoef(array[brain], voxels()[brain])[0, 1] > 0.999


@pytest.mark.parametrize("copy", [voxels(), voxels().T[::-1] / 7])
def test_one_image_given_twice(tmp_path, copy):
    saved(tmp_path, nifti(voxels()), "t1.nii")
    saved(tmp_path, nifti(copy), "t1c.nii")
    with pytest.raises(InputError, match="T1 and T1c are the same image"):
        load_study(tmp_path)


def test_each_sequence_keeps_its_own_grid(tmp_path):
    for name, slices in (("t1c.nii", 300), ("flair.nii", 50)):
        saved(tmp_path, nifti(voxels(shape=(slices, 22, 18)), AXES * (1, 1, 15 / slices)), name)
    images = load_study(tmp_path).images
    assert {q: image.GetDepth() for q, image in images.items()} == {"t1c": 300, "flair": 50}
