"""Lesions as a radiologist lists them: side, volumes and axial diameters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tumorseg.measure.components import components
from tumorseg.measure.diameters import axial_diameters_mm
from tumorseg.measure.grid import Grid
from tumorseg.measure.placement import Placement
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region

BILATERAL_SHARE = 0.2
"""A lesion is on both sides when at least this much of it lies on each."""


@dataclass(frozen=True)
class Lesion:
    """One connected part of the tumour."""

    side: str | None
    """"left", "right" or "bilateral"; None where the study was not placed in the atlas."""
    centre_mm: tuple[float, ...]
    """The LPS point of its most central voxel, which always lies inside it."""
    volumes_ml: dict[Region, float | None]
    diameters_mm: dict[Region, tuple[float, float]]
    """Of each region that it holds: the longest axial diameter, and the longest across that."""
    at_least: bool
    """It reaches the edge of a sequence's field of view, so there may be more of it."""


@dataclass(frozen=True)
class Candidate:
    """A component that post-processing removed."""

    label: int
    """Its value in the image of candidates."""
    region: Region
    volume_ml: float
    probability: float
    reason: str
    side: str | None
    centre_mm: tuple[float, ...]


def find_lesions(segmentation: Segmentation, placement: Placement | None) -> tuple[Lesion, ...]:
    """The lesions of a segmentation in the home space, largest first."""
    grid = segmentation.grid
    fields = [placement.at_home(name) for name in placement.transforms] if placement else [grid]
    parts = sorted(components(segmentation.tumour), key=lambda part: -np.count_nonzero(part[1]))
    return tuple(
        _describe(
            Segmentation(
                {region: mask[box] & part for region, mask in segmentation.masks.items()},
                grid.cropped(box),
            ),
            placement,
            fields,
        )
        for box, part in parts
    )


def lesion_at(segmentation: Segmentation, point_mm: Sequence[float]) -> np.ndarray:
    """The mask of the lesion that holds an LPS point; empty if none does."""
    grid = segmentation.grid
    seed, mask = np.zeros(grid.shape, bool), np.zeros(grid.shape, bool)
    index = grid.indices(np.array(point_mm)).round().astype(int)
    seed[tuple(slice(n, n + 1) for n in index)] = np.all(index >= 0)
    for box, part in components(segmentation.tumour):
        if (part & seed[box]).any():
            mask[box] = part
    return mask


def locate(
    voxels_kji: np.ndarray, grid: Grid, placement: Placement | None
) -> tuple[str | None, tuple[float, ...]]:
    """The side and the centre of some voxels, as `Lesion` and `Candidate` state them."""
    points = grid.points(voxels_kji)
    centre = tuple(points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()].tolist())
    if placement is None or not placement.has_sides:
        return None, centre
    left = np.mean(placement.left_of_midline_mm(grid, voxels_kji) > 0)
    if BILATERAL_SHARE <= left <= 1 - BILATERAL_SHARE:
        return "bilateral", centre
    return "left" if left > 0.5 else "right", centre


def _describe(lesion: Segmentation, placement: Placement | None, fields: list[Grid]) -> Lesion:
    grid = lesion.grid
    # Side and centre need no more than a sample, which keeps fine grids quick.
    found = np.flatnonzero(lesion.tumour)
    sample = np.column_stack(np.unravel_index(found[:: 1 + found.size // 20_000], grid.shape))
    return Lesion(
        *locate(sample, grid, placement),
        volumes_ml=lesion.volumes_ml(),
        diameters_mm={
            region: axial_diameters_mm(mask, grid)
            for region, mask in lesion.masks.items()
            if mask.any()
        },
        at_least=_reaches_edge(grid.points(_row_ends(lesion.tumour)), fields),
    )


def _row_ends(mask: np.ndarray) -> np.ndarray:
    """The first and last voxel of each row: whatever the direction, the outermost is one."""
    rows = np.nonzero(mask.any(axis=2))
    first, last = mask[rows].argmax(axis=1), mask.shape[2] - 1 - mask[rows][:, ::-1].argmax(axis=1)
    return np.concatenate([np.column_stack([*rows, end]) for end in (first, last)])


def _reaches_edge(points_mm: np.ndarray, fields: list[Grid]) -> bool:
    """Whether any point lies in or beyond a field's outermost layer of voxels."""
    return any(
        np.any(abs(field.indices(points_mm) - middle) > middle - 0.5)
        for field in fields
        for middle in [(np.array(field.shape) - 1) / 2]
    )
