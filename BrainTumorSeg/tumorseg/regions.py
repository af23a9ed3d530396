"""The three nested tumour regions."""

from collections.abc import Collection
from enum import StrEnum

from tumorseg.sequences import Sequence


class Region(StrEnum):
    """A region. Each lies inside the one before it."""

    WT = "WT"
    TC = "TC"
    ET = "ET"

    @property
    def label(self) -> str:
        """The name in words."""
        return {"WT": "Whole tumour", "TC": "Tumour core", "ET": "Enhancing tumour"}[self]


SHOWN_BY = {
    Region.WT: (Sequence.FLAIR, Sequence.T2),
    Region.TC: (Sequence.T1C,),
    Region.ET: (Sequence.T1C,),
}
"""A region can be assessed when the study has one of these sequences."""


def assessable(sequences: Collection[Sequence]) -> tuple[Region, ...]:
    """The regions that these sequences can show, outermost first."""
    return tuple(region for region in Region if set(SHOWN_BY[region]) & set(sequences))
