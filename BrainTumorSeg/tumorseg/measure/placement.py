"""How a study's sequences lie to each other and to the atlas."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import SimpleITK as sitk

from tumorseg.measure.grid import Grid
from tumorseg.options import ATLAS_SPACE
from tumorseg.sequences import GRID_PREFERENCE, Sequence


def is_turned_round(rigid: sitk.Transform) -> bool:
    """Whether it turns by over 120 degrees, which no head does in a scanner's coordinates."""
    return bool(np.trace([rigid.TransformVector(axis, (0, 0, 0)) for axis in np.eye(3)]) < 0)


@dataclass(frozen=True, eq=False)
class Placement:
    """A space is a sequence or "atlas". Results lie in the `home` sequence's space."""

    grids: Mapping[str, Grid]
    """Of every space."""
    transforms: Mapping[Sequence, sitk.Transform]
    """Rigid; each takes an atlas point to its sequence's point."""

    @classmethod
    def of(
        cls,
        images: Mapping[Sequence, sitk.Image],
        transforms: Mapping[Sequence, sitk.Transform],
        atlas: sitk.Image,
    ) -> Self:
        """From the sequences on their own grids, and any image on the atlas's whole grid."""
        grids = {str(sequence): Grid.of(image) for sequence, image in images.items()}
        return cls(grids | {ATLAS_SPACE: Grid.of(atlas)}, transforms)

    @property
    def home(self) -> Sequence:
        return next(sequence for sequence in GRID_PREFERENCE if sequence in self.transforms)

    @property
    def has_sides(self) -> bool:
        """A header that has the head back to front or upside down may as well mirror it."""
        return not is_turned_round(self.transforms[self.home])

    def between(self, source: str, target: str) -> sitk.Transform:
        """What takes a point of one space to the same anatomy in another."""
        transform = sitk.CompositeTransform(3)
        # The transform added last is applied first.
        if target not in (source, ATLAS_SPACE):
            transform.AddTransform(self.transforms[Sequence(target)])
        if source not in (target, ATLAS_SPACE):
            transform.AddTransform(self.transforms[Sequence(source)].GetInverse())
        return transform

    def at_home(self, space: str) -> Grid:
        """The grid of a space, laid over the home sequence."""
        return self.grids[space].moved(self.between(space, self.home))

    def left_of_midline_mm(self, grid: Grid, indices_kji: np.ndarray) -> np.ndarray:
        """For voxels in the home space; negative on the right. Atlases centre the midline."""
        points = grid.moved(self.between(self.home, ATLAS_SPACE)).points(indices_kji)
        return points[:, 0] - self.grids[ATLAS_SPACE].centre_mm[0]
