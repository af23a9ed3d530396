"""Windows, qualities, geometry, ensembles and the steps down from a full GPU."""

import itertools
import math

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given
from hypothesis import strategies as st
from model_samples import (
    SMALL_MEDNEXT,
    estimate,
    head,
    one_thread,  # noqa: F401
    own_model,
    study,
    threshold_model,
)

from tumorseg import devices
from tumorseg.boxes import relative
from tumorseg.cli import main
from tumorseg.devices import Device, choose_device
from tumorseg.errors import InputError
from tumorseg.inference import eager
from tumorseg.inference.compiled import Compiled
from tumorseg.inference.ensemble import check_models, predict_regions
from tumorseg.inference.framing import Frame, Scan
from tumorseg.inference.normalisation import normalise
from tumorseg.inference.predictor import predict
from tumorseg.inference.rewrites import ChannelNorm, with_channel_norms
from tumorseg.inference.single import classify_image, predict_image
from tumorseg.inference.windows import passes, tile
from tumorseg.models.spec import CHOICES, ModelSpec
from tumorseg.regions import Region
from tumorseg.sequences import Sequence


def spec_with(**fields):
    usual = {
        "name": "a",
        "network": {"family": "unet", "widths": [1, 1, 1]},
        "weights": ["a"],
        "sequences": ["t1"],
        "outputs": ["WT"],
        "activation": "sigmoid",
        "axes": "kji",
        "patch": (8, 12, 16),
        "normalisation": "none",
    }
    return ModelSpec(**usual | fields)


@given(
    st.tuples(*[st.integers(1, 60)] * 3),
    st.sampled_from(["nnunet", "monai"]),
    st.sampled_from([(), (0, 2)]),
    st.booleans(),
)
def test_windows_cover_every_voxel_and_stay_in_their_area(shape, style, mirror, free):
    tiling = tile(spec_with(tiling=style, any_window=True), shape, free)
    covered = np.zeros([side.stop - side.start for side in tiling.area], bool)
    for window in (relative(box, tiling.area) for box in tiling.windows(mirror)):
        assert covered[window].shape == tiling.window
        covered[window] = True
    assert covered.all()
    assert all(a.start <= 0 and a.stop >= n for a, n in zip(tiling.area, shape, strict=True))
    assert all(side % 4 == 0 for side in tiling.window)


@given(st.integers(1, 9), st.sets(st.integers(0, 2)))
def test_every_fold_meets_every_mirror_once_and_all_folds_come_first(folds, axes):
    plan = passes(spec_with(weights=list(map(str, range(folds))), mirror_axes=sorted(axes)))
    assert len(set(plan)) == len(plan) == folds * 2 ** len(axes)
    assert [fold for fold, _ in plan[:folds]] == list(range(folds))
    assert plan[0] == (0, ())


@pytest.mark.parametrize("orientation", CHOICES["orientation"])
def test_a_network_sees_the_voxel_order_that_simpleitk_gives_that_orientation(orientation):
    images = np.random.default_rng(0).random((1, 4, 5, 6), np.float32) + 1
    turned = sitk.GetArrayFromImage(
        sitk.DICOMOrient(sitk.GetImageFromArray(images[0]), orientation)
    )
    for axes in CHOICES["axes"]:
        frame = Frame(spec_with(orientation=orientation, axes=axes), Scan(images))
        assert np.array_equal(frame.image[0], turned.transpose(list(map("kji".index, axes))))
        assert np.array_equal(frame.restore(frame.image), images)


def test_a_brain_that_is_not_stripped_only_places_the_crop_and_the_statistics():
    images = np.random.default_rng(0).uniform(1, 2, (1, 40, 40, 40)).astype(np.float32)
    brain = np.zeros((40, 40, 40), bool)
    brain[15:25, 15:25, 2:25] = True
    spec = spec_with(normalisation="brain_zscore")
    frame = Frame(spec, Scan(images, brain=brain))
    assert frame.box == (slice(3, 37), slice(3, 37), slice(0, 37))
    expected = (images - images[0, brain].mean()) / images[0, brain].std()
    assert np.allclose(frame.image, expected[:, *frame.box], atol=1e-5)
    brain[20, 20, 20] = False
    assert Frame(spec, Scan(images, brain=brain, stripped=True)).image[0, 5, 5, 18] == 0


