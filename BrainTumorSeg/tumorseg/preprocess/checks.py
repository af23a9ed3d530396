"""What must hold after registration, or the answer would be wrong."""

from collections.abc import Mapping

from tumorseg.errors import InputError
from tumorseg.preprocess import grids, rigid
from tumorseg.preprocess.alignment import Alignment
from tumorseg.preprocess.atlas import Atlas
from tumorseg.preprocess.registration import edge_agreement
from tumorseg.preprocess.rigid import Rigid
from tumorseg.preprocess.scout import Scout
from tumorseg.sequences import Sequence

LEAST_COVERAGE, FULL_COVERAGE = 0.5, 0.9
LEAST_AGREEMENT, GOOD_AGREEMENT = 0.12, 0.2
LEAST_ATLAS_OVERLAP = 0.65


def check_alignment(
    scouts: Mapping[Sequence, Scout], alignment: Alignment, atlas: Atlas, registered: bool
) -> list[str]:
    """Stop where a sequence misses the brain or does not lie on the others; else give warnings."""
    anchor, transforms = alignment.anchor, alignment.transforms
    if registered:
        _require_in_atlas(anchor, scouts[anchor], transforms[anchor], atlas)
    warnings = []
    for sequence, scout in scouts.items():
        warnings += _coverage(sequence, scout, transforms[sequence], atlas)
        if sequence is not anchor:
            movement = rigid.compose(Rigid(transforms[anchor].GetInverse()), transforms[sequence])
            found = edge_agreement(
                scouts[anchor].image, scout.image, movement, scouts[anchor].brain
            )
            warnings += _agreement(found, sequence, anchor, registered)
    return warnings


def _require_in_atlas(sequence: Sequence, scout: Scout, from_atlas: Rigid, atlas: Atlas) -> None:
    expected = atlas.brain & grids.field_of_view(scout.image, atlas.brain, from_atlas)
    found = grids.resample_mask(scout.brain, atlas.brain, from_atlas)
    if grids.overlap(expected, found) < LEAST_ATLAS_OVERLAP:
        raise InputError(
            f"registration of {sequence.label} to {atlas.name} failed; check that it shows a whole "
            "brain, and the orientation and voxel size in its header"
        )


def _coverage(sequence: Sequence, scout: Scout, from_atlas: Rigid, atlas: Atlas) -> list[str]:
    seen = scout.seen(atlas.brain, from_atlas)
    share = grids.volume_ml(seen & atlas.brain) / grids.volume_ml(atlas.brain)
    covers = f"{sequence.label} has a field of view that covers about {share:.0%} of the brain"
    if share < LEAST_COVERAGE:
        raise InputError(f"{covers}; give a whole-brain series, or leave this sequence out")
    return [f"{covers}; a lesion beyond it may be missed"] if share < FULL_COVERAGE else []


def _agreement(found: float, sequence: Sequence, anchor: Sequence, registered: bool) -> list[str]:
    pair = f"{sequence.label} and {anchor.label}"
    if found >= GOOD_AGREEMENT:
        return []
    if found >= LEAST_AGREEMENT or not registered:
        return [f"{pair} match poorly: check their alignment, and that they are of one patient"]
    raise InputError(
        f"registration of {sequence.label} to {anchor.label} failed: they do not show the same "
        "anatomy; check that both are of this patient and free of gross artefacts, or leave one out"
    )
