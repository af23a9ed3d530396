"""A study's sequences laid on each other and on the atlas."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.preprocess import grids, rigid
from tumorseg.preprocess.atlas import Atlas
from tumorseg.preprocess.registration import centred_starts, register_rigid
from tumorseg.preprocess.rigid import Rigid
from tumorseg.preprocess.scout import Scout, whole_brains
from tumorseg.sequences import Sequence

NODS_DEGREES = ((0, 0, 0), (25, 0, 0), (-25, 0, 0))
"""Where the search starts. Heads differ most in how far the chin is raised."""
HALF_TURNS_DEGREES = ((180, 0, 0), (0, 180, 0), (0, 0, 180))
"""How a head lies whose header was replaced, as by an identity matrix."""
MARGIN_VOXELS = 5

STILL_MM = 0.4
"""A smaller movement between sequences is within the error of measuring it."""
COREGISTERED_MM = 1.5
UPRIGHT_DEGREES = 8.0
CENTRED_MM = 10.0
"""Images that another pipeline has aligned differ from our alignment by up to these three."""


@dataclass(frozen=True, eq=False)
class Alignment:
    """Each transform takes an atlas point to its sequence's point."""

    transforms: dict[Sequence, Rigid]
    anchor: Sequence
    """The one with the thinnest slices. The others were registered to it, and it to the atlas."""
    words: str

    def movement(self, sequence: Sequence) -> Rigid:
        """Takes a point of the anchor to this sequence's point."""
        to_atlas = Rigid(self.transforms[self.anchor].GetInverse())
        return rigid.compose(to_atlas, self.transforms[sequence])


def align(
    images: Mapping[Sequence, sitk.Image], scouts: Mapping[Sequence, Scout], atlas: Atlas, mode: str
) -> Alignment:
    """Register as `--registration` says."""
    fields = {sequence: Grid.of(image) for sequence, image in images.items()}
    anchor = min(whole_brains(scouts), key=lambda s: round(max(scouts[s].image.GetSpacing())))
    others = [sequence for sequence in scouts if sequence is not anchor]
    if mode == "none":
        _require_one_grid(fields, anchor)
        (centring,) = centred_starts(atlas.brain, scouts[anchor].brain)
        shift = _whole_voxel_shift(centring, fields[anchor], atlas)
        return Alignment(dict.fromkeys(scouts, shift), anchor, "none, as requested")

    # One thread's view of an image may replace the buffer that another is reading.
    copies = [deepcopy(scouts[anchor]) for _ in others]
    with ThreadPoolExecutor() as pool:
        to_atlas = pool.submit(_from_atlas, atlas, scouts[anchor], anchor)
        found = pool.map(_between, copies, [scouts[other] for other in others])
        movements, from_atlas = dict(zip(others, found, strict=True)), to_atlas.result()
    placed = f"{anchor.label} registered to {atlas.name}"
    if mode == "auto":
        points = grids.points_mm(scouts[anchor].brain)
        for other in others:
            if _is_aligned(movements[other], fields[anchor], fields[other], points):
                del movements[other]
        if _is_on_lattice(fields[anchor]) and rigid.turn_degrees(from_atlas) < UPRIGHT_DEGREES:
            from_atlas = _whole_voxel_shift(from_atlas, fields[anchor], atlas)
            placed = f"{anchor.label} already upright at 1 mm"
    transforms = {s: rigid.compose(from_atlas, movements.get(s, Rigid())) for s in scouts}
    steps = [
        f"{other.label} {'registered to' if other in movements else 'already aligned with'} "
        f"{anchor.label}"
        for other in others
    ]
    return Alignment(transforms, anchor, "; ".join([placed, *steps]))


def _between(anchor: Scout, other: Scout) -> Rigid:
    """Scalp and skull help where both images have them; the neck, which bends, does not."""
    alike = anchor.stripped == other.stripped
    fixed, moving = (scout.image if alike else scout.brain_only() for scout in (anchor, other))
    if alike and not other.stripped:  # black padding would pass for the edge of the head
        moving = grids.crop(moving, moving > 0, 0)
    as_scanned = Rigid(grids.centre_of_mass_mm(anchor.brain))
    starts = [as_scanned, *centred_starts(anchor.brain, other.brain, NODS_DEGREES)]
    return register_rigid(grids.crop(fixed, anchor.brain, MARGIN_VOXELS), moving, starts)


def _from_atlas(atlas: Atlas, scout: Scout, sequence: Sequence) -> Rigid:
    fixed = grids.crop(atlas.images[sequence], atlas.brain, MARGIN_VOXELS)
    starts = centred_starts(atlas.brain, scout.brain, NODS_DEGREES + HALF_TURNS_DEGREES)
    return register_rigid(fixed, scout.brain_only(), starts)


def _is_aligned(movement: Rigid, anchor: Grid, other: Grid, points_mm: np.ndarray) -> bool:
    preprocessed = _is_on_lattice(anchor) and anchor.same_voxels(other)
    limit_mm = COREGISTERED_MM if preprocessed else STILL_MM
    return rigid.distance_mm(movement, Rigid(), points_mm) < limit_mm


def _is_on_lattice(grid: Grid) -> bool:
    """Whether the voxels are 1 mm cubes along the patient's axes, as the models take them."""
    return np.allclose(np.sort(abs(grid.steps_mm)), [0, 0, 1], atol=1e-3)


def _whole_voxel_shift(from_atlas: Rigid, field: Grid, atlas: Atlas) -> Rigid:
    """The least shift that centres the brain and, for 1 mm voxels, needs no interpolation."""
    centre = grids.centre_of_mass_mm(atlas.brain)
    needed = rigid.moved(centre, from_atlas) - centre
    needed *= np.linalg.norm(needed) > CENTRED_MM
    offset = np.subtract(field.origin_mm, atlas.grid.origin_mm) * _is_on_lattice(field)
    return rigid.shift(offset + np.round(needed - offset))


def _require_one_grid(fields: Mapping[Sequence, Grid], anchor: Sequence) -> None:
    agreeing = {s: sum(fields[s].same_voxels(other) for other in fields.values()) for s in fields}
    usual = max(fields, key=lambda sequence: (agreeing[sequence], sequence is anchor))
    for sequence, field in fields.items():
        if not field.same_voxels(fields[usual]):
            raise InputError(
                f"{sequence.label} differs from {usual.label} in size, spacing, origin or "
                "orientation, so it needs registration; leave out --registration none"
            )
