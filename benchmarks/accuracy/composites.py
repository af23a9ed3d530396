"""Labelled whole heads, made of a `val` case and a head that training never saw."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from tumorseg.measure.labels import to_labels
from tumorseg.regions import Region
from tumorseg.sequences import Sequence
from tumorseg.training import scenes, skull
from tumorseg.training.fields import blur
from tumorseg.training.subject import Subject, read_field

SIDE = 224


def in_skull(case: Subject, head: Subject, folder: Path, seed: int) -> None:
    """The case's brain in the head's skull."""
    scene = _whole(case, seed)
    around = skull.surroundings(case, head, scene.points, scene.distance_mm, scene.cells, scene.rng)
    _write(folder, scene.images + around * (1 - scene.masks[:1]), scene.masks, case.present)


def in_brain(case: Subject, head: Subject, folder: Path, seed: int) -> None:
    """The case's tumour in the head's brain, at the same place and in the head's contrast."""
    scene = _whole(head, seed)
    matrix = torch.from_numpy(case.shape_mm @ np.linalg.inv(head.shape_mm)).float()
    tumour, regions = case.read(scene.points @ matrix.T)
    (mean, sd), (own_mean, own_sd) = torch.tensor([head.healthy, case.healthy])[
        ..., None, None, None
    ]
    tumour = ((tumour - own_mean) * sd / own_sd + mean).clamp(min=0)
    brain = regions[:1] * (read_field(head.distance_mm, scene.points) < 0)
    share = torch.maximum(regions[1:2], (2 * blur(regions[1:2], 5)).clamp(max=1)) * brain
    _write(folder, torch.lerp(scene.images, tumour, share), regions * brain, head.present)


def _whole(host: Subject, seed: int) -> scenes.Scene:
    torch.manual_seed(seed)
    return scenes.view(host, np.zeros(3), SIDE, 1, 0, np.random.default_rng(seed))


def _write(folder: Path, images: torch.Tensor, masks: torch.Tensor, present: list[bool]) -> None:
    folder.mkdir(parents=True)
    for sequence, image, here in zip(Sequence, images.numpy(), present, strict=True):
        if here:
            scaled = (image * 500).clip(0, 30000).astype(np.int16)
            sitk.WriteImage(sitk.GetImageFromArray(scaled), folder / f"{sequence}.nii")
    labels = to_labels(dict(zip(Region, masks[1:].numpy() > 0.5, strict=True)))
    sitk.WriteImage(sitk.GetImageFromArray(labels), folder / "seg.nii.gz")