@pytest.mark.parametrize("scheme", sorted(set(CHOICES["normalisation"]) - {"none"}))
def test_normalisation_ignores_the_scale_and_leaves_a_missing_sequence_zero(scheme):
    images = np.stack([head((56, 56, 56), 1)[0].clip(0), np.zeros((56, 56, 56), np.float32)])
    one, other = (normalise(images * gain, scheme, images[0] > 0) for gain in (1, 1e-3))
    assert one.dtype == np.float32
    assert np.allclose(one, other, atol=1e-3)
    assert one[0].any() and not one[1].any()


def lesions(*corners, side=8, shape=(72, 72, 72)):
    images = np.full((4, *shape), 0.1, np.float32)
    for corner in corners:
        images[:, *(slice(start, start + side) for start in corner)] = 3
    return images


@pytest.fixture
def voxels_run(monkeypatch):
    sizes, run = [], Compiled.run

    def counting(self, fold, batch):
        sizes.append(batch[:, 0].size)
        return run(self, fold, batch)

    monkeypatch.setattr(Compiled, "run", counting)
    return sizes


@pytest.mark.parametrize("any_window", [False, True])
def test_balanced_gives_every_small_lesion_all_folds_for_a_fraction_of_the_work(
    any_window, tmp_path, voxels_run
):
    model = threshold_model(tmp_path, [1, 2, 4], folds=3, patch=(48,) * 3, any_window=any_window)
    images = lesions((0, 1, 2), (60, 61, 64), (2, 62, 30), side=5)
    answers, work = {}, {}
    for quality in ("fast", "balanced", "exhaustive"):
        answers[quality] = estimate(model, images, quality)
        work[quality] = sum(voxels_run)
        voxels_run.clear()
    lesion = images[0] > 1
    for answer in answers.values():
        assert np.array_equal(answer.probabilities > 0.5, [lesion, lesion, np.zeros_like(lesion)])
    assert [answer.passes for answer in answers.values()] == [1, 3, 24]
    assert work["fast"] < work["balanced"] < work["exhaustive"] / 10
    assert answers["balanced"].variance[2, lesion].max() < 1e-6


def test_only_the_first_look_leaves_the_window_of_the_training(tmp_path, monkeypatch):
    shapes, run = [], Compiled.run
    monkeypatch.setattr(Compiled, "run", lambda *a: shapes.append(a[2].shape[2:]) or run(*a))
    model = threshold_model(tmp_path, [1, 2, 4], patch=(32,) * 3, any_window=True)
    estimate(model, lesions((10, 10, 10), side=40), "balanced")
    assert min(shapes[0]) >= 72
    assert set(shapes[1:]) == {(32, 32, 32)}


def test_balanced_goes_on_while_passes_change_the_mask(tmp_path):
    model = own_model(tmp_path, any_window=True)
    assert estimate(model, head(), "balanced").passes == 8


def test_progress_rises_to_one(tmp_path):
    model, seen = threshold_model(tmp_path, [1, 2, 4]), []
    images = lesions((0, 0, 0), (30, 30, 30), shape=(40, 40, 40))
    estimate(model, images, "balanced", lambda stage, fraction: seen.append(fraction))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)


