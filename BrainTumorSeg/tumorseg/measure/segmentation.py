"""Tumour regions together with the grid that they lie on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import SimpleITK as sitk

from tumorseg.boxes import bounding_box, enclosing, grown
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import BRATS_2023, Masks, to_labels, to_masks
from tumorseg.measure.terminology import CAVITY
from tumorseg.regions import Region


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Nested regions on a grid."""

    masks: Masks
    grid: Grid
    reading: str = ""
    """For one that came from a file: how its values were understood, in words."""
    cropped: bool = False
    """The file may have left out empty space, so beyond the grid there is no tumour either."""
    cavity: np.ndarray | None = None
    """A resection cavity, which is part of no region."""

    @property
    def tumour(self) -> np.ndarray:
        """The outermost region that was assessed, which holds the others."""
        return next(self.masks[region] for region in Region if region in self.masks)

    @property
    def segments(self) -> dict[str, np.ndarray]:
        """The regions and any cavity, by the names that they have in files."""
        regions = {str(region): mask for region, mask in self.masks.items()}
        return regions if self.cavity is None else regions | {CAVITY: self.cavity}

    def volumes_ml(self) -> dict[Region, float | None]:
        """Every region's volume: None, never 0, for one that was not assessed."""
        return dict.fromkeys(Region) | {
            region: self.grid.volume_ml(mask) for region, mask in self.masks.items()
        }

    def moved(self, rigid: sitk.Transform) -> Self:
        """The same voxels, placed where a rigid transform takes them."""
        return replace(self, grid=self.grid.moved(rigid))

    def on(self, grid: Grid) -> Self:
        """The regions on another grid of the same space, each voxel from its nearest."""
        if grid == self.grid:
            return self
        masks = to_masks(self._labels_on(grid), BRATS_2023)
        masks = {region: masks[region] for region in self.masks}
        cavity = None if self.cavity is None else grid.sample(self.grid.image(self.cavity)) > 0
        return replace(self, masks=masks, grid=grid, cavity=cavity)

    def with_room_for(self, other: "Segmentation") -> Self:
        """A cropped segmentation with as much of its empty space as the other's tumour needs."""
        needed = other.grid.cropped(bounding_box(other.tumour))
        if not self.cropped or 0 in needed.size:
            return self
        whole = tuple(slice(0, length) for length in self.grid.shape)
        return self.on(self.grid.cropped(enclosing([whole, self.grid.box_around(needed)])))

    def _labels_on(self, grid: Grid) -> np.ndarray:
        """Only the box around the tumour is resampled: it is a small part of most grids."""
        labels = np.zeros(grid.shape, np.uint8)
        source = bounding_box(self.tumour)
        part = self.grid.cropped(source)
        target = grown(grid.box_around(part), 0, grid.shape)
        if self.tumour[source].size and labels[target].size:
            cropped = to_labels({region: mask[source] for region, mask in self.masks.items()})
            labels[target] = grid.cropped(target).sample(part.image(cropped))
        return labels
