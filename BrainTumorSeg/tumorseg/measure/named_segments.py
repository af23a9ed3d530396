"""Regions from segments that people or other tools have named."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import nest
from tumorseg.measure.segmentation import Segmentation
from tumorseg.measure.terminology import CAVITY
from tumorseg.regions import Region

_PARTS = (
    (r"cavity|\brc\b", CAVITY),
    (r"\b(wt|ed|snfh)\b|whole|edema|flair hyper", Region.WT),
    (r"\b(tc|ncr|net|netc)\b|necro|(non|un) ?(contrast )?enhanc", Region.TC),
    (r"\bet\b|enhanc", Region.ET),
    (r"\bcore\b", Region.TC),
)
"""In the order of trial. A tissue counts as the innermost region that holds it."""
_TUMOUR = r"tumou?r|glio|cytoma|\b(gbm|gtv|mass)\b|lesion|neoplasm"


class Segment(NamedTuple):
    """One segment of a file or scene. Its names are tried in order, so the surest goes first."""

    names: tuple[str, ...]
    mask: np.ndarray


def from_segments(segments: Iterable[Segment], grid: Grid) -> Segmentation:
    """Nested regions from segments named for regions or tissues. A lone nameless one is WT."""
    found = [(segment, _meaning(segment.names)) for segment in segments]
    if len(found) == 1 and found[0][1] is None:
        found = [(found[0][0], Region.WT)]
    masks: dict[str, np.ndarray] = {}
    for segment, meaning in found:
        if meaning:
            masks[meaning] = masks[meaning] | segment.mask if meaning in masks else segment.mask
    ignored = sum(meaning is None for _, meaning in found)
    reading = f"segments read as {', '.join(masks)}" + (f"; {ignored} ignored" if ignored else "")
    cavity = masks.pop(CAVITY, None)
    if not masks:
        names = ", ".join(repr(segment.names[0]) for segment, _ in found[:6]) or "none"
        raise InputError(
            f"its segments ({names}) name no tumour region; call them WT, TC and ET, "
            "or say what their values mean with --labels"
        )
    regions = nest({Region(name): mask for name, mask in masks.items()})
    if cavity is not None:
        regions = {region: mask & ~cavity for region, mask in regions.items()}
    return Segmentation(regions, grid, reading, cropped=True, cavity=cavity)


def _meaning(names: tuple[str, ...]) -> str | None:
    """Any name of a region or tissue goes before a name that only says "tumour"."""
    words = [re.sub(r"[\W_]+", " ", name.lower()) for name in names]
    parts = (meaning for name in words for pattern, meaning in _PARTS if re.search(pattern, name))
    return next(parts, Region.WT if re.search(_TUMOUR, " ".join(words)) else None)
