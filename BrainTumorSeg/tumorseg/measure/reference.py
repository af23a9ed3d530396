"""Which space a reference was drawn in."""

from itertools import combinations

import numpy as np

from tumorseg.boxes import bounding_box, grown
from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.placement import Placement
from tumorseg.measure.segmentation import Segmentation
from tumorseg.options import ATLAS_SPACE

DOUBT_MM = 2.0
"""Spaces that agree this well at the tumour are one, as far as registration can tell."""
IN_ATLAS_MM = 20.0
"""A study that lies this near the atlas by its headers alone may have come in its space."""


def place_reference(
    reference: Segmentation, placement: Placement, space: str | None = None
) -> tuple[Segmentation, str]:
    """The reference on its own voxels, laid over the home sequence, and the space assumed."""
    space = space or _only_space(reference, placement, "the reference", "--reference-space")
    return _placed(reference, placement, space, "the reference"), space


def place_segmentation(
    segmentation: Segmentation, placement: Placement, space: str | None = None
) -> Segmentation:
    """The same for a result. One on the home sequence's grid was made there, so it stays."""
    if not space and placement.home in _spaces_of(segmentation.grid, placement):
        return segmentation
    space = space or _only_space(segmentation, placement, "the segmentation", "--space")
    return _placed(segmentation, placement, space, "the segmentation")


def require_overlap(segmentation: Segmentation, grid: Grid, name: str, other: str) -> None:
    """Refuse to compare what lies in different places: that is a wrong file, not a Dice of 0."""
    shared = grid.cropped(grown(grid.box_around(segmentation.grid), 0, grid.shape))
    if 0 in shared.size:
        raise InputError(f"{name} lies wholly outside {other}; is it of the same scan?")


def _placed(drawn: Segmentation, placement: Placement, space: str, name: str) -> Segmentation:
    if space not in placement.grids:
        raise InputError(f"{name} cannot lie in the space of {space}, which the study lacks")
    placed = drawn.moved(placement.between(space, placement.home))
    require_overlap(placed, placement.grids[placement.home], name, "the study")
    return placed


def _only_space(drawn: Segmentation, placement: Placement, name: str, option: str) -> str:
    spaces = _spaces_of(drawn.grid, placement) or _sequences(placement)
    if spaces == [ATLAS_SPACE] and _came_in_atlas_space(placement):
        spaces = [*_sequences(placement), ATLAS_SPACE]
    tumour = drawn.grid.cropped(bounding_box(drawn.tumour))
    readings = [tumour.moved(placement.between(s, placement.home)).corners_mm for s in spaces]
    apart_mm = max(
        (np.linalg.norm(a - b, axis=1).mean() for a, b in combinations(readings, 2)), default=0
    )
    if apart_mm > DOUBT_MM and 0 not in tumour.size:
        raise InputError(
            f"{name} may have been drawn on {' or '.join(spaces)}, which lie up to "
            f"{apart_mm:.0f} mm apart; say which with {option}"
        )
    return spaces[0]


def _came_in_atlas_space(placement: Placement) -> bool:
    """As a cropped or resampled BraTS case does. Its labels then overlay it as they are."""
    atlas = placement.grids[ATLAS_SPACE]
    middle = atlas.cropped(tuple(slice(side // 4, side - side // 4) for side in atlas.shape))
    moved = middle.moved(placement.between(ATLAS_SPACE, placement.home))
    return bool(np.linalg.norm(moved.corners_mm - middle.corners_mm, axis=1).mean() < IN_ATLAS_MM)


def _spaces_of(grid: Grid, placement: Placement) -> list[str]:
    """Those whose whole grid this is, or else those that it is a part of.

    A study on the atlas's grid need not be aligned with it, so its own images go first.
    """
    for fits in (Grid.same_voxels, Grid.shares_voxels):
        for spaces in (_sequences(placement), [ATLAS_SPACE]):
            if fitting := [space for space in spaces if fits(placement.grids[space], grid)]:
                return fitting
    return []


def _sequences(placement: Placement) -> list[str]:
    return sorted(map(str, placement.transforms), key=lambda space: space != placement.home)
