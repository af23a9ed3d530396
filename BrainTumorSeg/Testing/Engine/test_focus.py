"""Where `balanced` spends its passes, and how near to `exhaustive` it comes."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from model_samples import head, one_thread, own_model, threshold_model  # noqa: F401

from tumorseg.devices import CPU
from tumorseg.inference import fallback, focus
from tumorseg.inference.compiled import Compiled
from tumorseg.inference.ensemble import predict_regions
from tumorseg.inference.framing import Frame, Scan
from tumorseg.inference.predictor import Predictor, predict
from tumorseg.progress import silent
from tumorseg.regions import Region
from tumorseg.sequences import Sequence


def cubes(*placed, shape=(61, 64, 67)):
    values = np.zeros(shape, np.float32)
    for start, side, value in placed:
        values[(slice(start, start + side),) * 3] = value
    return values


def passes_of(models, images):
    sequences = dict(zip(Sequence, map(sitk.GetImageFromArray, images), strict=True))
    answer = predict_regions(models, sequences, sequences[Sequence.T1] > 0, True)
    return [member.passes for member in answer.members]


@given(st.integers(1, 12), st.sampled_from([1, 2, 4, 8]))
def test_rounds_hear_every_fold_first_and_end_with_every_pass(folds, mirrors):
    rounds = focus.rounds(folds, folds * mirrors)
    assert rounds == sorted(set(rounds))
    assert rounds[0] >= folds and rounds[-1] == folds * mirrors


def test_doubt_lies_on_what_is_unsure_and_favours_the_small_lesion():
    doubt = focus.doubt([cubes((2, 30, 0.5), (8, 18, 1), (44, 14, 0.5), (36, 4, 0.05))])
    assert doubt.shape == (61, 64, 67)
    assert doubt[50, 50, 50] > 2 * doubt[4, 4, 4] > 20 * doubt[16, 16, 16] > 0
    assert not doubt[32:44].any()


@pytest.mark.parametrize(
    ("side", "probability", "enhancing", "close"),
    [
        (20, 0.72, 0, True),
        (20, 0.78, 0, True),
        (8, 0.99, 0, True),
        (20, 0.95, 0, False),
        (20, 0.6, 0, False),
        (4, 0.99, 0, False),
        (20, 0.75, 0.99, False),
    ],
)
def test_a_close_call_is_a_lesion_near_a_limit_with_nothing_to_keep_it(
    side, probability, enhancing, close
):
    whole = cubes((2, side, probability), (30, 24, 1))
    doubt = focus.close_calls({Region.WT: whole, Region.ET: cubes((4, 10, enhancing))}, 1)
    assert np.array_equal(doubt > 0, cubes((2, side, close)) > 0)


@pytest.mark.parametrize(
    "fields", [{"any_window": True}, {"folds": 3, "mirror_axes": [0, 2]}, {"tiling": "monai"}]
)
def test_with_doubt_enough_balanced_becomes_exhaustive_in_one_look_or_two(
    fields, tmp_path, monkeypatch
):
    monkeypatch.setattr(fallback, "cpu_backend", lambda model, _: Compiled(model, exact=True))
    model, scan = own_model(tmp_path, **fields), Scan(head())
    full, predictor = predict(model, scan, "exhaustive"), Predictor(model, scan, "balanced", CPU)
    everywhere = np.ones(predictor.look(silent).probabilities.shape[1:], np.float32)
    assert 1 < predictor.look_again(everywhere * 7e-7, silent).passes < full.passes
    answer = predictor.look_again(everywhere, silent)
    assert answer.passes == full.passes
    assert np.abs(answer.probabilities - full.probabilities).mean() < 2e-3


def test_a_model_that_saw_nothing_looks_again_where_another_found_a_lesion(tmp_path):
    blind, seeing = (threshold_model(tmp_path / f"at{n}", [n, 20, 20]) for n in (9, 1))
    images = np.stack([cubes((10, 12, 3), shape=(40, 40, 40)) + 0.1] * 4)
    assert passes_of([blind], images) == [1]
    assert min(passes_of([blind, seeing], images)) > 1


def test_doubt_follows_the_image_into_a_turned_and_coarser_frame(tmp_path):
    images = np.ones((4, 20, 30, 40), np.float32)
    images[:, 2:10, 4:16, 20:36] = 5
    model = own_model(
        tmp_path, axes="ijk", orientation="RAS", spacing_mm=(2, 1, 2), normalisation="none"
    )
    frame = Frame(model.spec, Scan(images))
    spread = frame.spread(images[0] - 1)
    assert np.array_equal(spread > 0, frame.image[0] > 3)
    assert spread.sum() == pytest.approx((images[0] - 1).sum())
