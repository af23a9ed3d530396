"""The atlas: SRI24 space on the BraTS grid, and the project's own template in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import SimpleITK as sitk

from tumorseg.devices import CPU, Device
from tumorseg.measure.grid import Grid
from tumorseg.preprocess import grids
from tumorseg.preprocess.extraction import require_plausible
from tumorseg.preprocess.scout import scout
from tumorseg.sequences import Sequence
from tumorseg.study.checks import checked
from tumorseg.study.reading import read_image

TEMPLATE_FOLDER = Path(__file__).parent / "template"
TEMPLATE_SPACING_MM = 2.0


@dataclass(frozen=True, eq=False)
class Atlas:
    """What a study is registered to."""

    name: str
    grid: Grid
    images: Mapping[Sequence, sitk.Image]
    """For each sequence, the stripped brain to register it to."""
    brain: sitk.Image
    """0 or 1, on the grid of `images`."""


def load_atlas(path: Path | None = None, device: Device = CPU) -> Atlas:
    """The template, in each sequence's own contrast; or the user's atlas, with or without skull."""
    if path is None:
        images = {sequence: template(sequence) for sequence in Sequence}
        return Atlas("the built-in template", Grid.of(atlas_grid()), images, template_brain())
    image, _ = checked(read_image(path, "atlas"), f"the atlas {path}")
    found = scout(image, device)
    require_plausible(found.brain_ml, f"the brain in the atlas {path}", "give an MRI of a brain")
    brains = dict.fromkeys(Sequence, found.brain_only())
    return Atlas(path.name, Grid.of(image), brains, found.brain)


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
    """With ITK alone, since the module's test makes the demo head in Slicer's own Python."""
    return sitk.ReadImage(TEMPLATE_FOLDER / f"{name}.nii.gz", sitk.sitkFloat32)
