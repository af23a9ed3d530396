"""Rebuild the template: `python -m tumorseg.preprocess.build_template CASE...`.

Each CASE is a BraTS 2023 folder whose stripped images lie in SRI24 space.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from tqdm import tqdm

from tumorseg.preprocess import grids
from tumorseg.preprocess.atlas import TEMPLATE_FOLDER, TEMPLATE_SPACING_MM, atlas_grid
from tumorseg.sequences import Sequence

SUFFIXES = {Sequence.T1: "t1n", Sequence.T1C: "t1c", Sequence.T2: "t2w", Sequence.FLAIR: "t2f"}


def build_template(cases: Iterable[Path], folder: Path) -> None:
    """Write each contrast's mean over the tissue without tumour, and how often a voxel is brain."""
    grid = atlas_grid()
    sums = {name: np.zeros(grid.GetSize()[::-1], np.float32) for name in (*Sequence, "brain")}
    counts = {name: np.zeros_like(total) for name, total in sums.items()}
    for case in cases:
        healthy = _read(case, "seg", grid) == 0
        images = {sequence: _read(case, suffix, grid) for sequence, suffix in SUFFIXES.items()}
        for sequence, values in images.items():
            sums[sequence] += healthy * values * (100 / np.median(values[healthy & (values > 0)]))
            counts[sequence] += healthy
        sums["brain"] += 255 * np.any([values > 0 for values in images.values()], axis=0)
        counts["brain"] += 1
    for name, total in sums.items():
        mean = grids.shrink(grids.like(total / counts[name].clip(1), grid), TEMPLATE_SPACING_MM)
        levels = sitk.Clamp(sitk.Round(mean), sitk.sitkUInt8, 0, 255)
        sitk.WriteImage(levels, folder / f"{name}.nii.gz")


def _read(case: Path, suffix: str, grid: sitk.Image) -> np.ndarray:
    image = sitk.ReadImage(next(case.glob(f"*-{suffix}.nii.gz")), sitk.sitkFloat32)
    return sitk.GetArrayFromImage(grids.resample(image, grid, None, sitk.sitkNearestNeighbor))


if __name__ == "__main__":
    build_template(tqdm([Path(case) for case in sys.argv[1:]]), TEMPLATE_FOLDER)
