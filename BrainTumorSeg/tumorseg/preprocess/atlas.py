"""The atlas: SRI24 space on the BraTS grid, and the project's own template in it."""

from functools import cache
from pathlib import Path

import SimpleITK as sitk

from tumorseg.preprocess import grids
from tumorseg.sequences import Sequence

TEMPLATE_FOLDER = Path(__file__).parent / "template"
TEMPLATE_SPACING_MM = 2.0


def atlas_grid() -> sitk.Image:
    """The grid of BraTS: 240 x 240 x 155 voxels of 1 mm along the patient's axes (LPS)."""
    grid = sitk.Image((240, 240, 155), sitk.sitkUInt8)
    grid.SetOrigin((0, -239, 0))
    return grid


def template(sequence: Sequence) -> sitk.Image:
    """The mean stripped brain in this contrast, at 2 mm. Typical tissue is near 100."""
    return sitk.Image(_read(sequence.value))


def template_brain(grid: sitk.Image | None = None) -> sitk.Image:
    """1 where most brains are, on the template's grid or on another in atlas space."""
    share = _read("brain")
    return (share if grid is None else grids.resample(share, grid)) > 127


@cache
def _read(name: str) -> sitk.Image:
    return sitk.ReadImage(TEMPLATE_FOLDER / f"{name}.nii.gz", sitk.sitkFloat32)
