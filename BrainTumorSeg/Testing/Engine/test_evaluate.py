"""`tumorseg evaluate`, and the spaces that references are drawn in."""

import json
import subprocess
import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from findings import ATLAS, OBLIQUE, TILT, TUMOUR_MM, ball, made_up, tumour

import tumorseg
from tumorseg.boxes import bounding_box
from tumorseg.cli import main
from tumorseg.errors import InputError
from tumorseg.export.contents import Contents
from tumorseg.export.folder import write_result
from tumorseg.export.segments import segments_image
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import to_labels
from tumorseg.measure.metrics import score_regions
from tumorseg.measure.reference import place_reference
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region
from tumorseg.sequences import Sequence

RESULT, CONTENTS = made_up()
PLACEMENT, FOUND = CONTENTS.placement, CONTENTS.segmentation
ON_FLAIR = tumour(PLACEMENT.grids["flair"], np.add(TUMOUR_MM, (0, 12, 0)))


def saved(path, segmentation, values=(0, 1, 2, 3)):
    labels = np.array(values, np.float32)[to_labels(segmentation.masks)]
    sitk.WriteImage(segmentation.grid.image(labels), path)
    return str(path)


def dices(scores):
    return [score and score["dice"] for score in scores.values()]


def test_the_command_prints_json_and_imports_no_torch(tmp_path):
    files = saved(tmp_path / "a.nii.gz", FOUND), saved(tmp_path / "b.mha", FOUND, (0, 1, 2, 4))
    line = [sys.executable, "-X", "importtime", "-m", "tumorseg", "evaluate", *files, "--json"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    scores = json.loads(done.stdout)
    assert list(scores) == ["WT", "TC", "ET"] and scores == tumorseg.evaluate(*files)
    assert [scores["ET"][n] for n in ("dice", "hd95", "lesion_dice", "lesion_hd95")] == [1, 0, 1, 0]
    assert "Reference: labels read as brats2021" in done.stderr and " torch" not in done.stderr


def test_the_reading_is_stated_and_can_be_changed(tmp_path, capsys):
    files = saved(tmp_path / "a.nii", FOUND), saved(tmp_path / "b.nrrd", FOUND, (0, 2, 1, 3))
    assert main(["evaluate", *files]) == 0
    assert "Reference: labels read as brats2023 (1 non-enhancing core" in capsys.readouterr().out
    assert dices(tumorseg.evaluate(*files))[1] < 0.5
    assert dices(tumorseg.evaluate(*files, labels="decathlon")) == [1, 1, 1]
    assert dices(tumorseg.evaluate(*files[::-1], prediction_labels="decathlon")) == [1, 1, 1]


def test_absent_and_unassessed_regions_are_told_apart(tmp_path, capsys):
    write_result(tmp_path / "flair", *made_up([Region.WT]), formats=["nifti"])
    oedema = saved(tmp_path / "oedema.nii", FOUND, (0, 2, 2, 2))
    reference = saved(tmp_path / "reference.nii", FOUND)
    main(["evaluate", oedema, reference])
    assert capsys.readouterr().out.count("absent in the result, present in the reference") == 2
    main(["evaluate", str(tmp_path / "flair/segmentation.nii.gz"), reference])
    assert capsys.readouterr().out.count("not assessed") == 2


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_bytes(b"NRRD0004\n"), "damaged"),
        (lambda path: sitk.WriteImage(CONTENTS.images["t1c"], path), "intensities"),
        (lambda path: saved(path, FOUND, (0, 1, 2, 9)), "values (1, 2, 9)"),
        (
            lambda path: saved(path, FOUND.moved(sitk.TranslationTransform(3, (0, 400, 0)))),
            "outside",
        ),
    ],
)
def test_a_bad_reference_is_named(tmp_path, capsys, make, cause):
    make(tmp_path / "b.nrrd")
    assert main(["evaluate", saved(tmp_path / "a.nii", FOUND), str(tmp_path / "b.nrrd")]) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert cause in message and "reference" in message


