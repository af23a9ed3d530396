"""Sides, volumes, diameters, and "at least"."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from findings import OBLIQUE, TILT, ball, made_up, tumour
from hypothesis import given
from hypothesis import strategies as st

from tumorseg.measure.diameters import axial_diameters_mm
from tumorseg.measure.grid import Grid
from tumorseg.measure.lesions import find_lesions, lesion_at
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region
from tumorseg.result import NOTHING_FOUND

RESULT, CONTENTS = made_up()


def at(*atlas_point_mm):
    return tumour(OBLIQUE, TILT.TransformPoint(atlas_point_mm))


@pytest.mark.parametrize(("x_mm", "side"), [(25, "left"), (-25, "right"), (3, "bilateral")])
def test_the_side_comes_from_the_atlas_midline(x_mm, side):
    (lesion,) = find_lesions(at(x_mm, -30, 0), CONTENTS.placement)
    assert lesion.side == side


@pytest.mark.parametrize(("degrees", "side"), [(115, "right"), (-115, "right"), (180, None)])
def test_a_turned_head_keeps_its_sides_unless_its_header_may_mirror_it(degrees, side):
    turn = sitk.Euler3DTransform((0, 0, 0), 0, 0, np.radians(degrees))
    turned = replace(CONTENTS.placement, transforms={"t1c": turn})
    (lesion,) = find_lesions(tumour(OBLIQUE, turn.TransformPoint((-25, 0, 0))), turned)
    assert lesion.centre_mm[0] > 0 and lesion.side == side


def test_volumes_are_those_of_the_balls():
    (lesion,) = RESULT.lesions
    expected = [4 / 3 * np.pi * radius_cm**3 for radius_cm in (2, 1.3, 0.8)]
    assert list(lesion.volumes_ml.values()) == pytest.approx(expected, rel=0.05)
    assert lesion.volumes_ml == RESULT.volumes_ml


def test_a_region_not_assessed_is_none_and_an_empty_one_is_zero():
    masks = {Region.TC: at(0, 0, 0).masks[Region.TC], Region.ET: np.zeros(OBLIQUE.shape, bool)}
    (lesion,) = find_lesions(Segmentation(masks, OBLIQUE), None)
    assert (lesion.volumes_ml[Region.WT], lesion.volumes_ml[Region.ET]) == (None, 0)
    assert list(lesion.diameters_mm) == [Region.TC] and lesion.side is None


def test_lesions_come_largest_first_and_are_found_again_by_their_centres():
    small = ball(OBLIQUE, (-25, -25, -15), 7)
    shell = ball(OBLIQUE, (20, 20, 10), 22) & ~ball(OBLIQUE, (20, 20, 10), 14)
    segmentation = Segmentation({Region.WT: small | shell}, OBLIQUE)
    found = [lesion_at(segmentation, one.centre_mm) for one in find_lesions(segmentation, None)]
    assert np.array_equal(found, [shell, small])
    assert not lesion_at(segmentation, (20, 20, 10)).any()
    assert not lesion_at(segmentation, (-900, 0, 0)).any()


@given(st.floats(0, np.pi), st.sampled_from(["LPS", "PIL", "RSA"]))
def test_diameters_of_an_ellipsoid_are_its_axial_axes(angle, orientation):
    grid = Grid((100, 80, 21), (0.5, 0.7, 4.0), (-24.8, -27.6, -40.0))
    x, y, z = np.moveaxis(grid.points(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    turned = (x + 1j * y) * np.exp(1j * angle)
    inside = (turned.real / 20) ** 2 + (turned.imag / 9) ** 2 + (z / 35) ** 2 <= 1
    image = sitk.DICOMOrient(grid.image(inside), orientation)
    found = axial_diameters_mm(sitk.GetArrayFromImage(image) > 0, Grid.of(image))
    assert found == pytest.approx((40, 18), abs=1)


def test_a_lesion_at_the_edge_of_any_sequence_is_at_least_that_large():
    assert not RESULT.at_least
    assert RESULT.measuring(at(0, 0, 35), CONTENTS.placement).at_least
    grids = CONTENTS.placement.grids
    short_flair = {**grids, "flair": replace(grids["flair"], size=(50, 50, 13))}
    assert RESULT.measuring(at(25, 10, 5), replace(CONTENTS.placement, grids=short_flair)).at_least


def test_an_empty_result_says_that_it_excludes_nothing_until_a_lesion_is_drawn():
    empty = RESULT.measuring(at(900, 0, 0), CONTENTS.placement)
    assert (empty.lesions, empty.warnings) == ((), (NOTHING_FOUND,))
    assert empty.measuring(at(0, 0, 0), CONTENTS.placement).warnings == ()
