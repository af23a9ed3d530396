"""Edit, export and reload."""

import csv
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from findings import (
    ADDED,
    ATLAS,
    CAVITY,
    EDITED,
    FOUND,
    OBLIQUE,
    TILT,
    TUMOUR_MM,
    ball,
    made_up,
    same_regions,
    tumour,
)
from study_samples import write_dicom

from tumorseg.cli import main
from tumorseg.errors import InputError
from tumorseg.evaluation import read_regions
from tumorseg.export.folder import write_result
from tumorseg.export.segments import segments_image
from tumorseg.export.tables import write_csv
from tumorseg.exporting import revised
from tumorseg.measure.labels import to_labels
from tumorseg.measure.lesions import Candidate
from tumorseg.regions import Region
from tumorseg.result import read_result

RESULT, CONTENTS = made_up()


@pytest.fixture
def run(tmp_path):
    """A DICOM study, and its result with the `.seg.nrrd` edited."""
    for number, (name, image) in enumerate(CONTENTS.images.items(), 1):
        grid, voxels = CONTENTS.placement.grids[name], sitk.GetArrayFromImage(image).astype("i2")
        axes, origin = grid.steps_mm[::-1].T, np.array(grid.origin_mm)
        write_dicom(tmp_path / "study" / name, name, voxels, axes, origin, number)
    write_result(tmp_path / "result", RESULT, CONTENTS, formats=["nifti", "nrrd"])
    sitk.WriteImage(segments_image(EDITED), tmp_path / "result/segmentation.seg.nrrd")
    return tmp_path


def export(run, source, *options):
    line = ["export", run / source, "--study", run / "study", "-o", run / "out", *options]
    return main([str(part) for part in line])


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_edits_come_back_the_same_from_every_format(run):
    assert export(run, "result") == 0
    for name in ("segmentation.seg.nrrd", "segmentation.dcm"):
        assert same_regions(read_regions(run / "out" / name), EDITED)
    cavity = sitk.GetArrayFromImage(sitk.ReadImage(run / "out/cavity.nii.gz")) > 0
    labels = read_regions(run / "out/segmentation.nii.gz")
    assert same_regions(replace(labels, cavity=cavity), EDITED)
    result, change = read_result(run / "out"), read_result(run / "out").corrections[Region.ET]
    assert (change.added_ml, change.removed_ml) == pytest.approx(
        [OBLIQUE.volume_ml(ADDED), OBLIQUE.volume_ml(CAVITY)]
    )
    assert not result.automatic and result.models == RESULT.models
    assert [lesion.side for lesion in result.lesions] == ["left", "right"]
    rows = {(row["lesion"], row["region"]): row for row in table(run / "out/measurements.csv")}
    assert float(rows["all", "TC"]["volume_ml"]) == pytest.approx(EDITED.volumes_ml()["TC"], 1e-4)
    assert rows["2", "ET"]["side"] == "right" and ("all", "cavity") in rows
    assert "corrected by hand" in (run / "out/report.html").read_text(encoding="utf-8")


def test_an_unedited_file_stays_automatic(run):
    assert export(run, "result/segmentation.nii.gz", "--format", "csv") == 0
    assert read_result(run / "out").automatic
    assert {path.name for path in (run / "out").glob("*.*")} == {"measurements.csv", "result.json"}


def test_a_cropped_copy_saved_elsewhere_goes_to_atlas_space_and_is_scored(run):
    part = OBLIQUE.cropped((slice(4, 22), slice(10, 60), slice(3, 49)))
    sitk.WriteImage(segments_image(EDITED.on(part)), run / "mine.seg.nrrd")
    sitk.WriteImage(ATLAS.image(to_labels(tumour(ATLAS, TUMOUR_MM).masks)), run / "truth.nii")
    options = "--result", run / "result", "--reference", run / "truth.nii"
    assert export(run, "mine.seg.nrrd", *options, "--format", "nifti-atlas") == 0
    in_atlas, result = read_regions(run / "out/segmentation_atlas.nii.gz"), read_result(run / "out")
    assert in_atlas.grid == ATLAS and in_atlas.tumour[ball(ATLAS, (-25, -20, -10), 5)].all()
    assert result.reference.space == "atlas" and result.metrics[Region.WT].false_positives == 1


def test_another_patients_study_is_refused(run, capsys):
    shutil.rmtree(run / "study/flair")
    assert export(run, "result") == 2
    assert "FLAIR, which the study lacks" in capsys.readouterr().err
    write_dicom(run / "study/flair", "flair", number=2)
    assert export(run, "result") == 2
    assert "FLAIR is not the one" in capsys.readouterr().err


def test_another_image_on_the_same_grid_is_refused(run, capsys):
    sitk.WriteImage(CONTENTS.images["flair"] * 1.01, run / "other.nii")
    assert export(run, "result", "--flair", run / "other.nii") == 2
    assert "FLAIR is not the one" in capsys.readouterr().err


def test_a_cavity_in_a_label_map_is_kept(run):
    sitk.WriteImage(OBLIQUE.image(to_labels(EDITED.masks) + CAVITY * np.uint8(4)), run / "a.nii")
    assert export(run, "a.nii", "--result", run / "result", "--format", "nrrd") == 0
    assert same_regions(read_regions(run / "out"), EDITED)


def test_exporting_onto_the_edited_file_is_refused(run, capsys):
    assert export(run, "result", "-o", run / "result", "--overwrite") == 2
    assert "was edited" in capsys.readouterr().err


