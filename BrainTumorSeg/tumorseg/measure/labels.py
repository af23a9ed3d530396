"""Label maps and the regions that their values stand for."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from tumorseg.boxes import bounding_box
from tumorseg.errors import InputError
from tumorseg.regions import Region

Masks = dict[Region, np.ndarray]
"""Boolean kji arrays of one shape. A region that was not assessed is left out."""


@dataclass(frozen=True)
class Convention:
    """One data set's way of numbering tissues."""

    name: str
    tissues: dict[int, str]
    regions: dict[Region, tuple[int, ...]]

    def __str__(self) -> str:
        tissues = ", ".join(f"{value} {tissue}" for value, tissue in self.tissues.items())
        return f"{self.name} ({tissues})"


def _regions(*values: tuple[int, ...]) -> dict[Region, tuple[int, ...]]:
    return dict(zip(Region, values, strict=False))


BRATS_2023 = Convention(
    "brats2023",
    {1: "non-enhancing core", 2: "oedema", 3: "enhancing"},
    _regions((1, 2, 3), (1, 3), (3,)),
)
OWN_LABEL = {Region.WT: 2, Region.TC: 1, Region.ET: 3}
"""The BraTS 2023 value of the part of each region that lies outside the next."""
CONVENTIONS = {
    convention.name: convention
    for convention in (
        BRATS_2023,
        Convention(
            "brats2021",
            {1: "non-enhancing core", 2: "oedema", 4: "enhancing"},
            _regions((1, 2, 4), (1, 4), (4,)),
        ),
        Convention("brats2024", BRATS_2023.tissues | {4: "resection cavity"}, BRATS_2023.regions),
        Convention(
            "paediatric",
            {1: "enhancing", 2: "non-enhancing core", 3: "cyst", 4: "oedema"},
            _regions((1, 2, 3, 4), (1, 2, 3), (1,)),
        ),
        Convention(
            "decathlon",
            {1: "oedema", 2: "non-enhancing core", 3: "enhancing"},
            _regions((1, 2, 3), (2, 3), (3,)),
        ),
        Convention("binary", {1: "whole tumour"}, _regions(tuple(range(1, 256)))),
    )
}


def values_in(labels: np.ndarray) -> set[int]:
    """The labels that occur, without the background."""
    labelled = labels[bounding_box(labels)]
    values = np.unique(labelled[labelled != 0])
    if len(values) > 32 or not np.all(np.isfinite(values) & (values == np.round(values))):
        raise InputError("it holds intensities or probabilities, not labels")
    return set(map(int, values))


def choose_convention(values: Collection[int], name: str | None = None) -> Convention:
    """The named convention, or else the usual reading of these values."""
    if name is not None and name not in CONVENTIONS:
        raise InputError(f"labels must be one of {', '.join(CONVENTIONS)}, not {name!r}")
    # A lone 1 is a mask far more often than a tumour that is all necrosis.
    if name is None and set(values) in ({1}, {255}):
        name = "binary"
    for convention in [CONVENTIONS[name]] if name else CONVENTIONS.values():
        if set(values) <= {*convention.tissues, *(convention.regions[Region.WT] if name else ())}:
            return convention
    listed = ", ".join(map(str, sorted(values)[:8])) + (", ..." if len(values) > 8 else "")
    expected = CONVENTIONS[name] if name else "any tumour label convention"
    raise InputError(f"its values ({listed}) do not fit {expected}")


def to_masks(labels: np.ndarray, convention: Convention | str | None = None) -> Masks:
    """The regions of a label map. With no convention, its values choose one."""
    if not isinstance(convention, Convention):
        convention = choose_convention(values_in(labels), convention)
    box = bounding_box(labels)
    masks = {region: np.zeros(labels.shape, bool) for region in convention.regions}
    for region, values in convention.regions.items():
        masks[region][box] = np.isin(labels[box], values)
    return masks


def to_labels(masks: Masks) -> np.ndarray:
    """BraTS 2023 labels. Where regions overlap, the innermost one names the voxel."""
    labels = np.zeros(next(iter(masks.values())).shape, np.uint8)
    for region, value in OWN_LABEL.items():
        if region in masks:
            np.copyto(labels, value, where=masks[region])
    return labels


def nest(masks: Masks) -> Masks:
    """Put ET into TC and TC into WT. The outer region grows, so nothing drawn is lost."""
    nested: Masks = {}
    inner = None
    for region in reversed(Region):
        if region in masks:
            inner = nested[region] = masks[region] if inner is None else masks[region] | inner
    return dict(reversed(nested.items()))
