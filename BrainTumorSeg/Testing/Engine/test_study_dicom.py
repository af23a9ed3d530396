"""DICOM as scanners write it and as a PACS exports it."""

import itertools
import math
import shutil
import subprocess
import tarfile

import dcm2niix
import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.fileset import FileSet
from study_samples import AXES, ORIGIN, assert_image, axes_of, voxels, write_dicom, write_files

from tumorseg.errors import InputError
from tumorseg.sequences import Sequence
from tumorseg.study.finding import inspect_study
from tumorseg.study.loading import load_study
from tumorseg.study.reading import read_image

FINE = AXES * (1, 1, 0.1)


def unpacked(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder


def edit(path, **tags):
    dataset = pydicom.dcmread(path)
    dataset.update(tags)
    dataset.save_as(path)


def chosen(folder):
    return {s.sequence: s.description for s in inspect_study(folder) if s.chosen}


@pytest.mark.parametrize(
    ("archive", "count"),
    [
        ("dicom/noise_generic_compressed_jpegls", 1),
        ("dicom/noise_generic_compressed_rle", 1),
        ("dicom/noise_philips_enhanced_anatomical", 1),
        ("dicom/siemens_enhanced_t1", 1),
        ("dicom/siemens_jpeg_lossless_phantom", 1),
        ("dicom/siemens_position_HFDL", 1),
        ("raw/ReMIND-022", 2),
    ],
)
def test_vendor_series_are_read_as_dcm2niix_reads_them(shared, tmp_path, archive, count):
    folder = unpacked(shared / f"data/{archive}.tar.xz", tmp_path / "in")
    found = [series for series in inspect_study(folder) if series.chosen]
    assert len(found) == count
    for series in found:
        # "-p n" is the standard rescale, without Philips' private factor for the whole series.
        options = ["-p", "n", "-w", "1", "-f", "out", "-o", tmp_path]
        subprocess.run([dcm2niix.bin, *options, series.source], check=True, capture_output=True)
        expected = nib.as_closest_canonical(nib.load(tmp_path / "out.nii", mmap=False))
        ours = sitk.DICOMOrient(read_image(series.source), "RAS")
        lps = np.diag([-1, -1, 1]) @ expected.affine[:3]
        np.testing.assert_allclose(sitk.GetArrayViewFromImage(ours), expected.get_fdata().T, 1e-6)
        # DICOM's rounded decimals let two right readers differ by a few hundredths of a voxel.
        for corner in itertools.product(*((0, side - 1) for side in ours.GetSize())):
            assert math.dist(ours.TransformIndexToPhysicalPoint(corner), lps @ (*corner, 1)) < 0.05


def test_enhanced_frames_in_any_order_with_their_own_rescale(shared, tmp_path):
    unpacked(shared / "data/dicom/noise_philips_enhanced_anatomical.tar.xz", tmp_path)
    path = next(tmp_path.rglob("*.dcm"))
    before = read_image(path)
    dataset = pydicom.dcmread(path)
    dataset.PixelData = dataset.pixel_array[::-1].tobytes()
    dataset.PerFrameFunctionalGroupsSequence = list(dataset.PerFrameFunctionalGroupsSequence)[::-1]
    rescale = dataset.PerFrameFunctionalGroupsSequence[0].PixelValueTransformationSequence[0]
    rescale.RescaleSlope *= 2
    dataset.save_as(path)
    expected = sitk.GetArrayFromImage(before)
    expected[-1] *= 2
    assert_image(read_image(path), expected, axes_of(before), before.GetOrigin())


@pytest.mark.parametrize("syntax", [uid.RLELossless, "JPEG2000", "JPEG"])
def test_compressed(tmp_path, syntax):
    for path in write_dicom(tmp_path, "T2"):
        dataset = pydicom.dcmread(path)
        if syntax == uid.RLELossless:
            dataset.compress(syntax)
        else:
            packed = tmp_path / "packed.dcm"
            sitk.WriteImage(sitk.ReadImage(path), packed, True, compressor=syntax)
            donor = pydicom.dcmread(packed)
            dataset["PixelData"], dataset.file_meta = donor["PixelData"], donor.file_meta
            packed.unlink()
        assert dataset.file_meta.TransferSyntaxUID.is_compressed
        dataset.save_as(path)
    assert_image(read_image(tmp_path), voxels(1))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        read_image(tmp_path)


def test_rescale_of_each_slice(tmp_path):
    paths = write_dicom(tmp_path, "T2", RescaleSlope=1, RescaleIntercept=0)
    edit(paths[5], RescaleSlope=2.5, RescaleIntercept=10)
    expected = voxels(1).astype(float)
    expected[5] = expected[5] * 2.5 + 10
    assert_image(read_image(tmp_path), expected)


@pytest.mark.parametrize("flat", [True, False])
def test_pacs_export(tmp_path, flat):
    series = {
        "3-plane localizer": {},
        "AX T1 pre": {},
        "AX T2": {},
        "AX FLAIR": {},
        "COR FLAIR MPR": {"ImageType": ["DERIVED", "SECONDARY"]},
        "AX T1 +C": {},
        "3D T1 +C": {"array": voxels(shape=(70, 22, 18)), "axes": AXES * (1, 1, 0.2)},
        "DWI": {},
        "T2 planning": {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
    }
    for number, (description, tags) in enumerate(series.items(), 1):
        folder = tmp_path / "Zzyzx" / ("" if flat else f"SE{number}")
        paths = write_dicom(folder, description, number=number, **tags)
        shutil.copy(paths[0], folder / f"copy of {paths[0].name}")
        (folder / f"._{paths[0].name}").write_bytes(b"\0\5\26\7")
    FileSet().write(tmp_path)
    (tmp_path / "README").write_text("Open viewer.exe")
    study = load_study(tmp_path)
    assert list(chosen(tmp_path).values()) == ["AX T1 pre", "AX T2", "AX FLAIR", "3D T1 +C"]
    assert_image(study.images[Sequence.T2], voxels(3))
    assert_image(read_image(study.sources[Sequence.T2]), voxels(3))
    numbers = [pydicom.dcmread(file).InstanceNumber for file in study.dicom_files[Sequence.T2]]
    assert numbers == list(range(14, 0, -1))
    assert 'T1c: series 7 "3D T1 +C" was chosen over series 6 "AX T1 +C"' in study.warnings
    assert "Zzyzx" not in str((study.warnings, study.titles))


def test_a_derived_series_serves_when_it_is_alone(tmp_path):
    write_dicom(tmp_path, "FLAIR MPR", ImageType=["DERIVED", "SECONDARY", "MPR"])
    assert list(load_study(tmp_path).images) == ["flair"]


def test_two_echoes_and_a_planning_picture_in_one_series(tmp_path):
    tags = {"SeriesInstanceUID": "1.2.3.9", "RepetitionTime": 3000}
    write_dicom(tmp_path, "PD+T2", number=1, EchoTime=12, **tags)
    write_dicom(tmp_path, "PD+T2", number=2, EchoTime=100, **tags)
    write_dicom(tmp_path, "PD+T2", voxels()[:1], AXES[::-1], number=3, EchoTime=100, **tags)
    assert_image(load_study(tmp_path).images[Sequence.T2], voxels(2))
    assert_image(read_image(tmp_path), voxels(2))


def test_a_narrow_gap_is_interpolated(tmp_path):
    ramp = voxels(shape=(1, 22, 18)) + np.arange(70, dtype=np.int16)[:, None, None] * 10
    paths = write_dicom(tmp_path, "T2", ramp, FINE)
    for index in (1, 30, 31):
        paths[index].unlink()
    study = load_study(tmp_path)
    assert_image(study.images[Sequence.T2], ramp, FINE)
    assert "interpolated" in study.warnings[0]


def test_tilted_stack_keeps_its_place(tmp_path):
    array = voxels() * 0
    array[9, 11, 7] = 1000
    axes = AXES @ np.array([[1, 0, 0], [0, 1, 1 / 3], [0, 0, 1]])
    write_dicom(tmp_path, "T2", array, axes)
    image = read_image(tmp_path)
    assert image[image.TransformPhysicalPointToIndex(ORIGIN + axes @ (7, 11, 9))] == 1000


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda paths: paths[4].unlink(), "missing or unevenly spaced"),
        (lambda paths: paths[0].write_bytes(paths[0].read_bytes()[:-9]), "truncated"),
        (lambda paths: paths[0].write_bytes(paths[0].read_bytes()[:400]), "truncated"),
        (lambda paths: [path.unlink() for path in paths[1:]], "single slice"),
        (lambda paths: [edit(p, ImageOrientationPatient=None) for p in paths], "left and right"),
        (lambda paths: edit(paths[0], Rows=60000, Columns=60000), "limit"),
    ],
)
def test_a_damaged_series_stops_the_run_unless_replaced(tmp_path, damage, cause):
    write_dicom(tmp_path / "a", "T1 GD", number=1)
    damage(write_dicom(tmp_path / "b", "FLAIR", number=2))
    with pytest.raises(InputError, match=f"^FLAIR: series 2 .*{cause}"):
        load_study(tmp_path)
    write_dicom(tmp_path / "c", "FLAIR repeat", number=3)
    study = load_study(tmp_path)
    assert_image(study.images[Sequence.FLAIR], voxels(3))
    assert cause in study.warnings[0]


