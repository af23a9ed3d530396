"""Names held against what the images look like."""

import itertools
import shutil
import tarfile
from contextlib import suppress

import numpy as np
import pytest
import SimpleITK as sitk

import tumorseg
from tumorseg.errors import InputError
from tumorseg.preprocess.contrast import (
    NO_CONTRAST,
    judge,
    looker,
    needs_proof,
    opinion,
    require_enhancement,
)
from tumorseg.preprocess.scout import scout
from tumorseg.sequences import Sequence
from tumorseg.study.cohort import find_studies
from tumorseg.study.loading import load_study

T1, T1C, T2, FLAIR = Sequence


def looks(*probabilities):
    return dict(zip(Sequence, probabilities, strict=True))


def refused(opinions):
    try:
        judge(opinions)
    except InputError:
        return True
    return False


def test_a_name_stands_unless_it_is_surely_wrong():
    assert judge({T2: looks(0.1, 0.1, 0.2, 0.6)}) == ()
    wrong = {T2: looks(0.01, 0.01, 0.03, 0.95)}
    with pytest.raises(InputError, match=r"given as T2 looks like a FLAIR.*--trust-names"):
        judge(wrong)
    assert judge(wrong, trust_names=True) == ("the image given as T2 looks like a FLAIR",)


def test_two_doubts_make_a_swap():
    plain, enhanced = looks(0.85, 0.13, 0.01, 0.01), looks(0.13, 0.85, 0.01, 0.01)
    with pytest.raises(InputError, match=r"T1 looks like a T1c, and .* T1c looks like a T1;"):
        judge({T1: enhanced, T1C: plain})
    assert judge({T1: plain, T1C: enhanced}) == judge({T1: plain, T1C: plain}) == ()


def test_a_faint_t1c_beside_a_t1_draws_a_warning_and_a_plain_one_stops():
    plain = looks(0.98, 0.01, 0.005, 0.005)
    assert judge({T1: plain, T1C: looks(0.92, 0.06, 0.01, 0.01)}) == (NO_CONTRAST,)
    assert refused({T1: plain, T1C: plain})


@pytest.mark.parametrize("plain", [0.6, 0.82, 0.96])
def test_a_doubtful_lone_t1c_stands_only_if_a_tumour_enhances(plain):
    warnings = judge({T1C: looks(plain, 0.98 - plain, 0.01, 0.01)})
    assert warnings == (NO_CONTRAST,)
    assert needs_proof([T1C], warnings, trust_names=False)
    voxels = np.full((9, 9, 9), 100.0)
    voxels[0], voxels[1] = 105, 140
    t1c = sitk.GetImageFromArray(voxels)
    require_enhancement(t1c, t1c > 0, voxels == 140)
    for marked in (voxels == 105, voxels == 0):
        with pytest.raises(InputError, match="looks like a T1, and nothing enhances"):
            require_enhancement(t1c, t1c > 0, marked)
    assert refused({T1C: looks(0.98, 0.01, 0.005, 0.005)})


@pytest.fixture(scope="module")
def studies(shared, unpack, tmp_path_factory):
    """The classifier's opinions of each `val` study, and of each raw one."""
    remind = tmp_path_factory.mktemp("remind")
    with tarfile.open(shared / "data/raw/ReMIND-022.tar.xz") as archive:
        archive.extractall(remind, filter="data")

    def opinions(study):
        images = load_study(study).images
        return {name: opinion(scout(image).brain_only()) for name, image in images.items()}

    val = {study.name: opinions(study) for study in find_studies(unpack("val"))}
    raw = {folder.name: opinions(folder) for folder in (*shared.glob("data/raw/TCGA-*"), remind)}
    return val, raw


@pytest.mark.slow
def test_no_rightly_named_study_is_refused(studies):
    val, raw = studies
    assert (len(val), len(raw)) == (16, 3)
    assert [name for name, opinions in (val | raw).items() if refused(opinions)] == []


@pytest.mark.slow
def test_swaps_are_caught(studies):
    caught = [
        refused(opinions | {one: opinions[other], other: opinions[one]})
        for opinions in studies[0].values()
        for one, other in itertools.combinations(Sequence, 2)
    ]
    print(f"{sum(caught)} of {len(caught)} swaps caught")
    assert sum(caught) >= 0.95 * len(caught)


@pytest.mark.slow
def test_a_lone_t1_never_passes_for_a_t1c_unremarked(studies):
    lone = {name: {T1C: opinions[T1]} for name, opinions in studies[0].items()}
    assert [name for name, one in lone.items() if not (refused(one) or judge(one))] == []


@pytest.mark.slow
def test_a_lone_t1_given_as_t1c_never_ends_in_no_enhancing_tumour(unpack, tmp_path):
    enhancing_ml = {}
    for flair in unpack("val").rglob("*-t2f.nii.gz"):
        t1, case = next(flair.parent.glob("*-t1n.nii.gz")), flair.parent.name
        with suppress(InputError):
            result = tumorseg.segment(t1c=t1, flair=flair, output=tmp_path / case, quality="fast")
            assert NO_CONTRAST in result.warnings
            enhancing_ml[case] = result.volumes_ml["ET"]
    print(f"Not stopped: {enhancing_ml}")
    assert len(enhancing_ml) <= 4
    assert all(enhancing_ml.values())


@pytest.mark.slow
def test_images_without_names_are_named(val_case, tmp_path):
    for letter, name in zip("abcd", ("t2f", "t1c", "t2w", "t1n"), strict=True):
        shutil.copy(next(val_case.glob(f"*-{name}.nii.gz")), tmp_path / f"image_{letter}.nii.gz")
    titles = load_study(tmp_path, look=looker()).titles
    assert list(titles.values()) == [f"image_{letter}.nii.gz" for letter in "dbca"]
