"""What the regions are called, coded and coloured in Slicer, DICOM and the report."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tumorseg.errors import InputError
from tumorseg.measure.labels import Masks, nest
from tumorseg.regions import Region


class Code(NamedTuple):
    scheme: str
    value: str
    meaning: str


CATEGORY = Code("SCT", "49755003", "Morphologically Altered Structure")
BRAIN = Code("SCT", "12738006", "Brain")
TYPES = {
    Region.WT: Code("SCT", "108369006", "Neoplasm"),
    Region.TC: Code("SCT", "4147007", "Mass"),
    Region.ET: Code("NCIt", "C113842", "Enhancing Lesion"),
}
"""No standard has codes for whole tumour and tumour core; these two are the nearest."""
COLOURS = {Region.WT: (64, 196, 160), Region.TC: (240, 96, 112), Region.ET: (255, 212, 64)}

CAVITY = "cavity"
_NAMES = {
    CAVITY: r"cavity|\brc\b",
    Region.TC: r"\b(tc|ncr|net|netc)\b|core|necro|non ?enhanc(?!.*flair)",
    Region.WT: r"\b(wt|ed|snfh)\b|whole|edema|flair",
    Region.ET: r"\bet\b|enhanc",
    None: r"tumou?r|gli[oa]|\b(gbm|gtv)\b|lesion|neoplasm|mass\b",
}
"""In the order of trial. A tissue counts as the innermost region that holds it."""


def slicer_terminology(region: Region) -> str:
    """The text that `vtkSegment.SetTerminology` takes."""
    return "~".join(
        [
            "Segmentation category and type - DICOM master list",
            *map("^".join, (CATEGORY, TYPES[region])),
            "^^",
            "Anatomic codes - DICOM master list",
            "^".join(BRAIN),
            "^^",
        ]
    )


class Segment(NamedTuple):
    """One segment of a file or scene. Its names are tried in order, so the surest goes first."""

    names: tuple[str, ...]
    mask: np.ndarray


def regions_of_segments(segments: Iterable[Segment]) -> tuple[Masks, str]:
    """Nested regions from segments named for regions or for tissues, and the reading in words."""
    found = [(segment, _meaning(segment.names)) for segment in segments]
    if len(found) == 1 and found[0][1] is None:
        found = [(found[0][0], Region.WT)]
    masks: dict[str, np.ndarray] = {}
    for segment, meaning in found:
        if meaning:
            masks[meaning] = masks[meaning] | segment.mask if meaning in masks else segment.mask
    cavity = masks.pop(CAVITY, None)
    if not masks:
        names = ", ".join(repr(segment.names[0]) for segment, _ in found[:6]) or "none"
        raise InputError(f"its segments ({names}) name no tumour region; call them WT, TC and ET")
    regions = nest({Region(name): mask for name, mask in masks.items()})
    if cavity is not None:
        regions = {region: mask & ~cavity for region, mask in regions.items()}
    counted = ", ".join(meaning for _, meaning in found if meaning)
    ignored = sum(meaning is None for _, meaning in found)
    return regions, f"segments read as {counted}" + (f"; {ignored} ignored" if ignored else "")


def _meaning(names: tuple[str, ...]) -> str | None:
    """Any name of a region or tissue goes before a name that only says "tumour"."""
    words = [re.sub(r"[\W_]+", " ", name.lower()) for name in names]
    matches = [key for name in words for key, pattern in _NAMES.items() if re.search(pattern, name)]
    return next(filter(None, matches), Region.WT if matches else None)
