"""From a header's matrix to an image whose axes are at right angles."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

MAX_VOXELS = 2**29
"""1024 x 1024 x 512. A 0.5 mm scan of the whole head has a sixth of that."""

_NEGLIGIBLE_SHEAR_MM = 0.1


class UnreadableError(Exception):
    """What is wrong with an image, worded to follow its name: "is cut short"."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Where voxels lie: `axes` has one LPS step in millimetres per column, for i, j and k."""

    size: tuple[int, ...]
    axes: np.ndarray
    origin: np.ndarray

    def __post_init__(self) -> None:
        require_within_limit(self.size)
        finite = np.isfinite(self.axes).all() and np.isfinite(self.origin).all()
        if not finite or abs(np.linalg.det(self.axes)) <= 0.1 * math.prod(self.spacing_mm):
            raise UnreadableError("has no valid voxel size and orientation in its header")

    @property
    def spacing_mm(self) -> tuple[float, ...]:
        return tuple(np.linalg.norm(self.axes, axis=0).tolist())

    @property
    def square_axes(self) -> np.ndarray:
        """The axes at right angles that keep the plane of the slices."""
        rotation, triangle = np.linalg.qr(self.axes)
        return rotation * np.diag(triangle)

    @property
    def sheared(self) -> bool:
        drift_mm = np.abs(self.axes - self.square_axes) @ self.size
        return bool(drift_mm.max() > _NEGLIGIBLE_SHEAR_MM)

    @property
    def remark(self) -> str:
        return "has sheared axes and is resampled onto square ones" if self.sheared else ""


def require_within_limit(size: tuple[int, ...]) -> None:
    """Refuse an image by its header, before anything is allocated."""
    if min(size, default=0) < 1:
        raise UnreadableError("is empty")
    if math.prod(size) > MAX_VOXELS:
        shape = " x ".join(map(str, size))
        raise UnreadableError(f"has {shape} voxels, more than the limit of {MAX_VOXELS:,}")


def place(voxels: np.ndarray, grid: Grid) -> sitk.Image:
    """Put kji voxels on their grid. Few tools can store shear, so it is resampled away."""
    image = sitk.GetImageFromArray(voxels, isVector=False)
    if not grid.sheared:
        return _oriented(image, grid.square_axes, grid.origin)
    corners = np.array(list(itertools.product(*((0, side - 1) for side in grid.size))))
    reach = corners @ np.linalg.solve(grid.square_axes, grid.axes).T
    first, last = np.floor(reach.min(axis=0) + 1e-3), np.ceil(reach.max(axis=0) - 1e-3)
    size = tuple(int(side) for side in last - first + 1)
    require_within_limit(size)
    target = sitk.Image(size, image.GetPixelID())
    target = _oriented(target, grid.square_axes, grid.origin + grid.square_axes @ first)
    # Blending the labels of a mask would invent others.
    interpolator = sitk.sitkNearestNeighbor if len(np.unique(voxels)) <= 16 else sitk.sitkLinear
    return sitk.Resample(
        _oriented(image, grid.axes, grid.origin), target, interpolator=interpolator
    )


def _oriented(image: sitk.Image, axes: np.ndarray, origin: np.ndarray) -> sitk.Image:
    spacing = np.linalg.norm(axes, axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((axes / spacing + 0.0).ravel().tolist())
    image.SetOrigin(origin.tolist())
    return image
