"""Dice and HD95 as BraTS 2023 defines them for gliomas, whole-region and lesion-wise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tumorseg.boxes import bounding_box, corner, enclosing, grown
from tumorseg.measure.components import components, label_components
from tumorseg.measure.outline import Outline
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region

PENALTY_MM = 374.0
"""The HD95 of a miss or a false lesion: the diagonal of the BraTS grid, rounded up."""
DILATIONS = 3
IGNORED_UP_TO_MM3 = 50.0


@dataclass(frozen=True)
class Agreement:
    """How one whole region agrees with its reference."""

    dice: float
    hd95: float
    absence: str | None
    """Where the region is empty on either side, which side, in words."""


@dataclass(frozen=True)
class Score(Agreement):
    """The same, with the lesion-wise scores and the counts of lesions behind them."""

    lesion_dice: float
    lesion_hd95: float
    true_positives: int
    false_positives: int
    false_negatives: int


Scores = dict[Region, Score | None]
"""None for a region that either side does not assess."""


def agreement(prediction: Outline, reference: Outline) -> Agreement:
    """Whole-region scores of two masks on one grid. Quick enough to follow a brush."""
    if not prediction.count and not reference.count:
        return Agreement(1.0, 0.0, "absent in both")
    if not prediction.count:
        return Agreement(0.0, PENALTY_MM, "absent in the result, present in the reference")
    if not reference.count:
        return Agreement(0.0, PENALTY_MM, "present in the result, absent in the reference")
    dice = 2 * prediction.shared_voxels(reference) / (prediction.count + reference.count)
    return Agreement(dice, prediction.hd95_mm(reference), None)


def score(prediction: np.ndarray, reference: np.ndarray, spacing_kji: Sequence[float]) -> Score:
    """All scores of two boolean masks on one grid."""
    box = grown(bounding_box(prediction | reference), DILATIONS, reference.shape)
    prediction, reference = prediction[box], reference[box]
    whole = agreement(Outline(prediction, spacing_kji), Outline(reference, spacing_kji))
    lesions, false_positives = _match_lesions(prediction, reference, spacing_kji)
    missed = sum(lesion.absence is not None for lesion in lesions)
    count = len(lesions) + false_positives
    distance_mm = sum(lesion.hd95 for lesion in lesions) + PENALTY_MM * false_positives
    return Score(
        **vars(whole),
        lesion_dice=sum(lesion.dice for lesion in lesions) / count if count else 1.0,
        lesion_hd95=distance_mm / count if count else 0.0,
        true_positives=len(lesions) - missed,
        false_positives=false_positives,
        false_negatives=missed,
    )


def score_regions(prediction: Segmentation, reference: Segmentation) -> Scores:
    """Every region's scores, on the reference's grid. Both must lie in one space."""
    reference = reference.with_room_for(prediction)
    masks = prediction.on(reference.grid).masks
    return dict.fromkeys(Region) | {
        region: score(mask, reference.masks[region], reference.grid.spacing_kji)
        for region, mask in masks.items()
        if region in reference.masks
    }


def _match_lesions(
    prediction: np.ndarray, reference: np.ndarray, spacing_kji: Sequence[float]
) -> tuple[list[Agreement], int]:
    """The scores of the reference's lesions, and how many predicted parts match none."""
    parts, boxes = label_components(prediction)
    matched: set[int] = set()
    lesions = []
    for box, reach in components(_dilated(reference)):
        touching = np.unique(parts[box][reach & prediction[box]]).tolist()
        matched.update(touching)
        lesion = Outline(reference[box] & reach, spacing_kji, corner(box))
        if lesion.volume_mm3 > IGNORED_UP_TO_MM3:
            around = enclosing([box, *(boxes[number - 1] for number in touching)])
            chosen = np.isin(np.arange(len(boxes) + 1), touching)
            match = Outline(chosen[parts[around]], spacing_kji, corner(around))
            lesions.append(agreement(match, lesion))
    return lesions, len(boxes) - len(matched)


def _dilated(mask: np.ndarray) -> np.ndarray:
    """By the 18 neighbours, which are three squares: far quicker in shifts than in scipy."""
    for _ in range(DILATIONS):
        along_k = _widened(mask, 0)
        mask = _widened(along_k, 1) | _widened(along_k | _widened(mask, 1), 2)
    return mask


def _widened(mask: np.ndarray, axis: int) -> np.ndarray:
    wider = mask.copy()
    source, target = np.moveaxis(mask, axis, 0), np.moveaxis(wider, axis, 0)
    target[1:] |= source[:-1]
    target[:-1] |= source[1:]
    return wider
