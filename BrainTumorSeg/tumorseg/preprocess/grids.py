"""Images on grids: shrinking, cropping, resampling, and where their voxels lie."""

import itertools

import numpy as np
import SimpleITK as sitk


def like(array: np.ndarray, grid: sitk.Image) -> sitk.Image:
    """An array as an image on this grid. Booleans become 0 and 1."""
    image = sitk.GetImageFromArray(array.view(np.uint8) if array.dtype == bool else array)
    image.CopyInformation(grid)
    return image


def empty_grid(low_mm: np.ndarray, high_mm: np.ndarray, spacing_mm: float) -> sitk.Image:
    """A grid along the patient's axes (LPS) from one corner voxel to the other."""
    size = np.ceil((high_mm - low_mm) / spacing_mm - 1e-3).astype(int) + 1
    grid = sitk.Image(size.tolist(), sitk.sitkUInt8)
    grid.SetOrigin(low_mm.tolist())
    grid.SetSpacing([spacing_mm] * 3)
    return grid


def shrink(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    """Average whole blocks of voxels, to about this spacing. Coarser axes stay as they are."""
    factors = [
        int(np.clip(round(spacing_mm / step), 1, max(count // 8, 1)))
        for step, count in zip(image.GetSpacing(), image.GetSize(), strict=True)
    ]
    return sitk.BinShrink(image, factors) if max(factors) > 1 else image


def resample(
    image: sitk.Image,
    grid: sitk.Image,
    transform: sitk.Transform | None = None,
    interpolator: int = sitk.sitkLinear,
) -> sitk.Image:
    """The image on `grid`, 0 outside. The transform takes a point of the grid to the image."""
    return sitk.Resample(image, grid, transform or sitk.Transform(), interpolator)


def resample_mask(
    mask: sitk.Image, grid: sitk.Image, transform: sitk.Transform | None = None
) -> sitk.Image:
    """A 0/1 mask on `grid`, with a smooth outline in place of the old grid's steps."""
    return resample(mask * 255, grid, transform) > 127


def field_of_view(
    image: sitk.Image, grid: sitk.Image, transform: sitk.Transform | None = None
) -> sitk.Image:
    """1 where a voxel of `grid` lies inside the image."""
    ones = sitk.Image(image.GetSize(), sitk.sitkUInt8) + 1
    ones.CopyInformation(image)
    return resample(ones, grid, transform, sitk.sitkNearestNeighbor)


def axes_mm(image: sitk.Image) -> np.ndarray:
    """The matrix whose columns are one step along i, j and k."""
    return np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()


def points_mm(image: sitk.Image, ijk: np.ndarray) -> np.ndarray:
    """Where these voxels lie, one in each row."""
    return ijk @ axes_mm(image).T + image.GetOrigin()


def corners_mm(image: sitk.Image) -> np.ndarray:
    """The centres of the eight corner voxels."""
    ends = [(0, count - 1) for count in image.GetSize()]
    return points_mm(image, np.array(list(itertools.product(*ends))))


def centre_of_mass_mm(image: sitk.Image) -> np.ndarray:
    """Of the positive values; the grid's centre if there is none."""
    weights = np.maximum(sitk.GetArrayViewFromImage(image), 0).T + 1e-12
    profiles = [weights.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    return points_mm(image, np.array([np.average(range(len(p)), weights=p) for p in profiles]))


def volume_ml(mask: sitk.Image) -> float:
    """The volume of the voxels that are not 0."""
    count = np.count_nonzero(sitk.GetArrayViewFromImage(mask))
    return float(count * np.prod(mask.GetSpacing()) / 1000)


def crop(image: sitk.Image, mask: sitk.Image, margin_mm: float) -> sitk.Image:
    """The part of the image around a mask on the same grid; all of it if the mask is empty."""
    inside = sitk.GetArrayViewFromImage(mask).T
    box = []
    for others, step in zip(((1, 2), (0, 2), (0, 1)), image.GetSpacing(), strict=True):
        filled, margin = np.flatnonzero(inside.any(axis=others)), round(margin_mm / step)
        if not filled.size:
            return image
        box.append(slice(max(int(filled[0]) - margin, 0), int(filled[-1]) + margin + 1))
    return image[box]