def test_a_false_lesion_beyond_a_cropped_reference_still_counts(tmp_path):
    cropped = FOUND.on(OBLIQUE.cropped(bounding_box(FOUND.tumour)))
    sitk.WriteImage(segments_image(cropped), tmp_path / "b.seg.nrrd")
    more = FOUND.masks | {Region.WT: FOUND.tumour | ball(OBLIQUE, (-30, -30, -20), 9)}
    prediction = saved(tmp_path / "a.nii", Segmentation(more, OBLIQUE))
    scores = tumorseg.evaluate(prediction, tmp_path / "b.seg.nrrd")
    assert scores["WT"]["false_positives"] == 1
    whole = tumorseg.evaluate(prediction, saved(tmp_path / "b.nii", FOUND))
    assert scores["WT"] == pytest.approx(whole["WT"])


def test_a_result_is_scored_through_its_transforms(tmp_path):
    write_result(tmp_path / "out", RESULT, CONTENTS, formats=["nifti", "nifti-atlas"])
    reference = saved(tmp_path / "on-flair.nii", ON_FLAIR)
    for name in ("", "segmentation.nii.gz", "segmentation_atlas.nii.gz"):
        assert dices(tumorseg.evaluate(tmp_path / "out" / name, reference))[0] > 0.88
    assert dices(tumorseg.evaluate(tmp_path / "out", reference, reference_space="t1c"))[0] < 0.8
    with pytest.raises(InputError, match="result's folder"):
        tumorseg.evaluate(reference, reference, reference_space="flair")


@pytest.mark.parametrize(
    ("drawn", "space"), [(ON_FLAIR, "flair"), (FOUND, "t1c"), (tumour(ATLAS, TUMOUR_MM), "atlas")]
)
def test_the_grid_tells_the_space(drawn, space):
    for reference in (drawn, drawn.on(drawn.grid.cropped(bounding_box(drawn.tumour)))):
        placed, assumed = place_reference(reference, PLACEMENT)
        assert assumed == space and score_regions(FOUND, placed)[Region.WT].dice > 0.88


def test_a_whole_grid_goes_before_one_that_merely_holds_it():
    narrower = OBLIQUE.cropped((slice(0, 24), slice(0, 64), slice(2, 48)))
    placement = replace(PLACEMENT, grids={**PLACEMENT.grids, "flair": narrower})
    assert place_reference(FOUND.on(narrower), placement)[1] == "flair"


def test_a_doubt_that_matters_must_be_settled_and_one_that_does_not_need_not():
    shared_grid = replace(PLACEMENT, grids={**PLACEMENT.grids, "flair": OBLIQUE})
    unknown_grid = tumour(Grid((40, 40, 40), (2, 2, 2), (-20, -30, -40)), TUMOUR_MM)
    for reference in (FOUND, unknown_grid):
        with pytest.raises(InputError, match=r"t1c or flair.*--reference-space"):
            place_reference(reference, shared_grid)
        assert place_reference(reference, shared_grid, "flair")[1] == "flair"
        still = replace(shared_grid, transforms=dict.fromkeys(PLACEMENT.transforms, TILT))
        assert place_reference(reference, still)[1] == "t1c"
    with pytest.raises(InputError, match="t2, which the study lacks"):
        place_reference(FOUND, PLACEMENT, "t2")


def test_labels_on_the_atlas_grid_may_overlay_a_study_that_came_in_atlas_space():
    nudge = sitk.Euler3DTransform((0, 0, 0), 0, 0, 0, (0, 6, 0))
    resampled = replace(PLACEMENT, transforms={Sequence.FLAIR: nudge})
    with pytest.raises(InputError, match=r"flair or atlas.*6 mm apart"):
        place_reference(tumour(ATLAS, TUMOUR_MM), resampled)


def test_results_of_different_sequences_are_compared_through_the_one_that_has_both(tmp_path):
    flair = Sequence.FLAIR
    grids = {space: PLACEMENT.grids[space] for space in ("flair", "atlas")}
    placement = replace(PLACEMENT, grids=grids, transforms={flair: PLACEMENT.transforms[flair]})
    alone = replace(RESULT, sequences={flair: "flair.nii"}).measuring(ON_FLAIR, placement)
    contents = Contents(ON_FLAIR, placement, {flair: CONTENTS.images[flair]})
    write_result(tmp_path / "flair", alone, contents, formats=["nifti"])
    write_result(tmp_path / "both", RESULT, CONTENTS, formats=["nifti", "nifti-atlas"])
    for both in ("both", "both/segmentation_atlas.nii.gz"):
        for pair in permutations((tmp_path / "flair", tmp_path / both)):
            assert dices(tumorseg.evaluate(*pair))[0] > 0.88
