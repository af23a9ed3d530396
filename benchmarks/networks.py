"""Our predictor beside nnU-Net's and MONAI's, on the same weights and the same image.

A first run counts reading the weights and compiling them; a later run is the next in that process.
Imports are left out on both sides.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks import stand_ins
from benchmarks.harness import Cost, Row, isolated, timed, unpack

CASE = "UPENN-GBM-00006_11"
Measured = tuple[float, tuple[float, np.ndarray]]
"""The seconds of a first run, then those of a later one and the probabilities."""


def ours(folder: Path, images: np.ndarray, device: str, quality: str) -> Measured:
    import SimpleITK as sitk

    from tumorseg.devices import Device
    from tumorseg.inference.ensemble import Prediction, predict_regions
    from tumorseg.models.loading import load_model
    from tumorseg.sequences import Sequence

    study = dict(zip(Sequence, map(sitk.GetImageFromArray, images), strict=True))
    brain = sitk.GetImageFromArray(images.any(0).astype(np.uint8))

    def run() -> Prediction:
        return predict_regions([load_model(folder)], study, brain, True, quality, Device(device))

    for module in ("tumorseg.inference.eager", "nnunetv2.utilities.plans_handling.plans_handler"):
        import_module(module)
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["TUMORSEG_HOME"] = empty_cache
        _wake(device)
        (first_s, _), (later_s, answer) = timed(run), timed(run)
    probabilities = [sitk.GetArrayFromImage(image) for image in answer.probabilities.values()]
    return first_s, (later_s, np.stack(probabilities))


def stock_nnunet(folder: Path, images: np.ndarray, device: str) -> Measured:
    import torch
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    import_module("nnunetv2.training.nnUNetTrainer.nnUNetTrainer")
    _wake(device)
    predictor = nnUNetPredictor(device=torch.device(device), allow_tqdm=False)
    loading_s, _ = timed(predictor.initialize_from_trained_model_folder, str(folder), None)

    def run() -> np.ndarray:
        spacing = {"spacing": (1, 1, 1)}
        return predictor.predict_single_npy_array(images, spacing, None, None, True)[1]

    return _runs(loading_s, run, device)


def monai_mednext(folder: Path, images: np.ndarray, device: str) -> Measured:
    import torch
    from monai.inferers import sliding_window_inference
    from monai.transforms import NormalizeIntensity

    from tumorseg.models.spec import read_spec

    patch = read_spec(folder).patch
    loading_s, network = timed(stand_ins.as_monai_mednext, folder)

    @torch.inference_mode()
    def run() -> np.ndarray:
        image = NormalizeIntensity(nonzero=True, channel_wise=True)(images).as_tensor()[None]
        flips = [[], [2], [3], [4], [2, 3], [2, 4], [3, 4], [2, 3, 4]]
        passes = (
            sliding_window_inference(
                image.flip(axes), patch, 1, lambda x: network(x).sigmoid(), 0.5, "gaussian"
            ).flip(axes)
            for axes in flips
        )
        return sum(passes)[0].numpy() / len(flips)

    return _runs(loading_s, run, device)


def _wake(device: str) -> None:
    import torch

    torch.ones(1, device=device).sum().item()


def _runs(loading_s: float, run: Callable[[], np.ndarray], device: str) -> Measured:
    """On the CPU a peer compiles nothing, so that its one long run stands for both."""
    first = timed(run)
    return loading_s + first[0], first if device == "cpu" else timed(run)


@dataclass(frozen=True)
class Comparison:
    """One work: how to make its model, and how the peer runs it."""

    work: str
    make: Callable[[Path], None]
    quality: str
    peer: str
    theirs: Callable[[Path, np.ndarray, str], Measured]
    target: str
    cpu_sides: tuple[int, ...] = (256, 256, 256)
    """The middle of the brain that the CPU is given, where all of it would only take longer."""


def compare(one: Comparison, brain: np.ndarray, device: str) -> Iterator[Row]:
    """The rows of a first and of a later run."""
    sides = zip(brain.shape[1:], one.cpu_sides, strict=True)
    middle = [slice(max(size - side, 0) // 2, (size + side) // 2) for size, side in sides]
    images = np.ascontiguousarray(brain[:, *middle]) if device == "cpu" else brain
    with tempfile.TemporaryDirectory() as folder:
        one.make(Path(folder))
        first = isolated(ours, Path(folder), images, device, one.quality)
        peer = isolated(one.theirs, Path(folder), images, device)
    inside = images.any(0)
    note = _agreement(first.value[1][:, inside], peer.value[1][:, inside])
    yield Row(f"{one.work}, {device}, first run", first, one.peer, peer, one.target, note)
    yield Row(f"{one.work}, {device}, later run", _later(first), one.peer, _later(peer), one.target)


def _later(cost: Cost) -> Cost:
    return replace(cost, seconds=cost.value[0])


def _agreement(ours: np.ndarray, theirs: np.ndarray) -> str:
    mine, other = ours > 0.5, theirs > 0.5
    dice = 2 * (mine & other).sum(1) / np.maximum(mine.sum(1) + other.sum(1), 1)
    difference = np.percentile(np.abs(ours - theirs), 99.9)
    return f"mean Dice {dice.mean():.4f}; 99.9% of probabilities within {difference:.0e}"


def cropped_case() -> np.ndarray:
    """The four sequences of one validation case, in the box of its brain."""
    import SimpleITK as sitk

    from tumorseg.boxes import bounding_box

    with tempfile.TemporaryDirectory() as folder:
        (case,) = unpack(CASE, Path(folder))
        files = [next(case.glob(f"*-{s}.nii.gz")) for s in ("t1n", "t1c", "t2w", "t2f")]
        images = np.stack([sitk.GetArrayFromImage(sitk.ReadImage(file)) for file in files])
    return images[:, *bounding_box(images.any(0))].astype(np.float32)


def rows_of(comparison: Comparison, on_gpu: bool) -> Iterator[Row]:
    """The comparison on the CPU and, if asked for and there is one, on the GPU."""
    from tumorseg.devices import choose_device

    brain = cropped_case()
    yield from compare(comparison, brain, "cpu")
    if on_gpu and choose_device().name == "cuda":
        yield from compare(comparison, brain, "cuda")
