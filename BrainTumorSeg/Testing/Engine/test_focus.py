"""Where `balanced` spends its passes, and how near to `exhaustive` it comes."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given
from hypothesis import strategies as st
from model_samples import estimate, head, one_thread, own_model, study, threshold_model  # noqa: F401
from scipy.special import expit

from tumorseg.boxes import whole
from tumorseg.devices import CPU
from tumorseg.inference import fallback, focus
from tumorseg.inference.backend import Backend
from tumorseg.inference.compiled import Compiled
from tumorseg.inference.eager import Eager
from tumorseg.inference.ensemble import predict_regions
from tumorseg.inference.framing import Frame, Scan
from tumorseg.inference.predictor import Predictor, predict
from tumorseg.inference.tally import Tally
from tumorseg.inference.turns import side_by_side
from tumorseg.progress import silent
from tumorseg.regions import Region
from tumorseg.sequences import Sequence


def cubes(*placed, shape=(61, 64, 67)):
    values = np.zeros(shape, np.float32)
    for start, side, value in placed:
        values[(slice(start, start + side),) * 3] = value
    return values


def passes_of(models, images):
    sequences = study(images)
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
    tumour = cubes((2, side, probability), (30, 24, 1))
    regions = {Region.WT: tumour, Region.ET: cubes((4, 10, enhancing))}
    doubt = focus.close_calls(regions, 1, focus.MARGINS[0])
    assert np.array_equal(doubt > 0, cubes((2, side, close)) > 0)


@pytest.mark.parametrize(
    "fields", [{"any_window": True}, {"folds": 3, "mirror_axes": [0, 2]}, {"tiling": "monai"}]
)
def test_with_doubt_enough_balanced_becomes_exhaustive_look_by_look(fields, tmp_path, monkeypatch):
    monkeypatch.setattr(fallback, "cpu_backend", lambda model, _: Compiled(model, exact=True))
    model, scan = own_model(tmp_path, **fields), Scan(head())
    full = predict(model, scan, "exhaustive")
    predictor = Predictor(model, Frame(model.spec, scan), "balanced", CPU)
    everywhere = np.ones(predictor.look(silent).probabilities.shape[1:], np.float32)
    least = predictor.look_again(everywhere * 7e-7, silent).passes
    assert least == max(len(model.folds), 2)
    assert predictor.look_again(everywhere, silent, once=True).passes == 2 * least
    answer = predictor.look_again(everywhere, silent)
    assert answer.passes == full.passes
    assert np.abs(answer.probabilities - full.probabilities).mean() < 2e-3


@given(st.integers(0, 1000), st.sampled_from(["logits", "probabilities"]))
def test_a_tally_holds_the_weighted_mean_and_variance_of_its_answers(seed, blend):
    rng, spec = np.random.default_rng(seed), SimpleNamespace(blend=blend, activation="sigmoid")
    scores, shares = rng.random((5, 3, 4, 4, 4), "f4"), rng.uniform(0.01, 1, (5, 1, 4, 4, 4))
    tally = Tally.of(scores[0].copy(), Backend(SimpleNamespace(spec=spec)))
    for one, part in zip(scores[1:], (shares / shares.cumsum(0))[1:], strict=True):
        tally.add(whole((4, 4, 4)), one, part, np)
    weights = shares / shares.sum(0)
    probabilities = expit(scores) if blend == "logits" else scores
    deviations = probabilities - (weights * probabilities).sum(0)
    assert np.allclose(tally.scores, (weights * scores).sum(0), atol=1e-5)
    assert np.allclose(tally.variance, (weights * deviations**2).sum(0), atol=1e-5)


def test_a_model_that_saw_nothing_looks_again_where_another_found_a_lesion(tmp_path):
    blind, seeing = (threshold_model(tmp_path / f"at{n}", [n, 20, 20]) for n in (9, 1))
    images = np.stack([cubes((10, 12, 3), shape=(40, 40, 40)) + 0.1] * 4)
    assert passes_of([blind], images) == [1]
    assert min(passes_of([blind, seeing], images)) > 1


def test_two_models_side_by_side_give_the_same_and_report_from_the_caller_s_thread(
    tmp_path, monkeypatch
):
    models = [threshold_model(tmp_path / f"at{n}", [n, 2.9, 20]) for n in (1, 2)]
    image = sitk.GetImageFromArray(cubes((10, 12, 3), shape=(40, 40, 40)) + 0.1)
    answers, threads, fractions, stages = [], set(), [], set()

    def progress(stage, fraction):
        threads.add(threading.current_thread())
        fractions.append(fraction)
        stages.add(stage)

    for limit, together in (("", True), ("1", False)):
        monkeypatch.setenv("OMP_NUM_THREADS", limit)
        assert side_by_side(models, CPU, "balanced") == together
        images = dict.fromkeys(Sequence, image)
        answer = predict_regions(models, images, image > 0, True, progress=progress)
        answers.append(
            sitk.Hash(sitk.Compose([*answer.probabilities.values(), answer.uncertainty]))
        )
        assert fractions == sorted(fractions)
        assert ("Predicting with at1 and at2" in stages) == together
        fractions.clear()
        stages.clear()
    assert answers[0] == answers[1]
    assert threads == {threading.current_thread()}


def test_further_passes_give_the_same_on_torch_s_tensors(tmp_path, monkeypatch):
    def as_on_a_gpu(model, exact):
        backend = Eager(model, "cpu", batched=True)
        backend._on_host, backend.xp = False, torch
        return backend

    model, answers = own_model(tmp_path, folds=2, any_window=True), []
    for backend in (lambda model, exact: Eager(model, "cpu"), as_on_a_gpu):
        monkeypatch.setattr(fallback, "cpu_backend", backend)
        answers.append(estimate(model, head(), "balanced"))
    assert answers[0].passes == answers[1].passes > 2
    assert np.allclose(answers[0].probabilities, answers[1].probabilities, atol=1e-4)
    assert np.allclose(answers[0].variance, answers[1].variance, atol=1e-4)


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