def test_an_ensemble_maps_inputs_and_outputs_by_name_and_shows_where_it_disagrees(tmp_path):
    images = np.full((4, 32, 32, 32), 0.1, np.float32)
    images[3, 4:28, 4:28, 4:28] = 3
    images[3, 10:22, 10:22, 10:22] = 7
    usual = threshold_model(tmp_path / "usual", [1, 5, 9], channel=3)
    other = threshold_model(
        tmp_path / "other",
        [2, 1, 9],
        sequences=["flair", "t1c"],
        outputs=["TC", "WT", "ET"],
        axes="ijk",
        spacing_mm=(1.0, 1.0, 2.0),
    )
    sequences = study(images)
    answer = predict_regions([usual, other], sequences, sequences[Sequence.T1] > 0, True)
    along = {r: [answer.probabilities[r][x, 16, 16] for x in (0, 6, 16)] for r in Region}
    assert along[Region.WT] == pytest.approx([0, 1, 1], abs=0.01)
    assert along[Region.TC] == pytest.approx([0, 0.5, 1], abs=0.01)
    assert along[Region.ET] == pytest.approx([0, 0, 0], abs=0.01)
    assert [answer.uncertainty[x, 16, 16] for x in (0, 6, 16)] == pytest.approx([0, 1, 0], abs=0.01)
    assert [(m.name, list(m.folds)) for m in answer.members] == [
        ("usual", ["fold_0"]),
        ("other", ["fold_0"]),
    ]


def test_softmax_classes_add_up_to_regions(tmp_path):
    outputs = ["background", "enhancing", "oedema", "other", "necrosis"]
    model = own_model(tmp_path, outputs=outputs, activation="softmax")
    images = head()
    sequences = study(images)
    answer = predict_regions([model], sequences, sequences[Sequence.T1] != 0, True, "fast")
    classes = predict(model, Scan(images, brain=images[0] != 0, stripped=True), "fast")
    brain = images[0][classes.box] != 0
    for region, parts in zip(Region, ([1, 2, 4], [1, 4], [1]), strict=True):
        given_ = sitk.GetArrayFromImage(answer.probabilities[region])[classes.box]
        assert np.allclose(given_, classes.probabilities[parts].sum(0) * brain, atol=1e-5)


def test_no_core_is_invented_without_a_t1c_and_no_fold_is_left_out_unsaid(tmp_path):
    model = threshold_model(tmp_path, [1, 1, 1], channel=3, folds=2, optional_sequences=True)
    flair = study(lesions((4, 4, 4), shape=(24, 24, 24)))[Sequence.FLAIR]
    answer = predict_regions([model], {Sequence.FLAIR: flair}, flair > 0, True, "fast")
    assert list(answer.probabilities) == [Region.WT]
    assert list(answer.members[0].folds) == ["fold_0"]
    assert "Only fold_0" in answer.warnings[0]


@pytest.mark.parametrize(
    ("fields", "sequences", "stripped", "cause"),
    [
        ({}, [Sequence.T1, Sequence.T2, Sequence.FLAIR], True, "needs T1c"),
        ({}, list(Sequence), False, "needs a stripped brain"),
        ({"optional_sequences": True}, [Sequence.T1], True, "no region from T1 alone"),
        ({"outputs": ["brain"]}, list(Sequence), True, "does not give WT, TC or ET"),
    ],
)
def test_a_model_that_does_not_suit_the_study_is_refused(
    fields, sequences, stripped, cause, tmp_path
):
    with pytest.raises(InputError, match=cause):
        check_models([own_model(tmp_path, **fields)], sequences, stripped)


def test_weights_that_are_not_numbers_give_no_result(tmp_path):
    model = threshold_model(tmp_path, [1, float("nan"), 1])
    with pytest.raises(InputError, match="not numbers"):
        predict(model, Scan(head()))


