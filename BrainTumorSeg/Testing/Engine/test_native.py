"""Probabilities on their way back to the patient's grid."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from tumorseg.inference.ensemble import Prediction
from tumorseg.inference.native import on_patient_grid
from tumorseg.measure.grid import Grid
from tumorseg.measure.placement import Placement
from tumorseg.preprocess.rigid import Rigid
from tumorseg.regions import Region
from tumorseg.sequences import Sequence

ATLAS = Grid((60, 60, 60), origin_mm=(-29.5,) * 3)
PATIENT = Grid((110, 110, 44), (0.8, 0.8, 2.0), (-44.0, -44.0, -44.0))


def ball(centre_mm, radius_mm):
    points = ATLAS.points(np.indices(ATLAS.shape).transpose(1, 2, 3, 0))
    return np.clip(0.5 + (radius_mm - np.linalg.norm(points - centre_mm, axis=-1)) / 4, 0, 1)


def returned(probability, transform=None, grid=PATIENT, filtered=True):
    image = ATLAS.image(probability.astype("f4"))
    placement = Placement({"atlas": ATLAS, "t2": grid}, {Sequence.T2: transform or Rigid()})
    return on_patient_grid(Prediction({Region.WT: image}, image, (), ()), placement, filtered)


@given(st.tuples(*[st.floats(-1, 1)] * 6))
def test_a_lesion_keeps_its_volume_and_lands_where_the_transform_says(pose):
    transform = Rigid((0, 0, 0), *pose[:3], 10 * np.array(pose[3:]))
    found = returned(ball((10, -5, 3), 12), transform)
    centre_mm = PATIENT.points(np.argwhere(found.segmentation.tumour)).mean(axis=0)
    assert centre_mm == pytest.approx(transform.TransformPoint((10, -5, 3)), abs=0.2)
    assert found.segmentation.volumes_ml()[Region.WT] == pytest.approx(7.24, rel=0.02)
    assert found.warnings == ()


def test_a_removed_component_is_a_candidate_in_its_place():
    probability = ball((10, 0, 0), 12) + ball((-18, 5, 9), 3)
    found = returned(probability)
    (candidate,) = found.candidates
    assert candidate.side == "right"
    assert candidate.centre_mm == pytest.approx((-18, 5, 9), abs=1.1)
    labels = sitk.GetArrayViewFromImage(found.candidate_labels)
    unfiltered = returned(probability, filtered=False).segmentation.tumour
    assert np.array_equal(found.segmentation.tumour | (labels == candidate.label), unfiltered)


def test_nothing_found_gives_empty_images_on_the_patients_grid():
    found = returned(np.zeros(ATLAS.shape))
    assert found.segmentation.volumes_ml() == {Region.WT: 0, Region.TC: None, Region.ET: None}
    assert Grid.of(found.uncertainty) == Grid.of(found.candidate_labels) == PATIENT


def test_tumour_beyond_the_patients_grid_is_not_dropped_unseen():
    lower_half = PATIENT.cropped(np.s_[0:22, 0:110, 0:110])
    found = returned(ball((0, 0, 16), 10), grid=lower_half)
    assert not found.segmentation.tumour.any()
    assert found.warnings[0].startswith("About 4.2 ml of likely tumour lies outside")
