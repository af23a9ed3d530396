"""Label conventions, named segments, and regions moving between grids."""

import numpy as np
import pytest
import SimpleITK as sitk
from findings import ATLAS, OBLIQUE, same_regions, tumour
from hypothesis import given
from hypothesis import strategies as st

from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import choose_convention, nest, to_labels, to_masks
from tumorseg.measure.named_segments import Segment, from_segments
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region

angles = st.floats(-3, 3)


def members(masks):
    return {str(name): np.flatnonzero(mask).tolist() for name, mask in masks.items()}


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("brats2021", [0, 1, 2, 0, 4], {"WT": [1, 2, 4], "TC": [1, 4], "ET": [4]}),
        ("brats2023", [0, 1, 2, 3], {"WT": [1, 2, 3], "TC": [1, 3], "ET": [3]}),
        ("brats2024", [0, 1, 2, 3, 4], {"WT": [1, 2, 3], "TC": [1, 3], "ET": [3]}),
        ("paediatric", [0, 1, 2, 3, 4], {"WT": [1, 2, 3, 4], "TC": [1, 2, 3], "ET": [1]}),
        ("decathlon", [0, 1, 2, 3], {"WT": [1, 2, 3], "TC": [2, 3], "ET": [3]}),
        ("binary", [0, 1], {"WT": [1]}),
    ],
)
def test_conventions(name, values, expected):
    assert members(to_masks(np.array([[values]], float), name)) == expected


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ({1, 2, 3}, "brats2023"),
        (set(), "brats2023"),
        ({2}, "brats2023"),
        ({2, 4}, "brats2021"),
        ({2, 3, 4}, "brats2024"),
        ({1}, "binary"),
        ({255}, "binary"),
    ],
)
def test_the_usual_reading(values, name):
    assert choose_convention(values).name == name


@pytest.mark.parametrize(
    ("values", "name", "cause"),
    [
        ([1, 2, 4], "brats2023", "do not fit brats2023"),
        ([1, 7], None, r"values \(1, 7\)"),
        ([1, 255], None, r"values \(1, 255\)"),
        ([0.5, 1], None, "probabilities"),
        ([np.nan, 1], None, "not labels"),
        ([1], "brats", "must be one of"),
    ],
)
def test_values_that_fit_no_reading_are_refused(values, name, cause):
    with pytest.raises(InputError, match=cause):
        to_masks(np.array([[values]]), name)


@given(st.integers(0, 1000))
def test_any_three_masks_nest_and_survive_as_labels(seed):
    drawn = dict(zip(Region, np.random.default_rng(seed).random((3, 4, 5, 6)) < 0.3, strict=True))
    nested = nest(drawn)
    assert not (nested["ET"] & ~nested["TC"]).any() and not (nested["TC"] & ~nested["WT"]).any()
    assert all(nested[region][mask].all() for region, mask in drawn.items())
    assert members(to_masks(to_labels(nested), "brats2023")) == members(nested)


def named(*names):
    masks = np.eye(len(names), dtype=bool).reshape(-1, 1, 1, len(names))
    segments = [Segment((name, "Segment_1"), mask) for name, mask in zip(names, masks, strict=True)]
    return from_segments(segments, Grid((len(names), 1, 1)))


@pytest.mark.parametrize(
    "names",
    [
        ("WT", "TC", "ET"),
        ("Whole tumor", "Tumour core (TC)", "Enhancing tumour"),
        ("Peritumoral oedema", "Necrosis", "Enhancing Lesion"),
        ("ED", "NCR/NET", "enhancing_core"),
        ("Non-enhancing FLAIR hyperintensity", "Non-enhancing tumor core", "Enhancing tissue"),
    ],
)
def test_segments_are_found_by_their_names(names):
    assert members(named(*names).masks) == {"WT": [0, 1, 2], "TC": [1, 2], "ET": [2]}


def test_other_segments_are_ignored_and_a_cavity_is_kept_apart():
    found = named("Glioma", "Ventricles", "Resection cavity")
    assert members(found.segments) == {"WT": [0], "Cavity": [2]}
    assert "1 ignored" in found.reading


def test_nameless_segments_are_not_guessed():
    assert members(named("Segment_1").masks) == {"WT": [0]}
    with pytest.raises(InputError, match="'Segment_1', 'Segment_2'"):
        named("Segment_1", "Segment_2")


@given(angles, angles, angles, st.floats(-70, 70))
def test_resampling_the_tumours_box_equals_resampling_everything(a, b, c, shift_mm):
    moved = tumour(OBLIQUE, (45, 0, 30)).moved(
        sitk.Euler3DTransform((0, 0, 0), a, b, c, (shift_mm, 0.123, 0.234))
    )
    expected = ATLAS.sample(moved.grid.image(to_labels(moved.masks)))
    assert np.array_equal(to_labels(moved.on(ATLAS).masks), expected)


@pytest.mark.parametrize("orientation", ["RAS", "PIL", "SLA"])
def test_another_axis_order_is_the_same_voxels(orientation):
    original = tumour(OBLIQUE, (20, 0, 0))
    image = sitk.DICOMOrient(OBLIQUE.image(to_labels(original.masks)), orientation)
    assert OBLIQUE.shares_voxels(Grid.of(image)) and not ATLAS.shares_voxels(Grid.of(image))
    turned = Segmentation(to_masks(sitk.GetArrayFromImage(image)), Grid.of(image))
    assert same_regions(turned, original)
