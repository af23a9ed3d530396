"""Reads a user's cases and heads, once, into subjects in a cache."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.evaluation import read_regions
from tumorseg.inference.normalisation import filled
from tumorseg.inference.single import on_world_axes
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import nest
from tumorseg.preprocess import grids
from tumorseg.preprocess.brain import read_mask
from tumorseg.preprocess.extraction import brain_mask
from tumorseg.preprocess.registration import register_rigid
from tumorseg.preprocess.scout import scout
from tumorseg.regions import Region
from tumorseg.sequences import Sequence
from tumorseg.study.grouping import FoundStudy
from tumorseg.study.loading import load_study
from tumorseg.training.subject import BRAIN, write_subject

HEAD_MARGIN_MM = 50
WITHOUT_RIM = 0.63
"""Where to cut a blurred intracranial mask to leave out about 1 mm of dura and fluid."""
LARGEST_BRAIN_ML = 2200
"""Less tissue than this is a stripped brain; a head has half as much again."""


def prepare_case(found: FoundStudy, labels: str | None, folder: Path) -> None:
    """A BraTS-style case: aligned sequences, stripped or not, with their segmentation."""
    study = load_study(found)
    if study.reference is None:
        raise InputError("it needs exactly one segmentation, such as seg.nii.gz")
    truth = read_regions(study.reference, labels)
    if absent := [region for region in Region if region not in truth.masks]:
        raise InputError(f"its segmentation does not define {' or '.join(absent)}")
    for sequence, image in study.images.items():
        if not Grid.of(image).shares_voxels(truth.grid):
            raise InputError(f"its {sequence.label} is not on the grid of its segmentation")
    images = {sequence: on_world_axes(image, 1.0) for sequence, image in study.images.items()}
    grid = next(iter(images.values()))
    tissue = sitk.NaryMaximum([image > 0 for image in images.values()])
    has_skull = grids.volume_ml(tissue) > LARGEST_BRAIN_ML
    if has_skull:
        brain = _found_brain(images, grid)
    else:
        brain = grids.like(filled(sitk.GetArrayViewFromImage(tissue) > 0), grid)
    masks = nest(truth.masks).values()
    depth = sitk.NaryAdd([grids.resample_mask(truth.grid.image(mask), grid) for mask in masks])
    _write(folder, images, (brain | (depth > 0)) * BRAIN + depth, has_skull)


def prepare_head(head: Path, mask_name: str, folder: Path) -> None:
    """A whole head without a tumour. With no intracranial mask on its T1, we find its brain."""
    scanned = load_study(head).images
    if Sequence.T1 not in scanned:
        raise InputError("a head needs a T1, from which the other contrasts are painted")
    t1 = scanned[Sequence.T1]
    grid = on_world_axes(t1, 1.0 if min(t1.GetSpacing()) < 1.5 else 2.0)
    images = {
        sequence: grids.resample(image, grid, None if image is t1 else register_rigid(t1, image))
        for sequence, image in scanned.items()
    }
    if (head / mask_name).is_file():
        cavity = sitk.Cast(read_mask(head / mask_name), sitk.sitkFloat32)
        brain = grids.resample(sitk.SmoothingRecursiveGaussian(cavity, 3.0), grid) > WITHOUT_RIM
    else:
        brain = _found_brain(images, grid)
    _write(folder, images, brain * BRAIN, has_skull=True)


def _found_brain(images: dict[Sequence, sitk.Image], grid: sitk.Image) -> sitk.Image:
    votes = [grids.resample(scout(image).probability, grid) for image in images.values()]
    return brain_mask(sitk.NaryAdd(votes) / len(votes), grid)


def _write(
    folder: Path, images: dict[Sequence, sitk.Image], levels: sitk.Image, has_skull: bool
) -> None:
    spacing_mm = levels.GetSpacing()[0]
    margin = round(HEAD_MARGIN_MM / spacing_mm) if has_skull else 0

    def cropped(image: sitk.Image) -> np.ndarray:
        return sitk.GetArrayFromImage(grids.crop(image, levels, margin))

    blank = np.zeros(cropped(levels).shape, np.float32)
    stack = np.stack([cropped(images[s]) if s in images else blank for s in Sequence])
    write_subject(folder, stack, cropped(levels), spacing_mm, has_skull)