def test_ct(tmp_path):
    write_dicom(tmp_path, "Head T1", Modality="CT")
    with pytest.raises(InputError, match=r"T1: .* is a CT"):
        load_study(None, {Sequence.T1: tmp_path})
    with pytest.raises(InputError, match="is a CT"):
        load_study(tmp_path)


@pytest.mark.parametrize("other", [{"PatientID": "MRN8"}, {"StudyDate": "20240601"}])
def test_patients_and_dates_are_never_mixed(tmp_path, other):
    first = write_dicom(tmp_path, "T1 GD", number=1)[0]
    write_dicom(tmp_path, "T2", number=2)
    second = write_dicom(tmp_path, "FLAIR", number=3, **other)[0]
    with pytest.raises(InputError, match=r"2 studies.*Which one") as error:
        load_study(tmp_path)
    assert f"--flair {second}" in str(error.value)
    assert "MRN" not in str(error.value)
    assert list(load_study(tmp_path, {Sequence.T1C: first}).images) == ["t1c", "t2"]
    with pytest.raises(InputError, match="T1c and FLAIR are of different patients or dates"):
        load_study(None, {Sequence.T1C: first, Sequence.FLAIR: second})


def test_files_beside_dicom(tmp_path):
    write_dicom(tmp_path / "dicom", "T1 GD")
    write_files(tmp_path, "flair.nii", "seg.nii")
    study = load_study(tmp_path)
    assert (list(study.images), study.reference) == (["t1c", "flair"], tmp_path / "seg.nii")
