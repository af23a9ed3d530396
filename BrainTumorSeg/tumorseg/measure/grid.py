"""Where an array's voxels lie in the patient."""

from dataclasses import dataclass, replace
from itertools import product
from math import ceil, floor
from typing import Any, Self

import numpy as np
import SimpleITK as sitk

from tumorseg.boxes import Box, corner

LATTICE_TOLERANCE = 0.05
"""In voxels. Headers store geometry in single precision, or as short decimal text."""


@dataclass(frozen=True)
class Grid:
    """An image's geometry as SimpleITK states it: ijk order, LPS millimetres."""

    size: tuple[int, ...]
    spacing_mm: tuple[float, ...] = (1.0, 1.0, 1.0)
    origin_mm: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)

    @classmethod
    def of(cls, image: sitk.Image) -> Self:
        return cls(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return cls(**{name: tuple(value) for name, value in values.items()})

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def spacing_kji(self) -> tuple[float, ...]:
        return self.spacing_mm[::-1]

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.steps_mm))) / 1000

    @property
    def steps_mm(self) -> np.ndarray:
        """One row for each of k, j and i: the way from a voxel to the next."""
        return (np.reshape(self.direction, (3, 3)) * self.spacing_mm).T[::-1]

    @property
    def centre_mm(self) -> np.ndarray:
        return self.points((np.array(self.shape) - 1) / 2)

    @property
    def corners_mm(self) -> np.ndarray:
        """The centres of the eight corner voxels."""
        return self.points(np.array(list(product(*((0, n - 1) for n in self.shape)))))

    def volume_ml(self, mask: np.ndarray) -> float:
        return round(int(np.count_nonzero(mask)) * self.voxel_ml, 6)

    def points(self, indices_kji: np.ndarray) -> np.ndarray:
        return indices_kji @ self.steps_mm + self.origin_mm

    def indices(self, points_mm: np.ndarray) -> np.ndarray:
        """Continuous kji indices."""
        return (points_mm - np.array(self.origin_mm)) @ np.linalg.inv(self.steps_mm)

    def image(self, array: np.ndarray) -> sitk.Image:
        """An image of a kji array; a fourth axis becomes the components of each voxel."""
        voxels = array.view(np.uint8) if array.dtype == bool else array
        return self.holding(sitk.GetImageFromArray(voxels, isVector=array.ndim == 4))

    def holding(self, image: sitk.Image) -> sitk.Image:
        """The image itself, moved onto this grid."""
        image.SetSpacing(self.spacing_mm)
        image.SetOrigin(self.origin_mm)
        image.SetDirection(self.direction)
        return image

    def sample(self, image: sitk.Image, interpolator: int = sitk.sitkNearestNeighbor) -> np.ndarray:
        """The image's values at this grid's voxels, and 0 beyond the image."""
        geometry = self.origin_mm, self.spacing_mm, self.direction
        return sitk.GetArrayFromImage(
            sitk.Resample(image, self.size, sitk.Transform(), interpolator, *geometry)
        )

    def cropped(self, box: Box) -> Self:
        origin = self.points(corner(box))
        size = tuple(int(side.stop - side.start) for side in reversed(box))
        return replace(self, size=size, origin_mm=tuple(origin.tolist()))

    def box_around(self, other: "Grid") -> Box:
        """The indices that `other` covers. They may go beyond this grid's own."""
        half_voxel = np.abs(other.steps_mm @ np.linalg.inv(self.steps_mm)).sum(axis=0) / 2
        corners = self.indices(other.corners_mm)
        low, high = corners.min(axis=0) - half_voxel, corners.max(axis=0) + half_voxel
        return tuple(slice(floor(a), ceil(b) + 1) for a, b in zip(low, high, strict=True))

    def moved(self, rigid: sitk.Transform) -> Self:
        """The same voxels after each of their points has gone through a rigid transform."""
        origin = rigid.TransformPoint(self.origin_mm)
        tips = self.origin_mm + np.reshape(self.direction, (3, 3)).T
        axes = np.array([rigid.TransformPoint(tip.tolist()) for tip in tips]) - origin
        return replace(self, origin_mm=origin, direction=tuple(axes.T.ravel().tolist()))

    def same_voxels(self, other: "Grid") -> bool:
        """Whether `other` is this whole grid, in any order of the axes."""
        return self.shares_voxels(other) and other.shares_voxels(self)

    def shares_voxels(self, other: "Grid") -> bool:
        """Whether `other` is this grid or a part of it, in any order of the axes."""
        steps = other.steps_mm @ np.linalg.inv(self.steps_mm)
        corners = self.indices(other.corners_mm)
        return bool(
            np.allclose(np.sort(abs(steps)), [0, 0, 1], atol=1e-3)
            and np.allclose(corners, corners.round(), atol=LATTICE_TOLERANCE)
            and np.all((corners > -0.5) & (corners < np.array(self.shape) - 0.5))
        )