def test_an_exported_correction_gives_way_only_to_another(run):
    assert export(run, "result", "--format", "nrrd") == 0
    with pytest.raises(InputError, match="an automatic one never replaces"):
        write_result(run / "out", RESULT, CONTENTS, overwrite=True)
    assert export(run, "result/segmentation.nii.gz", "--overwrite") == 2
    assert same_regions(read_regions(run / "out"), EDITED)
    assert export(run, "result", "--format", "csv", "--overwrite") == 0


def test_an_edit_saved_beside_the_result_is_not_passed_over(run, capsys):
    write_result(run / "second", RESULT, CONTENTS, formats=["nifti", "nrrd"])
    sitk.WriteImage(segments_image(EDITED), run / "second/Segmentation_1.seg.nrrd")
    assert export(run, "second") == 2
    assert "holds Segmentation_1.seg.nrrd beside" in capsys.readouterr().err
    assert export(run, "second/Segmentation_1.seg.nrrd", "--format", "nrrd") == 0
    assert same_regions(read_regions(run / "out"), EDITED)


def test_a_label_map_that_lost_its_header_is_read_as_its_result_was_written(run, capsys):
    def export_bare(regions, labels, *options):
        write_result(run / regions[0], *made_up(regions), formats=["nifti"], overwrite=True)
        sitk.WriteImage(OBLIQUE.image(labels), run / "bare.nii")
        origin = "--result", run / regions[0], "--format", "csv", "--overwrite"
        return export(run, "bare.nii", *origin, *options)

    oedema, core = EDITED.tumour * np.uint8(2), EDITED.masks[Region.TC] * np.uint8(1)
    assert export_bare([Region.WT], oedema) == 0
    assert [ml is None for ml in read_result(run / "out").volumes_ml.values()] == [0, 1, 1]
    assert export_bare([Region.WT], oedema + CAVITY * np.uint8(4)) == 2
    assert "label 4 may be a cavity" in capsys.readouterr().err
    assert export_bare([Region.TC, Region.ET], core) == 2
    assert "label 1 may be the core" in capsys.readouterr().err
    assert export_bare([Region.TC, Region.ET], core, "--segmentation-labels", "brats2023") == 0
    assert [ml is None for ml in read_result(run / "out").volumes_ml.values()] == [1, 0, 0]


def test_dicom_needs_a_dicom_study_and_a_format_must_be_known(run, capsys):
    sitk.WriteImage(CONTENTS.images["t1c"], run / "t1c.nii")
    assert export(run, "result", "--t1c", run / "t1c.nii", "--format", "dicom") == 2
    assert "T1c is not DICOM" in capsys.readouterr().err and not (run / "out").exists()
    assert export(run, "result", "--format", "stl") == 2
    assert "'stl'" in capsys.readouterr().err


def test_without_a_result_the_study_is_registered(phantom_study, tmp_path):
    drawn = phantom_study / "seg.nii.gz"
    assert main(["export", str(drawn), "--study", str(phantom_study), "-o", str(tmp_path)]) == 0
    result = read_result(tmp_path)
    assert same_regions(read_regions(tmp_path), read_regions(drawn))
    assert result.lesions[0].side in ("left", "right") and result.corrections is None


def test_a_restored_candidate_is_no_longer_listed():
    places = TILT.TransformPoint((-25, -20, -10)), TILT.TransformPoint((-25, 30, 0))
    candidates = [Candidate(n, Region.WT, 0.3, 0.6, "", "right", p) for n, p in enumerate(places)]
    result = replace(RESULT, candidates=tuple(candidates))
    result, _ = revised(result, replace(CONTENTS, segmentation=EDITED), FOUND)
    assert result.candidates == (candidates[1],)


@pytest.mark.parametrize("regions", [["WT"], ["TC", "ET"]])
def test_what_was_not_assessed_is_so_in_every_format(tmp_path, regions):
    result, contents = made_up([Region(name) for name in regions])
    write_result(tmp_path, result, contents, formats=["nifti", "nrrd", "csv"])
    for name in ("segmentation.nii.gz", "segmentation.seg.nrrd"):
        assert same_regions(read_regions(tmp_path / name), contents.segmentation)
    for row in table(tmp_path / "measurements.csv"):
        missing = row["region"] not in regions
        assert (row["volume_ml"] == "", row["note"] == "not assessed") == (missing, missing)


def test_nibabel_finds_an_oblique_result_where_it_is(tmp_path):
    write_result(tmp_path, RESULT, CONTENTS, formats=["nifti"])
    image = nib.load(tmp_path / "segmentation.nii.gz")
    centre_ijk = np.argwhere(np.asarray(image.dataobj) == 3).mean(axis=0)
    for affine, code in (image.get_sform(coded=True), image.get_qform(coded=True)):
        centre_lps = nib.affines.apply_affine(affine, centre_ijk) * (-1, -1, 1)
        assert code and centre_lps == pytest.approx(TILT.TransformPoint(TUMOUR_MM), abs=0.5)


def test_text_in_a_table_stays_text(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "+x", "-x", 'Zoë, "q"\n<script>']
    write_csv(tmp_path / "t.csv", ["text", "number", "none"], [(t, -1.5, None) for t in texts])
    rows = table(tmp_path / "t.csv")
    assert [row["text"] for row in rows] == [*(f"'{text}" for text in texts[:4]), texts[4]]
    assert {(row["number"], row["none"]) for row in rows} == {("-1.5", "")}
