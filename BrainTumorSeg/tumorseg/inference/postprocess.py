"""From probabilities to nested masks, after Maani et al. (2024). Nothing is dropped unseen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tumorseg.boxes import Box, bounding_box, shape_of, shifted
from tumorseg.regions import Region

THRESHOLD = 0.5


@dataclass(frozen=True)
class Limits:
    """What a connected component must reach to stay."""

    volume_mm3: float = 0
    confidence: float = 0
    """The mean probability of its voxels."""
    largest: int | None = None
    """It must be among this many largest of those that pass."""


LIMITS = {
    Region.WT: Limits(volume_mm3=500, confidence=0.75, largest=10),
    Region.TC: Limits(volume_mm3=150, confidence=0.7, largest=10),
    Region.ET: Limits(volume_mm3=100, confidence=0.65, largest=10),
}
NO_LIMITS = dict.fromkeys(Region, Limits())


@dataclass(frozen=True, eq=False)
class Component:
    """One connected piece of a region. `mask` marks its voxels within `box` of the input."""

    region: Region
    volume_ml: float
    confidence: float
    box: Box
    mask: np.ndarray
    reason: str
    """Why it was removed."""


@dataclass(frozen=True)
class Filtered:
    """The masks that stay, each inside the one before it, and the components that do not."""

    masks: dict[Region, np.ndarray]
    candidates: list[Component]


def postprocess(
    probabilities: Mapping[Region, np.ndarray],
    voxel_mm3: float,
    limits: Mapping[Region, Limits] = LIMITS,
) -> Filtered:
    """Threshold and filter from the inside out; each region absorbs what was kept within it."""
    regions = [region for region in Region if region in probabilities]
    masks = {region: probabilities[region] >= THRESHOLD for region in regions}
    box = bounding_box(np.logical_or.reduce(list(masks.values())))
    candidates: list[Component] = []
    if 0 in shape_of(box):
        return Filtered(masks, candidates)
    inner = np.zeros_like(masks[regions[0]][box])
    for region in reversed(regions):
        kept = masks[region][box]
        kept |= inner
        labels, _ = ndimage.label(kept, np.ones((3, 3, 3)))
        volumes_mm3 = np.bincount(labels[kept]) * voxel_mm3
        confidences = _means(probabilities[region][box][kept], labels[kept])
        boxes = ndimage.find_objects(labels)
        protected = set(np.unique(labels[inner]))
        for label, reason in _failures(volumes_mm3, confidences, limits[region]).items():
            if label in protected:
                continue
            within = boxes[label - 1]
            mask = labels[within] == label
            kept[within] &= ~mask
            volume_ml, confidence = float(volumes_mm3[label]) / 1000, float(confidences[label])
            place = shifted(within, box)
            candidates.append(Component(region, volume_ml, confidence, place, mask, reason))
        inner = kept
    return Filtered(masks, sorted(candidates, key=lambda candidate: -candidate.volume_ml))


def _means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.bincount(labels, values) / np.maximum(np.bincount(labels), 1)


def _failures(volumes_mm3: np.ndarray, confidences: np.ndarray, limits: Limits) -> dict[int, str]:
    """The labels that miss a limit, and which."""
    reasons: dict[int, str] = {}
    passed = 0
    for label in np.argsort(-volumes_mm3[1:], kind="stable") + 1:
        if volumes_mm3[label] < limits.volume_mm3:
            reasons[label] = f"smaller than {limits.volume_mm3 / 1000:g} ml"
        elif confidences[label] < limits.confidence:
            reasons[label] = f"mean probability under {limits.confidence:g}"
        elif passed == limits.largest:
            reasons[label] = f"not among the {limits.largest} largest"
        else:
            passed += 1
    return reasons
