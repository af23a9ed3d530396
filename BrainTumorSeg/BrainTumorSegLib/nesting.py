"""The rule that keeps ET in TC and TC in WT, whatever an edit did."""

from collections.abc import Mapping

import numpy as np

from tumorseg.measure.labels import Masks, nest
from tumorseg.regions import Region


def renest(
    before: Masks,
    after: Mapping[Region, np.ndarray],
    cavity: np.ndarray | None = None,
    overwriting: Region | None = None,
) -> Masks:
    """Additions spread outwards, erasures inwards, and additions win. A nested edit stands.

    `overwriting` is a region that was drawn in a mode that cuts the stroke out of all other
    segments. Those cuts are not erasures: the user was drawing.
    """
    added = nest({region: after[region] & ~before[region] for region in before})
    erased = np.zeros_like(next(iter(before.values())))
    nested = {}
    for region in (region for region in Region if region in before):
        lost = before[region] & ~after[region]
        erased |= lost & ~after[overwriting] if overwriting else lost
        nested[region] = before[region] & ~erased | added[region]
        if cavity is not None:
            nested[region] &= ~cavity
    return nested
