"""A mask's surface as BraTS 2023 defines it, and the 95% Hausdorff distance between two."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tumorseg.boxes import Box, bounding_box, corner
from tumorseg.measure.surfels import surfel_areas_mm2

SHARE = 0.95
CELL_SIZES_MM = (6.0, 2.0)


class Outline:
    """A mask made ready for scoring. Keep it for a mask that is scored again, as a reference is.

    `offset` is the index of the mask's first voxel, where it was cut from a larger array.
    """

    def __init__(self, mask: np.ndarray, spacing_kji: Sequence[float], offset: Any = 0) -> None:
        box = bounding_box(mask)
        self.voxels = mask[box].astype(bool)
        self.start = corner(box) + offset
        self.spacing_kji = tuple(map(float, spacing_kji))
        self.count = int(np.count_nonzero(self.voxels))

    @property
    def volume_mm3(self) -> float:
        return self.count * float(np.prod(self.spacing_kji))

    def shared_voxels(self, other: "Outline") -> int:
        mine, theirs = _common(self.start, self.voxels, other.start, other.voxels)
        return int(np.count_nonzero(self.voxels[mine] & other.voxels[theirs]))

    def hd95_mm(self, other: "Outline") -> float:
        """The larger of the two directed distances. Neither mask may be empty."""
        return other._distance_to(self, at_least_mm=self._distance_to(other))

    @cached_property
    def _codes(self) -> np.ndarray:
        """For each voxel corner, which of the eight voxels around it are inside; 0 if all are."""
        codes = np.pad(self.voxels.view(np.uint8), 1)
        codes = codes[:-1] + codes[1:] * np.uint8(16)
        codes = codes[:, :-1] + codes[:, 1:] * np.uint8(4)
        codes = codes[:, :, :-1] + codes[:, :, 1:] * np.uint8(2)
        return codes * (codes != 255)

    @cached_property
    def _area_mm2(self) -> float:
        return float(self._elements(self._codes)[1].sum())

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        points, _ = self._elements(self._codes)
        return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)

    def _elements(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places and areas of the surface elements among these codes."""
        found = np.flatnonzero(codes != 0)
        corners = np.column_stack(np.unravel_index(found, codes.shape)) + self.start
        return corners * self.spacing_kji, surfel_areas_mm2(self.spacing_kji)[codes.ravel()[found]]

    def _distance_to(self, other: "Outline", at_least_mm: float = 0.0) -> float:
        """The distance within which 95% of this surface's area lies from the other surface.

        Few elements need a search of their own. Those that lie on the other surface need none.
        For the rest, one search for a cell bounds the distances of all in it, and an element
        whose bounds lie wholly below or above those of the percentile cannot be the percentile.
        """
        apart = self._codes.copy()
        mine, theirs = _common(self.start, apart, other.start, other._codes)
        apart[mine] *= other._codes[theirs] == 0
        points, areas = self._elements(apart)
        wanted_mm2 = areas.sum() - (1 - SHARE) * self._area_mm2
        if wanted_mm2 <= 0:
            return at_least_mm
        for cell_mm in CELL_SIZES_MM:
            lower, upper = _distance_bounds(points, other._tree, cell_mm)
            most = _reaching(upper, areas, wanted_mm2)
            if most <= at_least_mm:
                return at_least_mm
            nearer = upper < _reaching(lower, areas, wanted_mm2)
            wanted_mm2 -= areas[nearer].sum()
            undecided = ~nearer & (lower <= most)
            points, areas = points[undecided], areas[undecided]
        return max(at_least_mm, _reaching(other._tree.query(points)[0], areas, wanted_mm2))


def _distance_bounds(points: np.ndarray, tree: Any, cell_mm: float) -> tuple[np.ndarray, ...]:
    """No point is nearer than its cell's probe allows, or farther than the probe's nearest."""
    cells = (points / cell_mm).astype(np.int64) @ np.array([1 << 42, 1 << 21, 1])
    _, first, cell_of = np.unique(cells, return_index=True, return_inverse=True)
    probes = points[first]
    distances, nearest = tree.query(probes)
    lower = distances[cell_of] - _lengths(points - probes[cell_of])
    upper = _lengths(points - tree.data[nearest][cell_of])
    rounding_mm = 1e-9
    return lower - rounding_mm, upper + rounding_mm


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _reaching(distances: np.ndarray, areas: np.ndarray, wanted_mm2: float) -> float:
    """The first distance at which the elements up to it have the wanted area."""
    order = np.argsort(distances)
    rank = int(np.searchsorted(np.cumsum(areas[order]), wanted_mm2))
    return float(distances[order[min(rank, len(order) - 1)]])


def _common(
    start: np.ndarray, array: np.ndarray, other_start: np.ndarray, other: np.ndarray
) -> tuple[Box, Box]:
    """The part that two placed arrays share, as a box into each."""
    low = np.maximum(start, other_start)
    high = np.maximum(low, np.minimum(start + array.shape, other_start + other.shape))
    return (
        tuple(map(slice, low - start, high - start)),
        tuple(map(slice, low - other_start, high - other_start)),
    )
