"""Registration and brain extraction of a whole study: what `auto` does, and what stops a run."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from tumorseg.demo.anatomy import make_head
from tumorseg.demo.head import PROTOCOL, head_pose
from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.options import Options
from tumorseg.pipeline import Prepared, prepare
from tumorseg.preprocess import brain, extraction, grids, rigid
from tumorseg.preprocess.atlas import atlas_grid, template, template_brain
from tumorseg.preprocess.checks import TURNED_ROUND
from tumorseg.preprocess.rigid import Rigid
from tumorseg.preprocess.scout import scout
from tumorseg.sequences import Sequence
from tumorseg.study.loading import Study, load_study

T1, T1C, T2, FLAIR = Sequence


@pytest.fixture(scope="module")
def head():
    return make_head()


@pytest.fixture(scope="module")
def poses(head):
    return {s: head_pose(head.brain, *protocol[1:]) for s, protocol in PROTOCOL.items()}


@pytest.fixture(scope="module")
def study(phantom_study):
    return load_study(phantom_study)


@pytest.fixture(scope="module")
def prepared(study):
    return prepare(study, Options())


@pytest.fixture(scope="module")
def true_brains(head, study, poses):
    return {s: grids.resample_mask(head.brain, study.images[s], poses[s]) for s in Sequence}


def prepared_from(options=None, **images):
    study = Study({Sequence(name): image for name, image in images.items()}, sources={})
    return prepare(study, Options.of(trust_names=True, **options or {}))


def saved(image, folder):
    sitk.WriteImage(image, folder / "image.nrrd")
    return folder / "image.nrrd"


def same_voxels(first, second):
    return np.array_equal(sitk.GetArrayViewFromImage(first), sitk.GetArrayViewFromImage(second))


def test_a_raw_head_is_registered_and_stripped(prepared, poses, true_brains):
    points = grids.points_mm(template_brain())
    in_head = {s: rigid.compose(t, poses[s]) for s, t in prepared.placement.transforms.items()}
    assert max(rigid.distance_mm(t, in_head[T1C], points) for t in in_head.values()) < 0.5
    assert rigid.distance_mm(in_head[T1C], Rigid(), points) < 3
    assert grids.overlap(prepared.patient_brain(), true_brains[T1C]) > 0.93
    assert prepared.warnings == ()


def test_a_preprocessed_study_is_left_alone_wherever_its_origin_lies(head):
    grid = atlas_grid()
    images = {s: grids.resample(sitk.Mask(head.images[s], head.brain), grid) for s in (T1, FLAIR)}
    far = rigid.shift(np.array([-120.25, 131.5, -70]))
    found = prepared_from(**{s: grids.carried(image, far) for s, image in images.items()})
    assert found.registration == "T1 already upright at 1 mm; FLAIR already aligned with T1"
    assert found.brain.words == "already stripped"
    for sequence, image in found.in_atlas_space()[0].items():
        values = [
            np.sort(sitk.GetArrayFromImage(i), None)[-(10**6) :] for i in (image, images[sequence])
        ]
        assert np.allclose(*values, rtol=1e-5)


def test_one_grid_proves_no_alignment_and_a_black_background_no_stripping(head):
    turn = Rigid(grids.centre_of_mass_mm(head.brain), np.radians(9), 0, 0)
    flair = grids.resample(head.images[FLAIR], head.images[T1], turn)
    found = prepared_from(t1=head.images[T1], flair=flair)
    assert "FLAIR registered to T1" in found.registration
    assert found.brain.words.startswith("builtin")


def test_a_stripped_sequence_is_registered_to_one_with_its_skull(study, poses, true_brains):
    found = prepared_from(t1c=study.images[T1C], t2=sitk.Mask(study.images[T2], true_brains[T2]))
    in_head = [rigid.compose(t, poses[s]) for s, t in found.placement.transforms.items()]
    assert rigid.distance_mm(*in_head, grids.points_mm(template_brain())) < 1.5
    assert found.brain.words.startswith("builtin")


def test_without_extraction_the_models_get_nothing_of_the_patients_mask(study):
    found = prepared_from({"brain_extraction": "none"}, flair=study.images[FLAIR])
    assert not found.brain.stripped
    assert found.patient_brain() is None
    assert same_voxels(found.brain.mask, template_brain())


def test_a_given_mask_goes_with_the_sequence_that_it_fits(head, tmp_path):
    turn = Rigid(grids.centre_of_mass_mm(head.brain), np.radians(9), 0, 0)
    t1c, mask = grids.resample(head.images[T1C], head.brain, turn), head.brain
    mask = grids.resample_mask(mask, mask, turn)
    found = prepared_from({"brain_mask": saved(mask * 255, tmp_path)}, t1=head.images[T1], t1c=t1c)
    assert found.brain.words == "the given mask, on T1c"
    assert same_voxels(found.patient_brain(), mask)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda mask: mask * 0, "has 0 ml"),
        (lambda mask: mask >= 0, "ml are plausible"),
        (lambda mask: grids.carried(mask, rigid.shift(np.full(3, 90.0))), "does not lie on"),
    ],
)
def test_a_wrong_mask_is_refused(study, true_brains, tmp_path, spoil, message):
    with pytest.raises(InputError, match=message):
        prepared_from({"brain_mask": saved(spoil(true_brains[T2]), tmp_path)}, t2=study.images[T2])


def test_an_almost_empty_mask_stops_the_run_until_the_user_gives_one(
    study, true_brains, tmp_path, monkeypatch
):
    monkeypatch.setattr("tumorseg.preprocess.scout.brain_probability", lambda image, *_: image * 0)
    images = {"t1c": study.images[T1C], "t2": study.images[T2]}
    with pytest.raises(InputError, match=r"brain found in T1c has 0 ml.*--brain-mask"):
        prepared_from(**images)
    found = prepared_from({"brain_mask": saved(true_brains[T1C], tmp_path)}, **images)
    assert same_voxels(found.patient_brain(), true_brains[T1C])


@pytest.mark.parametrize("method", ["hd-bet", "synthstrip", "bet"])
def test_every_method_meets_the_same_check(study, true_brains, monkeypatch, method):
    answers = {method: sitk.Cast(true_brains[FLAIR], sitk.sitkFloat32)}
    monkeypatch.setattr(brain, "brain_probability", lambda image, name, device: answers[name])
    found = prepared_from({"brain_extraction": method}, flair=study.images[FLAIR])
    assert same_voxels(found.patient_brain(), extraction.solid(true_brains[FLAIR]))
    answers[method] = answers[method][:, :, :8]
    with pytest.raises(InputError, match=f"the brain that {method} found in FLAIR has"):
        prepared_from({"brain_extraction": method}, flair=study.images[FLAIR])


def test_a_mask_is_one_piece_without_holes():
    voxels = np.zeros((12, 12, 12), bool)
    voxels[1:8, 1:8, 0:7] = True
    expected = voxels.copy()
    voxels[3:5, 3:5, 3:5], voxels[10, 10, 10] = False, True
    found = extraction.solid(Grid((12, 12, 12)).image(voxels))
    assert np.array_equal(sitk.GetArrayViewFromImage(found), expected)


def test_without_registration_the_sequence_that_differs_is_named(head, study):
    images = {"t1": head.images[T1], "t2": study.images[T2], "flair": head.images[FLAIR]}
    with pytest.raises(InputError, match=r"^T2 differs from"):
        prepared_from({"registration": "none"}, **images)
    del images["t2"]
    transforms = prepared_from({"registration": "none"}, **images).placement.transforms
    assert {transform.GetParameters() for transform in transforms.values()} == {(0,) * 6}


def test_another_head_fails_registration_by_name(study):
    flair = study.images[FLAIR]
    other = grids.like(sitk.GetArrayFromImage(flair)[::-1].copy(), flair)
    with pytest.raises(InputError, match="registration of FLAIR to T1c failed"):
        prepared_from(t1c=study.images[T1C], flair=other)


@pytest.mark.parametrize("padded", [False, True])
def test_a_field_of_view_that_misses_most_of_the_brain_is_refused(study, padded):
    slab = study.images[FLAIR][:, :, 29:]
    slab = grids.resample(slab, study.images[FLAIR]) if padded else slab
    with pytest.raises(InputError, match=r"FLAIR has a field of view that covers about [23]\d%"):
        prepared_from(t1c=study.images[T1C], flair=slab)


def test_a_shorter_field_of_view_is_registered_with_a_warning(study, poses, true_brains):
    found = prepared_from(t1c=study.images[T1C], flair=study.images[FLAIR][:, :, :29])
    in_head = [rigid.compose(t, poses[s]) for s, t in found.placement.transforms.items()]
    assert rigid.distance_mm(*in_head, grids.points_mm(template_brain())) < 0.8
    assert grids.overlap(found.patient_brain(), true_brains[T1C]) > 0.93
    assert [warning[:25] for warning in found.warnings] == ["FLAIR has a field of view"]


@pytest.mark.parametrize("angles", np.pi * np.eye(3))
def test_a_head_that_its_header_turns_round_is_set_upright_and_has_no_sides(
    study, prepared, angles
):
    turn = Rigid((0, 0, 0), *angles)
    found = prepared_from(t1c=grids.carried(study.images[T1C], turn))
    expected = rigid.compose(prepared.placement.transforms[T1C], turn)
    points = grids.points_mm(template_brain())
    assert rigid.distance_mm(found.placement.transforms[T1C], expected, points) < 3
    assert found.warnings == (TURNED_ROUND,)
    assert prepared.placement.has_sides and not found.placement.has_sides


def test_another_atlas_gives_its_own_space(study, prepared, tmp_path):
    move = Rigid((0, 0, 0), 0.1, 0, 0, (-120, 110, -60))
    atlas = saved(grids.carried(template(T1), move), tmp_path)
    found = prepared_from({"atlas": atlas}, t1c=study.images[T1C]).placement.transforms[T1C]
    expected, points = prepared.placement.transforms[T1C], grids.points_mm(template_brain())
    assert rigid.distance_mm(rigid.compose(move, found), expected, points) < 3


def test_a_saved_study_comes_back_and_takes_a_corrected_mask(prepared, true_brains, tmp_path):
    prepared.save(tmp_path / "work")
    loaded = Prepared.load(tmp_path / "work")
    assert replace(loaded.study, images={}) == replace(prepared.study, images={})
    for before, after in zip(
        *(p.in_atlas_space()[0].values() for p in (prepared, loaded)), strict=True
    ):
        assert np.allclose(*map(sitk.GetArrayViewFromImage, (before, after)), atol=0.01)
    corrected = loaded.with_brain_mask(saved(true_brains[T1C], tmp_path))
    assert same_voxels(corrected.patient_brain(), true_brains[T1C])
    assert corrected.placement is loaded.placement
    with pytest.raises(InputError, match="no prepared study"):
        Prepared.load(tmp_path)


def test_real_images_are_told_to_be_stripped_or_not(shared):
    raw = shared / "data/raw"
    for name, expected in (("TCGA-FG-6692", False), ("TCGA-DU-7294", True)):
        assert {scout(i).stripped for i in load_study(raw / name).images.values()} == {expected}
