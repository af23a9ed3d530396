"""Rigid registration of two images by mutual information."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from tumorseg.measure.grid import Grid
from tumorseg.preprocess import grids

LEVER_MM = 35.0
"""Weighs turns against shifts. A head is nearly round, so at its true radius turns lag behind."""


@dataclass(frozen=True)
class Level:
    """One step from coarse to fine."""

    spacing_mm: float
    samples: int
    first_step_mm: float
    last_step_mm: float
    relaxation: float
    """What a step shrinks by when the search turns round."""


COARSE = Level(spacing_mm=6, samples=3000, first_step_mm=4, last_step_mm=0.4, relaxation=0.8)
FINE = Level(spacing_mm=2, samples=16000, first_step_mm=0.6, last_step_mm=0.03, relaxation=0.5)
MAX_ITERATIONS = 60
EDGE_SPACING_MM = 2.5
NUDGES = ((0, 0), (2, 0), (-2, 0), (0, 2), (0, -2))
"""In voxels, within the axial plane, where most scans are sharpest."""


def register_rigid(
    fixed: sitk.Image,
    moving: sitk.Image,
    starts: Iterable[sitk.Euler3DTransform] | None = None,
) -> sitk.Euler3DTransform:
    """The transform that takes a point of `fixed` to the same place in `moving`.

    Every start is tried on coarse images and the best is refined. By default there is one, which
    lays the centres of mass on each other. The same images always give the same transform.
    """
    fine = [
        grids.shrink(sitk.Cast(image, sitk.sitkFloat32), FINE.spacing_mm)
        for image in (fixed, moving)
    ]
    coarse = [grids.shrink(image, COARSE.spacing_mm) for image in fine]
    fine, coarse = [_clip(image) for image in fine], [_clip(image) for image in coarse]
    trials = [_optimise(coarse, start, COARSE) for start in starts or centred_starts(*coarse)]
    best, _ = min(trials, key=lambda trial: trial[1])
    return _optimise(fine, best, FINE)[0]


def centred_starts(
    fixed: sitk.Image, moving: sitk.Image, turns_degrees: Iterable[Iterable[float]] = ((0, 0, 0),)
) -> list[sitk.Euler3DTransform]:
    """Transforms that join the centres of mass, each turned about x, y and z."""
    centre, target = grids.centre_of_mass_mm(fixed), grids.centre_of_mass_mm(moving)
    return [
        sitk.Euler3DTransform(centre, *np.radians(list(turn)), target - centre)
        for turn in turns_degrees
    ]


def _clip(image: sitk.Image) -> sitk.Image:
    """A few bright voxels must not squeeze all tissue into one bin of the histogram."""
    values = sitk.GetArrayViewFromImage(image)
    low, high = np.percentile(values.ravel()[::7], [0.1, 99.8])
    return grids.like(np.clip(values, float(low), float(high)), image)


def _optimise(
    pair: list[sitk.Image], start: sitk.Euler3DTransform, level: Level
) -> tuple[sitk.Euler3DTransform, float]:
    """The nearest optimum, and its cost."""
    fixed, moving = pair
    method = sitk.ImageRegistrationMethod()
    # One work unit keeps the sums in order, so the result does not depend on the machine's cores.
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(level.samples / fixed.GetNumberOfPixels(), 1), seed=1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        level.first_step_mm, level.last_step_mm, MAX_ITERATIONS, level.relaxation, 1e-8
    )
    method.SetOptimizerScales([LEVER_MM**2] * 3 + [1.0] * 3)
    transform = sitk.Euler3DTransform(start)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(fixed, moving)
    except RuntimeError:  # ITK gives up where the images do not overlap
        return start, np.inf
    return transform, method.GetMetricValue()


def edge_agreement(
    fixed: sitk.Image, moving: sitk.Image, transform: sitk.Transform, brain: sitk.Image
) -> float:
    """How much better the edges deep in `brain`, a mask on `fixed`, match here than 5 mm away.

    About 0.3 for one head in any two contrasts, and about 0 for a wrong transform. Two people's
    brains share their coarse shape, which the subtraction removes.
    """
    corners = Grid.of(grids.crop(brain, brain, 0)).corners_mm
    grid = grids.empty_grid(corners.min(axis=0), corners.max(axis=0), EDGE_SPACING_MM)
    images = grids.resample(fixed, grid), grids.resample(moving, grid, transform)
    seen = grids.resample_mask(brain, grid) & (images[1] > 0)
    deep = ndimage.minimum_filter(sitk.GetArrayViewFromImage(seen), 9, mode="constant") > 0
    if not deep.any():
        return 0.0
    first, second = (sitk.GetArrayViewFromImage(image) for image in images)
    edges = _edges(first, deep)
    here, *beside = (_parallel(edges, _edges(np.roll(second, by, (1, 2)), deep)) for by in NUDGES)
    return here - float(np.mean(beside))


def _parallel(first: np.ndarray, second: np.ndarray) -> float:
    """1 if all edges are parallel, whichever side is the brighter; 0 if they are by chance."""
    by_chance = np.sum((first @ first.T) * (second @ second.T)) / first.shape[1]
    found = np.sum(np.sum(first * second, axis=0) ** 2)
    at_most = np.sum(np.sum(first**2, axis=0) * np.sum(second**2, axis=0))
    return float((found - by_chance) / max(at_most - by_chance, 1e-9))


def _edges(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Gradients, one in each column, of about length 1 at an edge and shorter in noise."""
    gradients = np.array([along[where] for along in np.gradient(values)])
    squares = np.sum(gradients**2, axis=0)
    return gradients / np.sqrt(squares + squares.mean() + 1e-30)
