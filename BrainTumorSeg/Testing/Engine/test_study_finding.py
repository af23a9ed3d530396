"""Folders as people keep them: which file is which sequence, and which files are one study."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from study_samples import AXES, assert_image, nifti, voxels, write_dicom, write_files

from tumorseg.cli import main
from tumorseg.errors import InputError
from tumorseg.sequences import Sequence
from tumorseg.study.cohort import find_studies
from tumorseg.study.loading import load_study

FOUR = ("t1.nii", "t1c.nii", "t2.nii", "flair.nii")


def sources(study, folder):
    return [path.relative_to(folder).as_posix() for path in study.sources.values()]


@pytest.mark.parametrize(
    "names",
    [
        "{0}-t1n.nii|{0}-t1c.nii|{0}-t2w.nii|{0}-t2f.nii".format("BraTS-GLI-00001-000"),
        "{0}_t1.nii|{0}_t1ce.nii|{0}_t2.nii|{0}_flair.nii".format("patient1"),
        "{0}_T1w.nii|{0}_ce-gd_T1w.nii|{0}_T2w.nii|{0}_FLAIR.nii".format("sub-1/anat/sub-1"),
        "T1.NII.GZ|T1 +C.nii|T2 (1).nii|Flair copy.nii",
        "3 AX T1.nii|11 SAG 3D T1 POST.nii|5 AX T2 FSE.nii|6 COR FLAIR.nii",
        "T1/image.nii|T1c/image.nii|T2/image.nii|FLAIR/image.nii",
        "301_sT1W_3D/a.nii|901_sT1W_3D_GD/a.nii|401_T2W_TSE/a.nii|501_FLAIR/a.nii",
        "t1_tra_p2.nii|t1_tra_p2_km.nii|t2_tse_512.nii|t2_tirm_dark-fluid.nii",
        "x_t1_20240131101500_3.nii|x_t1_gd_20240131101500_9.nii|x_t2_20240131101500_4.nii"
        "|x_flair_20240131101500_5.nii",
        "{0}_run-01_T1w.nii|{0}_ce-gd_run-02_T1w.nii|{0}_acq-x_T2w.nii|{0}_FLAIR.nii".format(
            "sub-01"
        ),
        "gbm7_hires_t1.nii|gbm7_t1c.nii|gbm7_t2.nii|gbm7_fast_flair.nii",
        "scan1_t1.nii|scan4_t1c.nii|scan2_t2.nii|scan3_flair.nii",
        "preop_t1.nii|preop_t1gd.nii|preop_t2.nii|preop_flair.nii",
        "Müller's =t1.nii|Müller's =t1c.nii|Müller's =t2.nii|Müller's =flair.nii",
    ],
)
def test_layouts(tmp_path, names):
    names = names.split("|")
    assert sources(load_study(write_files(tmp_path, *names)), tmp_path) == names


@pytest.mark.parametrize(
    "clutter",
    [
        "._t1.nii|__MACOSX/t2.nii|.trash/flair.nii",
        "t1 copy.nii|t2 (1).nii|Copy of flair.nii|t1c_n4.nii",
        "t1_mask.nii|brain_mask.nii|t1c_seg.nii|flair_label.nii|adc.nii|dwi/b1000.nii",
        "out/segmentation.nii.gz|out/uncertainty.nii.gz|out/result.json",
        "old/t1.nii|old/flair.nii|derivatives/t1.nii",
        "something.nii|atlas.nii|t1.mat|t2.png|t1.zip",
    ],
)
def test_clutter_changes_nothing(tmp_path, clutter):
    write_files(tmp_path, *FOUR, *clutter.split("|"))
    (tmp_path / "loop").symlink_to(tmp_path)
    assert sources(load_study(tmp_path), tmp_path) == list(FOUR)


@pytest.mark.parametrize(
    ("names", "studies"),
    [
        ("a/t1c.nii|b/flair.nii", "a|b"),
        ("2023/T1c/x.nii|2024/FLAIR/x.nii", "2023|2024"),
        ("pat1_t1c.nii|pat2_flair.nii", "pat1|pat2"),
        ("alice_t1c.nii|bob_flair.nii", "alice|bob"),
        ("A_t1c.nii|A_t2.nii|B_flair.nii", "A|B"),
        ("001_t1c.nii|001_t2.nii|002_flair.nii", "001|002"),
        ("t1c_01.nii|t2_01.nii|t1c_02.nii|flair_02.nii", "01|02"),
        ("t1c_01.nii|t2_01.nii|flair_02.nii", "01|02"),
        ("t1c_2023-05-01.nii|flair_2024-01-31.nii", "2023-05-01|2024-01-31"),
        ("x_baseline_t1c.nii|x_followup_flair.nii", "x_baseline|x_followup"),
        ("T1c/p101.nii|T2/p101.nii|T1c/p102.nii|T2/p102.nii", "p101|p102"),
        (
            "BraTS-GLI-00001-000-t1c.nii|BraTS-GLI-00001-001-t2f.nii",
            "BraTS-GLI-00001-000|BraTS-GLI-00001-001",
        ),
        ("BraTS2021_00001_t1ce.nii|BraTS2021_00002_flair.nii", "BraTS2021_00001|BraTS2021_00002"),
        (
            "sub-1/ses-a/anat/sub-1_ses-a_T2w.nii|sub-1/ses-b/anat/sub-1_ses-b_FLAIR.nii",
            "sub-1_ses-a|sub-1_ses-b",
        ),
        ("T1-01/t1c.nii|T1-01/t2.nii|T1-02/flair.nii", "T1-01|T1-02"),
        ("scan1_t1c.nii|scan1_t2.nii|scan2_flair.nii", "scan1|scan2"),
        ("gbm7_t1c.nii|gbm7_2_flair.nii", "gbm7|gbm7_2"),
        ("pre_t1.nii|pre_t2.nii|post_t1.nii|post_t2.nii", "post|pre"),
        ("t1/t1c.nii|t1/t2.nii|t2/flair.nii", "t1|t2"),
        ("scan1/t1c.nii|scan1/t2.nii|scan2/t1c.nii|scan2/flair.nii", "scan1|scan2"),
    ],
)
def test_patients_and_dates_are_never_mixed(tmp_path, names, studies):
    write_files(tmp_path, *names.split("|"))
    assert [study.name for study in find_studies(tmp_path)] == studies.split("|")
    with pytest.raises(InputError, match=r"2 studies.*Which one"):
        load_study(tmp_path)


def test_sidecars_name_and_part(tmp_path):
    write_files(tmp_path, "5.nii", "6.nii")
    tags = {"SeriesDescription": "MPRAGE", "ContrastBolusAgent": "Gd", "PatientID": "a"}
    (tmp_path / "5.json").write_text(json.dumps(tags), encoding="utf-8-sig")
    tags = {"RepetitionTime": 9, "EchoTime": 0.12, "InversionTime": 2.5, "PatientID": "a"}
    (tmp_path / "6.json").write_text(json.dumps(tags))
    assert load_study(tmp_path).titles == {"t1c": "5.nii", "flair": "6.nii"}
    (tmp_path / "6.json").write_text(json.dumps(tags | {"PatientID": "b"}))
    with pytest.raises(InputError, match="2 studies"):
        load_study(tmp_path)


def test_nnunet_channels_are_mapped_by_name(tmp_path):
    images = [f"imagesTr/case_{case}_000{channel}.nii" for case in (1, 11) for channel in range(4)]
    write_files(tmp_path, *images, "labelsTr/case_1.nii", "labelsTr/case_11.nii")
    names = {"0": "T2", "1": "FLAIR", "2": "T1ce", "3": "T1"}
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": names}))
    first, second = find_studies(tmp_path)
    assert (first.name, first.reference.name) == ("case_1", "case_1.nii")
    assert sources(load_study(second), tmp_path) == [images[i] for i in (7, 6, 4, 5)]


def test_decathlon(tmp_path):
    write_files(tmp_path, "imagesTr/BRATS_002.nii", "labelsTr/BRATS_001.nii")
    for name in ("BRATS_001.nii", "BRATS_002.nii"):
        nifti(np.stack([voxels(i) for i in range(4)])).to_filename(tmp_path / "imagesTr" / name)
    study = load_study(tmp_path / "imagesTr/BRATS_001.nii")
    for image, index in zip(study.images.values(), (1, 2, 3, 0), strict=True):
        assert_image(image, voxels(index))
    found = [(study.name, study.reference) for study in find_studies(tmp_path)]
    assert found == [("BRATS_001", tmp_path / "labelsTr/BRATS_001.nii"), ("BRATS_002", None)]


def test_a_damaged_file_stops_the_run_unless_replaced(tmp_path):
    write_files(tmp_path / "study", *FOUR)
    flair = tmp_path / "study/flair.nii"
    flair.write_bytes(flair.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"FLAIR: flair\.nii is damaged"):
        load_study(flair.parent)
    given = {Sequence.FLAIR: write_files(tmp_path, "other.nii") / "other.nii"}
    assert load_study(flair.parent, given).sources[Sequence.FLAIR].name == "other.nii"
    study = load_study(write_files(flair.parent, "flair_again.nii"))
    assert study.sources[Sequence.FLAIR].name == "flair_again.nii"
    assert "flair.nii is damaged" in study.warnings[0]


@pytest.mark.parametrize("name", ["t1c.mgz", "t1c.nii.gz.part", "T1 post.zip"])
def test_a_sequence_in_another_format_is_not_passed_over(tmp_path, name):
    with pytest.raises(InputError, match=r"T1c: .* unpack or convert it"):
        load_study(write_files(tmp_path, "flair.nii", name))


def test_a_folder_that_cannot_be_opened_is_not_passed_over(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("T1c"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    write_files(tmp_path, "a/flair.nii", "a/T1c/image.nii", "b/flair.nii")
    monkeypatch.setattr(os, "scandir", scandir)
    closed, sound = find_studies(tmp_path)
    assert list(load_study(sound).images) == ["flair"]
    for study in (closed, closed.folder):
        with pytest.raises(InputError, match="T1c: Permission denied"):
            load_study(study)


def test_originals_stay_together_even_if_a_copy_is_sharper(tmp_path):
    sharp = nifti(voxels(shape=(70, 22, 18)), AXES * (0.6, 0.7, 0.2))
    sharp.to_filename(write_files(tmp_path, *FOUR) / "t2 (1).nii")
    assert sources(load_study(tmp_path), tmp_path) == list(FOUR)


def test_a_given_file_is_not_also_used_under_its_name(tmp_path):
    write_files(tmp_path, "t1.nii", "flair.nii")
    assert list(load_study(tmp_path, {Sequence.T1C: tmp_path / "t1.nii"}).images) == [
        "t1c",
        "flair",
    ]


def test_only_an_undoubted_segmentation_is_the_reference(tmp_path):
    write_files(tmp_path, *FOUR, "brain_mask.nii", "segmentation.nii.gz", "result.json")
    assert load_study(tmp_path).reference is None
    assert load_study(write_files(tmp_path, "seg.nii")).reference == tmp_path / "seg.nii"
    assert load_study(write_files(tmp_path, "label_2.nii")).reference is None


def test_the_voxels_name_what_the_headers_leave_open(tmp_path):
    for number, description in enumerate(("SAG T1", "3D SPGR", "AX T2", "routine"), 1):
        write_dicom(tmp_path, description, number=number)
    seen = {"SAG T1": None, "3D SPGR": Sequence.T1C, "routine": Sequence.FLAIR}
    study = load_study(tmp_path, look=lambda series: seen[series.description])
    assert [title.split()[1] for title in study.titles.values()] == ["1", "2", "3", "4"]
    assert "not recognised" in load_study(tmp_path).warnings[-1]


def test_a_patient_without_usable_images_stays_in_the_cohort(tmp_path):
    write_files(tmp_path, "a/t2.nii", "b/dwi.nii", "notes/read me.txt")
    (tmp_path / "c").mkdir()
    studies = find_studies(tmp_path)
    assert [study.name for study in studies] == ["a", "b", "c"]
    with pytest.raises(InputError, match=r"dwi\.nii is a diffusion image"):
        load_study(studies[1])


def test_inspect(tmp_path, capsys):
    write_files(tmp_path, "t1c.nii", "flair.nii", "flair 2.nii", "seg.nii")
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    rows = {row["description"]: row for row in json.loads(capsys.readouterr().out)}
    assert rows["t1c"]["source"] == str(tmp_path / "t1c.nii")
    assert (rows["t1c"]["size"], rows["t1c"]["spacing"]) == ([18, 22, 14], [9, 8, 10])
    assert [name for name, row in rows.items() if row["chosen"]] == ["flair", "t1c"]
    assert (rows["flair"]["sequence"], rows["seg"]["sequence"]) == ("flair", None)
    assert main(["inspect", str(tmp_path)]) == 0
    assert "Not found: T1, T2" in capsys.readouterr().out
    assert main(["inspect", str(tmp_path / "absent")]) == 2


def test_inspect_imports_no_torch(tmp_path):
    script = "import sys, tumorseg.cli as c; sys.exit(c.main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", script, "inspect", write_files(tmp_path, *FOUR)]
    assert subprocess.run(command, capture_output=True).returncode == 0
