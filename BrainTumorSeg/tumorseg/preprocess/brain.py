"""A study's one brain mask, from whichever source the options name."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import SimpleITK as sitk

from tumorseg.devices import Device
from tumorseg.errors import InputError
from tumorseg.inference.normalisation import filled
from tumorseg.measure.grid import Grid
from tumorseg.options import Options
from tumorseg.preprocess import grids
from tumorseg.preprocess.alignment import Alignment
from tumorseg.preprocess.atlas import Atlas
from tumorseg.preprocess.extraction import (
    brain_mask,
    brain_probability,
    is_plausible,
    require_plausible,
    solid,
)
from tumorseg.preprocess.scout import Scout, scout, whole_brains
from tumorseg.sequences import Sequence
from tumorseg.study.reading import read_image

BY_SCOUTS = ("auto", "builtin", "none")
OTHER_MASK = "choose another --brain-extraction, or give a mask with --brain-mask"
LEAST_OVERLAP = 0.5
"""Of a user's mask with the brain that we found, below which it is of some other image."""
BLACK = 0.002
"""Interpolation leaves dust around a stripped brain, up to this share of its intensity."""

Images = Mapping[Sequence, sitk.Image]


@dataclass(frozen=True, eq=False)
class Outline:
    """A mask that was drawn on one sequence, by a person or by another method than ours."""

    sequences: list[Sequence]
    """Those that it may have been drawn on."""
    mask: sitk.Image
    source: str


@dataclass(frozen=True, eq=False)
class Brain:
    """Where the models look."""

    mask: sitk.Image
    """In atlas space, on any grid: the patient's brain if `stripped`, else the atlas's."""
    stripped: bool
    words: str


def outline_brain(
    images: Images, scouts: Mapping[Sequence, Scout], options: Options, device: Device
) -> Outline | None:
    """The mask that the options ask for, unless the scouts' own will do."""
    if options.brain_mask:
        mask = read_mask(options.brain_mask)
        on_grid = [s for s in images if Grid.of(images[s]).same_voxels(Grid.of(mask))]
        return Outline(on_grid or list(images), mask, "the given mask")
    method, sequence = options.brain_extraction, whole_brains(scouts)[0]
    if method in BY_SCOUTS:
        return None
    mask = solid(brain_probability(images[sequence], method, device) >= 0.5)
    what = f"the brain that {method} found in {sequence.label}"
    require_plausible(grids.volume_ml(mask), what, OTHER_MASK)
    return Outline([sequence], mask, f"the mask of {method}")


def steering(scouts: Mapping[Sequence, Scout], outline: Outline | None) -> dict[Sequence, Scout]:
    """The scouts; where the built-in network found no plausible brain, with the outline instead."""
    sequence = max(scouts, key=lambda s: scouts[s].brain_ml)
    if outline and not is_plausible(scouts[sequence].brain_ml):
        return {s: one.outlined(outline.mask) for s, one in scouts.items()}
    remedy = f"if that is an MRI whose field of view holds the whole brain, {OTHER_MASK}"
    require_plausible(scouts[sequence].brain_ml, f"the brain found in {sequence.label}", remedy)
    return dict(scouts)


def study_brain(
    images: Images,
    scouts: Mapping[Sequence, Scout],
    outline: Outline | None,
    alignment: Alignment,
    atlas: Atlas,
    method: str,
) -> Brain:
    """The outline; else the tissue of images that came stripped; else the scouts' vote."""
    transforms = alignment.transforms
    if outline:
        return _placed(outline, scouts[alignment.anchor], alignment)
    is_stripped = method != "builtin" and all(one.stripped for one in scouts.values())
    if method == "none" and not is_stripped:
        return Brain(atlas.brain, False, "none, as requested")
    voters = whole_brains(scouts, share=0.5)
    found = [grids.carried(scouts[s].brain, transforms[s].GetInverse()) for s in voters]
    grid = grids.box_around(found, atlas.grid, margin_mm=8 if is_stripped else 2)
    if is_stripped:
        tissues = (
            grids.resample_mask(_tissue(image, scouts[s]), grid, transforms[s])
            for s, image in images.items()
        )
        return Brain(_without_holes(reduce(sitk.Or, tissues)), True, "already stripped")
    mask = brain_mask(_mean_probability({s: scouts[s] for s in voters}, alignment, grid), grid)
    require_plausible(grids.volume_ml(mask), "the brain that the sequences share", OTHER_MASK)
    return Brain(mask, True, f"builtin, on {', '.join(sequence.label for sequence in voters)}")


def image_brain(image: sitk.Image, method: str, device: Device) -> sitk.Image:
    """The mask of a single image, on its grid."""
    if method not in BY_SCOUTS:
        mask = brain_mask(brain_probability(image, method, device), image)
    elif (found := scout(image, device)).stripped and method != "builtin":
        mask = _without_holes(_tissue(image, found))
    else:
        mask = brain_mask(found.probability, image)
    remedy = "if the image is an MRI of the whole brain, choose another --method"
    require_plausible(grids.volume_ml(mask), "the brain that was found", remedy)
    return mask


def read_mask(path: Path) -> sitk.Image:
    """0 or 1, from a mask, labels, a stripped image or probabilities."""
    values = read_image(path, "brain mask")
    mask = values > (0.5 if sitk.GetArrayViewFromImage(values).max() <= 1 else 0)
    require_plausible(
        grids.volume_ml(mask), f"the brain mask {path}", "give one of the whole brain"
    )
    return mask


def _tissue(stripped: sitk.Image, found: Scout) -> sitk.Image:
    return stripped > BLACK * found.tissue_level


def _without_holes(mask: sitk.Image) -> sitk.Image:
    return grids.like(filled(sitk.GetArrayViewFromImage(mask) > 0), mask)


def _placed(outline: Outline, anchor: Scout, alignment: Alignment) -> Brain:
    """Sequences may share a grid and still lie apart, so the mask goes with the one it fits."""
    fits = {
        s: grids.overlap(
            anchor.brain, grids.resample_mask(outline.mask, anchor.brain, alignment.movement(s))
        )
        for s in outline.sequences
    }
    sequence = max(fits, key=fits.__getitem__)
    if fits[sequence] < LEAST_OVERLAP:
        raise InputError(
            f"{outline.source} does not lie on the brain of any sequence; "
            "give a --brain-mask that overlays one of them"
        )
    mask = grids.carried(outline.mask, alignment.transforms[sequence].GetInverse())
    return Brain(mask, True, f"{outline.source}, on {sequence.label}")


def _mean_probability(
    scouts: Mapping[Sequence, Scout], alignment: Alignment, grid: sitk.Image
) -> sitk.Image:
    """Each sequence votes within its own field of view."""
    coarse = grids.shrink(grid, 2.0)
    votes, voters = [], []
    for sequence, one in scouts.items():
        transform = alignment.transforms[sequence]
        seen = one.seen(coarse, transform)
        votes.append(sitk.Mask(grids.resample(one.probability, coarse, transform), seen))
        voters.append(seen)
    return reduce(sitk.Add, votes) / sitk.Cast(sitk.Maximum(sum(voters), 1), sitk.sitkFloat32)
