"""The rule that keeps ET in TC and TC in WT, whatever an edit did."""

from collections.abc import Collection, Mapping

import numpy as np

from tumorseg.measure.labels import Masks, nest
from tumorseg.regions import Region


def renest(
    before: Masks, after: Mapping[Region, np.ndarray], drawn: Collection[Region], overwriting: bool
) -> Masks:
    """Additions spread outwards, erasures inwards, and additions win. A nested edit stands.

    `drawn` are the regions that the tool drew into. What they hold counts as added, since tools
    that rewrite all segments at once hand back rings. With `overwriting`, the editor cut the one
    drawn region out of the others, which is no erasure either.
    """
    added = nest({r: after[r] if r in drawn else after[r] & ~before[r] for r in before})
    erased = np.zeros_like(next(iter(before.values())))
    nested = {}
    for region in (region for region in Region if region in before):
        lost = before[region] & ~(after[region] | added[region])
        erased |= lost & ~after[next(iter(drawn))] if overwriting and len(drawn) == 1 else lost
        nested[region] = before[region] & ~erased | added[region]
    return nested
