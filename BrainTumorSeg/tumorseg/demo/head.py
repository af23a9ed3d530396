"""The synthetic head as a scanner would deliver it: each sequence on its own grid, and moved."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from tumorseg.demo.anatomy import make_head
from tumorseg.preprocess import grids
from tumorseg.sequences import Sequence

DESCRIPTION = "Synthetic head made by tumorseg demo; not a patient"
PROTOCOL = {  # spacing in mm, then how the head lay: turned in degrees, shifted in mm
    Sequence.T1: ((4.0, 1.3, 1.3), (10, -2, 5), (2, -3, 1)),
    Sequence.T1C: ((1.3, 1.3, 2.0), (12, 0, 4), (0, 0, 0)),
    Sequence.T2: ((1.2, 1.2, 5.0), (8, 3, 1), (-3, 2, 4)),
    Sequence.FLAIR: ((1.4, 1.4, 4.0), (14, 2, 7), (1, 4, -3)),
}
NOISE = 3.0


def write_study(folder: Path, seed: int = 0) -> None:
    """Write `t1`, `t1c`, `t2`, `flair` and the true labels `seg`, which lie on the T1c."""
    head, random = make_head(seed), np.random.default_rng(seed)
    for sequence, (spacing_mm, turn_degrees, shift_mm) in PROTOCOL.items():
        pose = head_pose(head.brain, turn_degrees, shift_mm)
        image = scan(head.images[sequence], pose, spacing_mm)
        _write(_add_noise(image, random), folder / f"{sequence}.nii.gz")
        if sequence is Sequence.T1C:
            labels = grids.resample(head.labels, image, pose, sitk.sitkLabelLinear)
            _write(labels, folder / "seg.nii.gz")


def head_pose(
    brain: sitk.Image, turn_degrees: tuple[float, ...], shift_mm: tuple[float, ...]
) -> sitk.Euler3DTransform:
    """Takes a point of the scanner, whose origin is near the brain's centre, to the head."""
    centre = grids.centre_of_mass_mm(brain)
    return sitk.Euler3DTransform((0, 0, 0), *np.radians(turn_degrees), centre + shift_mm)


def scan(
    image: sitk.Image,
    pose: sitk.Transform,
    spacing_mm: tuple[float, ...],
    extent_mm: tuple[float, ...] = (184, 228, 172),
) -> sitk.Image:
    """What a scanner sees of an image in this pose. A thick slice is the mean of what it holds."""
    layers = np.maximum(np.round(np.divide(spacing_mm, image.GetSpacing())), 1).astype(int)
    counts = np.round(np.divide(extent_mm, spacing_mm)).astype(int) * layers
    grid = sitk.Image(counts.tolist(), sitk.sitkUInt8)
    grid.SetSpacing(spacing_mm / layers)
    grid.SetOrigin((1 - counts) * spacing_mm / layers / 2)
    return sitk.BinShrink(grids.resample(image, grid, pose), layers.tolist())


def _add_noise(image: sitk.Image, random: np.random.Generator) -> sitk.Image:
    """The magnitude of a complex signal with noise, in a scanner's whole numbers."""
    signal = sitk.GetArrayViewFromImage(image)
    real, imaginary = NOISE * random.standard_normal((2, *signal.shape), np.float32)
    return grids.like((4 * np.hypot(signal + real, imaginary)).astype(np.int16), image)


def _write(image: sitk.Image, path: Path) -> None:
    image.SetMetaData("ITK_FileNotes", DESCRIPTION)
    sitk.WriteImage(image, path)
