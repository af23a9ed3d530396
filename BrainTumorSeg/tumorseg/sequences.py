"""The four MRI sequences of a glioma study."""

from enum import StrEnum


class Sequence(StrEnum):
    """A sequence. The value is its name in options and files; the order is the usual one."""

    T1 = "t1"
    T1C = "t1c"
    T2 = "t2"
    FLAIR = "flair"

    @property
    def label(self) -> str:
        """The name as a radiologist writes it."""
        return "T1c" if self is Sequence.T1C else self.name


GRID_PREFERENCE = (Sequence.T1C, Sequence.T1, Sequence.FLAIR, Sequence.T2)
"""Results lie on the grid of the first of these that the study has."""
