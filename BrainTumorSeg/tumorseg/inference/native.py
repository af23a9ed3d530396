"""From probabilities in atlas space to regions on the patient's own grid."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from tumorseg.boxes import Box, bounding_box, grown
from tumorseg.inference.ensemble import Prediction
from tumorseg.inference.postprocess import LIMITS, NO_LIMITS, THRESHOLD, Component, postprocess
from tumorseg.measure.grid import Grid
from tumorseg.measure.lesions import Candidate, locate
from tumorseg.measure.placement import Placement
from tumorseg.measure.segmentation import Segmentation
from tumorseg.options import ATLAS_SPACE
from tumorseg.sequences import Sequence

LEAST_UNCERTAINTY = 0.01
"""Less than this is written as none, which keeps the file small and quick to compress."""
LEAST_BEYOND_ML = 0.5


@dataclass(frozen=True, eq=False)
class Findings:
    """All on the grid of the placement's home sequence."""

    segmentation: Segmentation
    uncertainty: sitk.Image
    candidates: tuple[Candidate, ...]
    candidate_labels: sitk.Image
    warnings: tuple[str, ...]


def on_patient_grid(prediction: Prediction, placement: Placement, filtered: bool) -> Findings:
    """Interpolate the probabilities, and only then threshold them, so that outlines stay smooth."""
    home = placement.grids[placement.home]
    in_atlas = home.moved(placement.between(placement.home, ATLAS_SPACE))
    box = _box_above(THRESHOLD, list(prediction.probabilities.values()), in_atlas)
    probabilities = {
        region: in_atlas.cropped(box).sample(image, sitk.sitkLinear)
        for region, image in prediction.probabilities.items()
    }
    kept = postprocess(probabilities, home.voxel_ml * 1000, LIMITS if filtered else NO_LIMITS)
    masks = {region: _pasted(mask, box, home) for region, mask in kept.masks.items()}
    candidates, labels = _candidates(kept.candidates, home.cropped(box), placement)
    return Findings(
        Segmentation(masks, home),
        home.image(_uncertainty(prediction.uncertainty, in_atlas)),
        candidates,
        home.image(_pasted(labels, box, home)),
        _beyond(prediction, in_atlas, placement.home),
    )


def _beyond(prediction: Prediction, field: Grid, home: Sequence) -> tuple[str, ...]:
    """Other sequences may show tumour where the patient's grid has no voxels to hold it."""
    outermost = next(iter(prediction.probabilities.values()))
    grid, found = Grid.of(outermost), sitk.GetArrayViewFromImage(outermost) >= THRESHOLD
    box = bounding_box(found)
    indices = field.indices(grid.cropped(box).points(np.argwhere(found[box])))
    outside = np.any((indices < -0.5) | (indices > np.array(field.shape) - 0.5), axis=1)
    volume_ml = np.count_nonzero(outside) * grid.voxel_ml
    if volume_ml < LEAST_BEYOND_ML:
        return ()
    return (
        f"About {volume_ml:.1f} ml of likely tumour lies outside the field of view of "
        f"{home.label}, and is in no segment or volume. Run without {home.label} to see it",
    )


def _box_above(level: float, images: list[sitk.Image], grid: Grid) -> Box:
    """The part of `grid` in which any of these images may reach the level; never empty."""
    above = np.logical_or.reduce([sitk.GetArrayViewFromImage(image) >= level for image in images])
    part = Grid.of(images[0]).cropped(grown(bounding_box(above), 1, above.shape))
    box = grown(grid.box_around(part), 0, grid.shape)
    return box if min(grid.cropped(box).size) > 0 else (slice(0, 1),) * 3


def _pasted(values: np.ndarray, box: Box, grid: Grid) -> np.ndarray:
    whole = np.zeros(grid.shape, values.dtype)
    whole[box] = values
    return whole


def _uncertainty(image: sitk.Image, grid: Grid) -> np.ndarray:
    box = _box_above(LEAST_UNCERTAINTY, [image], grid)
    values = grid.cropped(box).sample(image, sitk.sitkLinear)
    return _pasted(values * (values >= LEAST_UNCERTAINTY), box, grid)


def _candidates(
    removed: list[Component], grid: Grid, placement: Placement
) -> tuple[tuple[Candidate, ...], np.ndarray]:
    """Numbered from the largest. Where one lies within another, its voxels carry its own number."""
    labels = np.zeros(grid.shape, np.min_scalar_type(len(removed)))
    candidates = []
    for label, part in enumerate(removed, start=1):
        labels[part.box][part.mask] = label
        side, centre_mm = locate(np.argwhere(part.mask), grid.cropped(part.box), placement)
        volume_ml, probability = round(part.volume_ml, 6), round(part.confidence, 3)
        candidates.append(
            Candidate(label, part.region, volume_ml, probability, part.reason, side, centre_mm)
        )
    return tuple(candidates), labels
