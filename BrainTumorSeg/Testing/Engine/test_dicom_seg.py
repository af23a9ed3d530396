"""DICOM SEG, written for real and made-up series and read back by dcmqi and by ourselves."""

import shutil
import subprocess
import sysconfig
import tarfile
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from findings import same_regions, tumour
from study_samples import AXES, write_dicom

import tumorseg
from tumorseg.errors import InputError
from tumorseg.evaluation import read_regions
from tumorseg.export.dicom import write_seg
from tumorseg.measure.grid import Grid
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region
from tumorseg.result import Correction, Result
from tumorseg.study.reading import read_image, series_at

AUTOMATIC = Result(corrections={})


def unpacked(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def remind(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("remind")
    return unpacked(shared / "data/raw/ReMIND-022.tar.xz", folder) / "ReMIND-022"


def drawn_on(series):
    grid = Grid.of(read_image(series))
    return tumour(grid, grid.centre_mm + np.array([9, -6, 2])), series_at(series, "").dicom_files


def through_dcmqi(path, grid):
    """Each segment, on our grid."""
    program = shutil.which("segimage2itkimage", path=sysconfig.get_path("scripts"))
    options = ["--inputDICOM", path, "--outputDirectory", path.parent, "--outputType", "nrrd"]
    subprocess.run([program, *options], check=True, capture_output=True)
    images = [sitk.ReadImage(file) for file in sorted(path.parent.glob("*.nrrd"))]
    assert all(grid.shares_voxels(Grid.of(image)) for image in images)
    return [grid.sample(image) > 0 for image in images]


def test_dcmqi_reads_our_seg_of_a_real_series_voxel_for_voxel(remind, tmp_path):
    drawn, files = drawn_on(remind / "t1c")
    expert = read_regions(remind / "seg").on(drawn.grid).tumour
    drawn = replace(drawn, masks={region: mask | expert for region, mask in drawn.masks.items()})
    write_seg(drawn, files, AUTOMATIC, tmp_path / "seg.dcm")
    assert np.array_equal(through_dcmqi(tmp_path / "seg.dcm", drawn.grid), [*drawn.masks.values()])
    assert same_regions(read_regions(tmp_path / "seg.dcm"), drawn)


def test_a_studys_own_seg_serves_as_a_reference(remind):
    reference = read_regions(remind / "seg" / "Tumor_segmentation.dcm")
    assert reference.volumes_ml() == {"WT": pytest.approx(0.76, abs=0.005), "TC": None, "ET": None}
    scores = tumorseg.evaluate(remind / "derived/expert_tumour_on_t1c.nii.gz", remind / "seg")
    assert (scores["WT"]["dice"], scores["WT"]["hd95"], scores["ET"]) == (1, 0, None)


@pytest.mark.parametrize(
    "name", ["siemens_enhanced_t1", "noise_philips_enhanced_anatomical", "siemens_position_HFDL"]
)
def test_vendors_series(shared, tmp_path, name):
    drawn, files = drawn_on(unpacked(shared / f"data/dicom/{name}.tar.xz", tmp_path / "series"))
    write_seg(drawn, files, AUTOMATIC, tmp_path / "seg.dcm")
    assert same_regions(read_regions(tmp_path / "seg.dcm"), drawn)


def test_each_frame_names_its_source_in_any_order_of_files(tmp_path):
    write_dicom(tmp_path / "t1c", "T1 post", PatientName="Müller^Zoë")
    drawn, files = drawn_on(tmp_path / "t1c")
    write_seg(drawn, sorted(files), AUTOMATIC, tmp_path / "seg.dcm")
    seg, sources = pydicom.dcmread(tmp_path / "seg.dcm"), [*map(pydicom.dcmread, files)]
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert seg.get(keyword) == sources[0].get(keyword)
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == sources[0].SeriesInstanceUID
    positions = {source.SOPInstanceUID: source.ImagePositionPatient for source in sources}
    for frame in seg.PerFrameFunctionalGroupsSequence:
        source = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        assert frame.PlanePositionSequence[0].ImagePositionPatient == positions[source]
    assert same_regions(read_regions(tmp_path / "seg.dcm"), drawn)


def test_a_name_that_bends_the_rules_is_kept_and_not_printed(tmp_path, recwarn, caplog):
    write_dicom(tmp_path / "t1c", "T1 post", PatientName="Jane Doe", SpacingBetweenSlices=-3)
    drawn, files = drawn_on(tmp_path / "t1c")
    write_seg(drawn, files, AUTOMATIC, tmp_path / "seg.dcm")
    assert same_regions(read_regions(tmp_path / "seg.dcm"), drawn)
    assert pydicom.dcmread(tmp_path / "seg.dcm").PatientName == "Jane Doe"
    assert "Doe" not in caplog.text + str([warning.message for warning in recwarn])


def test_a_series_with_a_missing_slice_keeps_the_slice_that_was_filled_in(tmp_path):
    write_dicom(tmp_path / "t1c", "T1 post", axes=AXES * (0.4, 0.4, 0.1))[6].unlink()
    drawn, files = drawn_on(tmp_path / "t1c")
    write_seg(drawn, files, AUTOMATIC, tmp_path / "seg.dcm")
    assert drawn.tumour[6].any() and same_regions(read_regions(tmp_path / "seg.dcm"), drawn)


@pytest.mark.parametrize(
    ("corrections", "kind"),
    [
        ({}, "AUTOMATIC"),
        ({Region.WT: Correction(0, 0, 1.0)}, "AUTOMATIC"),
        ({Region.WT: Correction(0.001, 0, 0.99999)}, "SEMIAUTOMATIC"),
        (None, "SEMIAUTOMATIC"),
    ],
)
def test_a_seg_is_marked_automatic_only_if_it_is(tmp_path, corrections, kind):
    write_dicom(tmp_path / "t1c", "T1 post")
    drawn, files = drawn_on(tmp_path / "t1c")
    drawn = replace(drawn, cavity=np.roll(drawn.tumour, 7, axis=1) & ~drawn.tumour)
    write_seg(drawn, files, Result(corrections=corrections), tmp_path / "seg.dcm")
    segments = pydicom.dcmread(tmp_path / "seg.dcm").SegmentSequence
    assert [(s.SegmentLabel, s.SegmentAlgorithmType) for s in segments] == [
        *((region, kind) for region in Region),
        ("Cavity", "MANUAL"),
    ]
    assert same_regions(read_regions(tmp_path / "seg.dcm"), drawn)


@pytest.mark.parametrize("voxels", [0, 1])
def test_empty_regions_stay_empty_and_those_not_assessed_stay_out(tmp_path, voxels):
    write_dicom(tmp_path / "t1c", "T1 post")
    drawn, files = drawn_on(tmp_path / "t1c")
    core, nothing = np.zeros((2, *drawn.grid.shape), bool)
    core[5, 5, 5] = voxels
    drawn = Segmentation({Region.TC: core, Region.ET: nothing}, drawn.grid)
    write_seg(drawn, files, AUTOMATIC, tmp_path / "seg.dcm")
    assert read_regions(tmp_path / "seg.dcm").volumes_ml() == pytest.approx(drawn.volumes_ml())
    assert pydicom.dcmread(tmp_path / "seg.dcm").ContentDescription == "Not assessed: WT"


def test_a_truncated_seg_is_refused(tmp_path):
    write_dicom(tmp_path / "t1c", "T1 post")
    write_seg(*drawn_on(tmp_path / "t1c"), AUTOMATIC, tmp_path / "seg.dcm")
    whole = (tmp_path / "seg.dcm").read_bytes()
    for length in (len(whole) - 40, len(whole) // 2, len(whole) // 5):
        (tmp_path / "seg.dcm").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"reference: .*seg\.dcm"):
            read_regions(tmp_path / "seg.dcm")
