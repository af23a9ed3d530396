"""What must hold after registration, or the answer would be wrong."""

from collections.abc import Mapping

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.measure.placement import is_turned_round
from tumorseg.preprocess import grids
from tumorseg.preprocess.alignment import Alignment
from tumorseg.preprocess.atlas import Atlas
from tumorseg.preprocess.registration import edge_agreement
from tumorseg.preprocess.rigid import Rigid
from tumorseg.preprocess.scout import Scout
from tumorseg.sequences import Sequence

LEAST_COVERAGE, FULL_COVERAGE = 0.5, 0.9
GOOD_AGREEMENT = 0.13
SAME_OUTLINE, ATLAS_OUTLINE = 0.95, 0.65
"""The least Dice of two sequences' brains, and of any head's with the atlas's."""
TURNED_ROUND = (
    "The headers have the head back to front or upside down, so left and right cannot be told; "
    "convert the study again from DICOM"
)


def check_alignment(
    scouts: Mapping[Sequence, Scout], alignment: Alignment, atlas: Atlas, registered: bool
) -> list[str]:
    """Stop where a sequence misses the brain or does not lie on the others; else give warnings."""
    anchor, transforms = alignment.anchor, alignment.transforms
    if registered and _overlap(atlas.brain, scouts[anchor], transforms[anchor]) < ATLAS_OUTLINE:
        raise InputError(
            f"registration of {anchor.label} to {atlas.name} failed; check that it shows a whole "
            "brain, and the orientation and voxel size in its header"
        )
    warnings = [TURNED_ROUND] if is_turned_round(transforms[anchor]) else []
    for sequence, scout in scouts.items():
        warnings += _coverage(sequence, scout, transforms[sequence], atlas)
        if sequence is not anchor:
            warnings += _match(scouts, anchor, sequence, alignment.movement(sequence), registered)
    return warnings


def _coverage(sequence: Sequence, scout: Scout, from_atlas: Rigid, atlas: Atlas) -> list[str]:
    seen = scout.seen(atlas.brain, from_atlas)
    share = grids.volume_ml(seen & atlas.brain) / grids.volume_ml(atlas.brain)
    covers = f"{sequence.label} has a field of view that covers about {share:.0%} of the brain"
    if share < LEAST_COVERAGE:
        raise InputError(f"{covers}; give a whole-brain series, or leave this sequence out")
    return [f"{covers}; a lesion beyond it may be missed"] if share < FULL_COVERAGE else []


def _match(
    scouts: Mapping[Sequence, Scout],
    anchor: Sequence,
    sequence: Sequence,
    movement: Rigid,
    registered: bool,
) -> list[str]:
    """Movement during a scan spoils its edges too, so stop only if the outline differs as well."""
    fixed, moving = scouts[anchor], scouts[sequence]
    if edge_agreement(fixed.image, moving.image, movement, fixed.brain) >= GOOD_AGREEMENT:
        return []
    if registered and _overlap(fixed.brain, moving, movement) < SAME_OUTLINE:
        raise InputError(
            f"registration of {sequence.label} to {anchor.label} failed: they do not show the same "
            "anatomy; check that both are of this patient and of good quality, or leave one out"
        )
    return [
        f"{sequence.label} and {anchor.label} match poorly: check them for movement and "
        "misalignment, and that they are of one patient"
    ]


def _overlap(brain: sitk.Image, scout: Scout, transform: Rigid) -> float:
    """Of a brain with the scout's, within the scout's field of view."""
    expected = brain & grids.field_of_view(scout.image, brain, transform)
    return grids.overlap(expected, grids.resample_mask(scout.brain, brain, transform))
