"""Images on grids: shrinking, cropping and resampling."""

import numpy as np
import SimpleITK as sitk

from tumorseg.boxes import bounding_box, grown
from tumorseg.measure.grid import Grid


def like(array: np.ndarray, grid: sitk.Image) -> sitk.Image:
    """An array as an image on this image's grid. Booleans become 0 and 1."""
    return Grid.of(grid).image(array)


def empty_grid(low_mm: np.ndarray, high_mm: np.ndarray, spacing_mm: float) -> sitk.Image:
    """A grid along the patient's axes (LPS) from one corner voxel to the other."""
    size = np.ceil((high_mm - low_mm) / spacing_mm - 1e-3).astype(int) + 1
    grid = sitk.Image(size.tolist(), sitk.sitkUInt8)
    grid.SetOrigin(low_mm.tolist())
    grid.SetSpacing([spacing_mm] * 3)
    return grid


def shrink(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    """Average whole blocks of voxels, to about this spacing, and order the axes as LPS.

    The answer is the same however the file ordered its axes.
    """
    size = np.array(image.GetSize())
    factors = np.round(spacing_mm / np.array(image.GetSpacing()) - 1e-3)
    factors = factors.clip(1, np.maximum(size // 8, 1)).astype(int)
    # Voxels that fill no block are dropped from the end, so start a reversed axis later.
    axes = np.reshape(image.GetDirection(), (3, 3))
    skipped = size % factors * (axes[abs(axes).argmax(axis=0), range(3)] < 0)
    if skipped.any():
        image = sitk.Crop(image, skipped.tolist())
    small = sitk.DICOMOrient(sitk.BinShrink(image, factors.tolist()), "LPS")
    # Headers are in single precision, and their last digits would send a search down another path.
    small.SetOrigin(_snapped(small.GetOrigin(), 2**-5))
    small.SetSpacing(_snapped(small.GetSpacing(), 2**-12))
    small.SetDirection(_snapped(small.GetDirection(), 2**-12))
    return small


def _snapped(values: tuple[float, ...], step: float) -> list[float]:
    """Multiples of the step. They part off centre, since round numbers often lie half-way."""
    return (np.floor(np.divide(values, step) + 0.4337) * step).tolist()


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
    whole = sitk.Image((1, 1, 1), sitk.sitkUInt8) + 1
    whole.SetDirection(image.GetDirection())
    whole.SetSpacing(np.multiply(image.GetSize(), image.GetSpacing()))
    whole.SetOrigin(Grid.of(image).centre_mm)
    return resample(whole, grid, transform, sitk.sitkNearestNeighbor)


def centre_of_mass_mm(image: sitk.Image) -> np.ndarray:
    """Of the positive values; the grid's centre if there is none."""
    weights = np.maximum(sitk.GetArrayViewFromImage(image), 0)
    profiles = [weights.sum(axis=others) + 1e-12 for others in ((1, 2), (0, 2), (0, 1))]
    return Grid.of(image).points(np.array([np.average(range(len(p)), weights=p) for p in profiles]))


def points_mm(mask: sitk.Image, count: int = 200) -> np.ndarray:
    """About this many of the mask's voxels, evenly spread, one in each row."""
    inside = sitk.GetArrayViewFromImage(mask)
    found = np.flatnonzero(inside)
    sample = np.unravel_index(found[:: 1 + found.size // count], inside.shape)
    return Grid.of(mask).points(np.column_stack(sample))


def volume_ml(mask: sitk.Image) -> float:
    """The volume of the voxels that are not 0."""
    return int(np.count_nonzero(sitk.GetArrayViewFromImage(mask))) * Grid.of(mask).voxel_ml


def overlap(first: sitk.Image, second: sitk.Image) -> float:
    """The Dice coefficient of two 0/1 masks on one grid; 0 if both are empty."""
    return 2 * volume_ml(first & second) / max(volume_ml(first) + volume_ml(second), 1e-9)


def crop(image: sitk.Image, mask: sitk.Image, margin: int) -> sitk.Image:
    """The part of the image within some voxels of a mask on the same grid; all if that is empty."""
    inside = sitk.GetArrayViewFromImage(mask)
    return image[grown(bounding_box(inside), margin, inside.shape)[::-1]] if inside.any() else image


def carried(image: sitk.Image, rigid: sitk.Transform) -> sitk.Image:
    """The same voxels, placed where a rigid transform takes them. Nothing is interpolated."""
    return Grid.of(image).moved(rigid).image(sitk.GetArrayViewFromImage(image))


def box_around(masks: list[sitk.Image], lattice: Grid, margin_mm: float) -> sitk.Image:
    """The 1 mm LPS grid that holds these masks and has a voxel at the lattice's origin."""
    points = np.concatenate([points_mm(mask, 50_000) for mask in masks]) - lattice.origin_mm
    margin_mm += max(max(mask.GetSpacing()) for mask in masks) + 2  # the points are only a sample
    low, high = np.floor(points.min(axis=0) - margin_mm), np.ceil(points.max(axis=0) + margin_mm)
    return empty_grid(low + lattice.origin_mm, high + lattice.origin_mm, 1.0)
