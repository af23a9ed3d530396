"""A first, coarse look at an image: where its brain is, and whether the skull is still on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from tumorseg.devices import CPU, Device
from tumorseg.preprocess import grids
from tumorseg.preprocess.extraction import brain_mask, brain_probability
from tumorseg.sequences import Sequence

SPACING_MM = 2.0
SCALP_BEYOND_MM = 4.0
MOST_LEFTOVER = 0.06
"""Tissue clear of the brain, as a share of the brain. A scalp alone is above 0.2."""


@dataclass(frozen=True, eq=False)
class Scout:
    """It steers registration and the checks, and never touches what the tumour models see."""

    image: sitk.Image
    """At about 2 mm."""
    probability: sitk.Image
    """Of being brain, on a grid of its own."""

    @cached_property
    def brain(self) -> sitk.Image:
        """0 or 1, on the grid of `image`."""
        return brain_mask(self.probability, self.image)

    @cached_property
    def brain_ml(self) -> float:
        return grids.volume_ml(self.brain)

    @cached_property
    def tissue_level(self) -> float:
        """The brain's median intensity."""
        values = sitk.GetArrayViewFromImage(self.image)[sitk.GetArrayViewFromImage(self.brain) > 0]
        return float(np.median(values)) if values.size else 0.0

    @cached_property
    def stripped(self) -> bool:
        """A black background proves nothing, so look for a scalp."""
        reach = 1 + 2 * np.ceil(SCALP_BEYOND_MM / np.array(self.image.GetSpacing()[::-1]))
        brain = sitk.GetArrayViewFromImage(self.brain)
        near = ndimage.maximum_filter(brain, reach.astype(int))
        tissue = sitk.GetArrayViewFromImage(self.image) > 0.1 * self.tissue_level
        return bool(np.count_nonzero(tissue & (near == 0)) < MOST_LEFTOVER * brain.sum())

    def brain_only(self) -> sitk.Image:
        """The image, black outside the brain."""
        return self.image if self.stripped else sitk.Mask(self.image, self.brain)

    def seen(self, grid: sitk.Image, transform: sitk.Transform) -> sitk.Image:
        """The field of view on another grid, without the black slices that pad some slabs."""
        return grids.field_of_view(grids.crop(self.image, self.image > 0, 0), grid, transform)

    def outlined(self, mask: sitk.Image) -> Self:
        """The same image with another opinion of where its brain is."""
        return replace(self, probability=sitk.Cast(mask, sitk.sitkFloat32))


def scout(image: sitk.Image, device: Device = CPU) -> Scout:
    """Look at an image of any contrast with the built-in network."""
    small = grids.shrink(image, SPACING_MM)
    return Scout(small, brain_probability(small, "builtin", device))


def whole_brains(scouts: Mapping[Sequence, Scout], share: float = 0.88) -> list[Sequence]:
    """The sequences with at least this share of the largest brain found, in the usual order."""
    most_ml = max(scout.brain_ml for scout in scouts.values())
    return [s for s in Sequence if s in scouts and scouts[s].brain_ml >= share * most_ml]
