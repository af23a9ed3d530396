"""Dice and HD95 against the official values, and against plain, slow readings of their rules."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import tumorseg
from tumorseg.measure.metrics import agreement, score
from tumorseg.measure.outline import Outline
from tumorseg.measure.surfels import surfel_areas_mm2

ONE_MM = (1, 1, 1)
seeds = st.integers(0, 10**6)
spacings = st.tuples(*[st.sampled_from([0.4, 0.9, 1.0, 2.5, 6.0])] * 3)


def boxes(*corners):
    mask = np.zeros((64, 64, 64), bool)
    for k, j, i, side in corners:
        mask[k : k + side, j : j + side, i : i + side] = True
    return mask


def ball(centre, radius):
    return radius**2 >= np.square(np.indices((64, 64, 64)).T - centre).sum(axis=-1).T


def blobs(seed, level=0.02):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(20, 30, 26)), 2) > level


def plain_hd95(first, second, spacing):
    kernel = 2 ** np.arange(8).reshape(2, 2, 2)
    codes = [ndimage.correlate(np.pad(mask, 2).astype(int), kernel) for mask in (first, second)]
    directed = []
    for source, target in (codes, codes[::-1]):
        surface = source % 255 > 0
        distances = ndimage.distance_transform_edt(target % 255 == 0, spacing)[surface]
        areas = surfel_areas_mm2(spacing)[source[surface]]
        directed.append(np.quantile(distances, 0.95, weights=areas, method="inverted_cdf"))
    return max(directed)


def test_every_value_of_the_official_script(shared):
    folder = shared / "data" / "metrics"
    with (folder / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    scores = {
        case: tumorseg.evaluate(
            *(folder / f"{case}-{n}.nii.gz" for n in ("prediction", "reference"))
        )
        for case in {row["case"] for row in rows}
    }
    assert len(rows) == 18
    for row in rows:
        found = scores[row.pop("case")][row.pop("region")]
        expected = {name: float(value) for name, value in row.items()}
        assert {name: found[name] for name in row} == pytest.approx(expected, abs=1e-4, rel=0)


@pytest.mark.parametrize(
    ("reference", "prediction", "spacing", "dice", "hd95"),
    [
        (boxes((10, 10, 10, 20)), boxes((13, 10, 10, 20)), ONE_MM, 0.85, 3),
        (boxes((10, 10, 10, 20)), boxes((10, 10, 10, 20), (50, 10, 10, 6)), ONE_MM, 0.98668, 22),
        (ball((32, 32, 32), 12), ball((35, 32, 32), 8), ONE_MM, 0.455409, 6.324555),
        (ball((32, 32, 32), 12), ball((35, 32, 32), 8), (3, 1, 1), 0.455409, 15.556349),
    ],
)
def test_shapes_scored_by_the_official_script(reference, prediction, spacing, dice, hd95):
    found = score(prediction, reference, spacing)
    assert (found.dice, found.hd95) == pytest.approx((dice, hd95), abs=1e-6)


def test_surface_areas_of_known_blocks():
    areas = surfel_areas_mm2((5, 2, 1))
    assert areas[0] == areas[255] == 0
    assert areas[[0b00001111, 0b00110011, 0b01010101]] == pytest.approx([2, 5, 10])
    assert surfel_areas_mm2(ONE_MM)[[1, 3]] == pytest.approx([3**0.5 / 8, 2**0.5 / 2])
    assert areas == pytest.approx(areas[::-1])


@given(seeds, spacings, st.sampled_from(["other", "grown", "stroke"]))
def test_skipping_searches_never_changes_hd95(seed, spacing, kind):
    first = blobs(seed)
    second = {"other": blobs(seed + 1, 0.08), "grown": blobs(seed, 0.01), "stroke": first.copy()}
    second["stroke"][3:12, 5:14, 8:20] = True
    found = agreement(Outline(first, spacing), Outline(second[kind], spacing))
    assert found.hd95 == pytest.approx(plain_hd95(first, second[kind], spacing))


@given(seeds, spacings, st.permutations(range(3)))
def test_scores_do_not_depend_on_the_order_of_the_axes(seed, spacing, order):
    pair = blobs(seed, 0.09), blobs(seed, 0.1) | blobs(seed + 1, 0.12)
    turned = (mask.transpose(order)[::-1] for mask in pair)
    assert vars(score(*turned, [spacing[axis] for axis in order])) == pytest.approx(
        vars(score(*pair, spacing))
    )


def test_an_outline_keeps_its_place_and_ignores_later_edits():
    mask = boxes((10, 20, 30, 8))
    whole, part = Outline(mask, ONE_MM), Outline(mask[5:, 15:, 25:], ONE_MM, offset=(5, 15, 25))
    mask[:] = False
    assert (agreement(whole, part).dice, agreement(whole, part).hd95) == (1, 0)


@pytest.mark.parametrize(
    ("prediction", "reference", "expected", "words"),
    [
        (boxes(), boxes(), (1, 0), "absent in both"),
        (boxes(), boxes((9, 9, 9, 9)), (0, 374), "absent in the result"),
        (boxes((9, 9, 9, 9)), boxes(), (0, 374), "absent in the reference"),
    ],
)
def test_absence_is_put_into_words(prediction, reference, expected, words):
    found = score(prediction, reference, ONE_MM)
    assert (found.dice, found.hd95) == (found.lesion_dice, found.lesion_hd95) == expected
    assert words in found.absence


def test_one_stray_voxel_is_a_false_lesion():
    found = score(boxes((5, 5, 5, 10), (50, 50, 50, 1)), boxes((5, 5, 5, 10)), ONE_MM)
    assert (found.lesion_dice, found.lesion_hd95, found.false_positives) == (0.5, 187, 1)


@pytest.mark.parametrize(("spacing", "missed"), [(ONE_MM, 0), ((2, 1, 1), 1)])
def test_lesions_up_to_50_cubic_millimetres_are_left_out(spacing, missed):
    reference = boxes((5, 5, 5, 10), (40, 40, 40, 3))
    assert score(boxes((5, 5, 5, 10)), reference, spacing).false_negatives == missed


@pytest.mark.parametrize(
    ("second", "lesions"),
    [((21, 10, 10, 5), 1), ((22, 10, 10, 5), 2), ((19, 19, 19, 5), 1), ((20, 20, 20, 5), 2)],
)
def test_lesions_merge_where_their_dilations_touch(second, lesions):
    mask = boxes((10, 10, 10, 5), second)
    dilated = ndimage.binary_dilation(mask, ndimage.generate_binary_structure(3, 2), 3)
    assert ndimage.label(dilated, np.ones((3, 3, 3)))[1] == lesions
    assert score(mask, mask, ONE_MM).true_positives == lesions
