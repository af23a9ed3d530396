"""Dice and HD95 of three regions, against MONAI's metrics."""

from collections.abc import Iterator
from typing import Any

from benchmarks.harness import SHARED, Row, isolated, timed

FOLDER = SHARED / "data" / "metrics"
SPACING_MM = (1.0, 1.0, 1.0)


def rows() -> Iterator[Row]:
    """Both sides start from the same masks in memory, and run once before they are timed."""
    theirs, work = isolated(_monai), "Dice and HD95 of three regions, six cases"
    ours = isolated(_whole_region)
    apart = max(abs(a - b) for a, b in zip(ours.value, theirs.value, strict=True))
    yield Row(work, ours, "MONAI's metrics", theirs, "10x", f"Dice differs by {apart:.0e}")
    yield Row(
        "The same, with the lesion-wise scores too",
        isolated(_lesion_wise),
        "MONAI's metrics, whole-region only",
        theirs,
    )


def _cases() -> list[tuple[Any, Any]]:
    """Each case's prediction and reference, as three stacked masks."""
    import numpy as np

    from tumorseg.evaluation import read_regions

    files = zip(
        *(sorted(FOLDER.glob(f"*-{n}.nii.gz")) for n in ("prediction", "reference")), strict=True
    )
    masks = [[np.stack([*read_regions(file).masks.values()]) for file in pair] for pair in files]
    return [(prediction, reference) for prediction, reference in masks]


def _over_cases(dices: Any) -> tuple[float, list[float]]:
    cases = _cases()
    dices(*cases[0])
    return timed(lambda: [dice for case in cases for dice in dices(*case)])


def _whole_region() -> tuple[float, list[float]]:
    from tumorseg.measure.metrics import agreement
    from tumorseg.measure.outline import Outline

    def dices(*pair: Any) -> list[float]:
        outlines = ([Outline(mask, SPACING_MM) for mask in masks] for masks in pair)
        return [found.dice for found in map(agreement, *outlines)]

    return _over_cases(dices)


def _lesion_wise() -> tuple[float, list[float]]:
    from tumorseg.measure.metrics import score

    return _over_cases(lambda *pair: [s.dice for s in map(score, *pair, [SPACING_MM] * 3)])


def _monai() -> tuple[float, list[float]]:
    import warnings

    import torch
    from monai.metrics import DiceMetric, HausdorffDistanceMetric

    warnings.simplefilter("ignore")  # it warns of each empty region
    dice = DiceMetric(ignore_empty=False)
    hd95 = HausdorffDistanceMetric(include_background=True, percentile=95)

    def dices(*pair: Any) -> list[float]:
        tensors = [torch.from_numpy(masks)[None] for masks in pair]
        hd95(*tensors, spacing=SPACING_MM)
        return dice(*tensors)[0].tolist()

    return _over_cases(dices)