def test_a_single_image_is_answered_in_its_own_place_whatever_its_grid(tmp_path):
    fields = {"sequences": ["any"], "spacing_mm": (2, 2, 2), "any_window": True}
    model = threshold_model(tmp_path / "brain", [1.5], outputs=["brain"], **fields)
    image = sitk.GetImageFromArray(lesions((4, 20, 30), side=16, shape=(24, 60, 70))[0])
    image.SetSpacing((0.9, 1.0, 3.0))
    image.SetOrigin((5, -70, 20))
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.3, 1.2, -2).GetMatrix())
    back = sitk.Resample(predict_image(model, image)["brain"], image) > 0.5
    found, known = (sitk.GetArrayFromImage(mask) > 0 for mask in (back, image > 1))
    assert 2 * (found & known).sum() / (found.sum() + known.sum()) > 0.93

    names = threshold_model(
        tmp_path / "names", [1, 0.9], outputs=["t1", "t2"], activation="softmax", **fields
    )
    assert classify_image(names, image)["t2"] == pytest.approx(1 / (1 + np.exp(-1)), abs=0.02)


def test_the_normalisation_for_cuda_gives_torch_s_own(tmp_path):
    model, window = own_model(tmp_path, SMALL_MEDNEXT), torch.randn(2, 4, 16, 16, 16)
    rewritten = with_channel_norms(model.network())
    assert any(isinstance(module, ChannelNorm) for module in rewritten.modules())
    assert torch.allclose(rewritten(window), model.network()(window), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("failures", "words"),
    [(0, None), (1, "one window at a time"), (2, "in main memory"), (3, "on the CPU")],
)
def test_a_full_gpu_steps_down_and_says_so(failures, words, tmp_path, monkeypatch):
    model, scan, tried = own_model(tmp_path, mirror_axes=[0, 2]), Scan(head((24, 30, 28))), []
    patch = model.spec.patch

    class Full(eager.Eager):
        """The GPU's code, on torch's tensors in main memory."""

        def __init__(self, model, device, batched=False, on_host=False):
            super().__init__(model, "cpu", batched)
            self._on_host, self.xp = on_host, np if on_host else torch
            self._calls, self.batch_voxels = itertools.count(), batched * 2 * math.prod(patch)
            tried.append((batched, on_host))

        def run(self, fold, batch):
            if len(tried) <= failures and next(self._calls) == 2:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
            return super().run(fold, batch)

    monkeypatch.setattr(eager, "Eager", Full)
    answer = predict(model, scan, "exhaustive", Device("cuda"))
    assert tried == [(True, False), (False, False), (False, True)][: failures + 1]
    assert [words in warning for warning in answer.warnings] == ([True] if words else [])
    expected = predict(model, scan, "exhaustive")
    assert np.allclose(answer.probabilities, expected.probabilities, atol=1e-4)
    assert np.allclose(answer.variance, expected.variance, atol=1e-4)


def test_the_cpu_beside_an_nvidia_card_says_why(monkeypatch):
    monkeypatch.setattr(devices, "_is_apple_silicon", lambda: False)
    monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert choose_device("auto").name == "cpu"
    assert "built without CUDA" in choose_device("auto").reason
    for device, cause in (("cuda", "built without CUDA"), ("mps", "not a Mac")):
        with pytest.raises(InputError, match=cause):
            choose_device(device)


def test_the_gpu_check_says_why_there_is_nothing_to_check(monkeypatch, capsys):
    monkeypatch.setattr(devices, "_is_apple_silicon", lambda: False)
    monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: False)
    assert main(["gpu"]) == 2
    assert "no GPU to check: no NVIDIA driver" in capsys.readouterr().err


@pytest.mark.slow
def test_the_gpu_check_prints_agreement_and_times_with_torch_standing_in(monkeypatch, capsys):
    real = eager.Eager
    monkeypatch.setattr(eager, "Eager", lambda model, device, **options: real(model, "cpu"))
    monkeypatch.setattr(devices, "_is_apple_silicon", lambda: False)
    monkeypatch.setattr(devices, "_nvidia", lambda: Device("cuda", "a stand-in"))
    assert main(["gpu", "--model", "builtin-nnunet", "--quality", "fast"]) == 0
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("OpenVINO", "torch", "Tumour core", "GPU agrees"))
