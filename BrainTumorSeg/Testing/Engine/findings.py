"""A small made-up result, for the tests of what is measured and written."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from tumorseg.export.contents import Contents
from tumorseg.measure.grid import Grid
from tumorseg.measure.placement import Placement
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region
from tumorseg.result import ModelUsed, Result
from tumorseg.sequences import Sequence

ATLAS = Grid((60, 60, 40), (3.0, 3.0, 3.0), (-88.5, -88.5, -58.5))
TILT = sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.3, (4, -3, 2))
OBLIQUE = Grid((50, 64, 24), (2.4, 2.0, 4.0), (-60.0, -64.0, -46.0)).moved(TILT)
TUMOUR_MM = (25, 10, 5)
"""In the atlas, so on the patient's left."""


def ball(grid, centre_mm, radius_mm):
    points = grid.points(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.linalg.norm(points - centre_mm, axis=-1) <= radius_mm


def tumour(grid, centre_mm, regions=tuple(Region)):
    radii_mm = {Region.WT: 20, Region.TC: 13, Region.ET: 8}
    return Segmentation({r: ball(grid, centre_mm, radii_mm[r]) for r in regions}, grid)


def made_up(regions=tuple(Region), **fields):
    """A T1c on an oblique grid, and a FLAIR on the atlas's after the head has moved by 12 mm."""
    transforms = {
        Sequence.T1C: TILT,
        Sequence.FLAIR: sitk.Euler3DTransform((0, 0, 0), 0, 0, 0, (0, 12, 0)),
    }
    grids = {Sequence.T1C: OBLIQUE, Sequence.FLAIR: Grid((50, 50, 20), (3, 3, 5), (-73, -70, -47))}
    noise = np.random.default_rng(0)
    images = {}
    for sequence, grid in grids.items():
        move = transforms[sequence].TransformPoint
        voxels = ball(grid, move((0, 0, 0)), 55) * 100.0 + ball(grid, move(TUMOUR_MM), 20) * 100.0
        images[sequence] = grid.image(
            (voxels * noise.normal(1, 0.03, grid.shape)).round().astype("f4")
        )
    placement = Placement.of(images, transforms, ATLAS.image(np.zeros(ATLAS.shape, bool)))
    segmentation = tumour(OBLIQUE, TILT.TransformPoint(TUMOUR_MM), regions)
    usual = {
        "sequences": {sequence: f"{sequence}.nii.gz" for sequence in images},
        "models": (ModelUsed("tiny", 1, "CC0", "Made-up adults"),),
        "corrections": {},
    }
    result = Result(**usual | fields).measuring(segmentation, placement)
    return result, Contents(segmentation, placement, images, brain_mask=images[Sequence.T1C] > 0)


def same_regions(first, second):
    """Whether two segmentations mark the same places, whatever their grids."""
    moved = first.on(second.grid)
    return (
        first.segments.keys() == second.segments.keys()
        and all(np.array_equal(moved.segments[n], mask) for n, mask in second.segments.items())
        and all(first.segments[n].sum() == mask.sum() for n, mask in second.segments.items())
    )


FOUND = made_up()[1].segmentation
ADDED = ball(OBLIQUE, TILT.TransformPoint((-25, -20, -10)), 8)
CAVITY = ball(OBLIQUE, TILT.TransformPoint(TUMOUR_MM), 4)
EDITED = replace(
    FOUND, masks={r: (mask | ADDED) & ~CAVITY for r, mask in FOUND.masks.items()}, cavity=CAVITY
)
