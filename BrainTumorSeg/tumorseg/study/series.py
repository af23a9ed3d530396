"""One image as it was found, known from its headers alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tumorseg.sequences import Sequence
from tumorseg.study.geometry import Grid
from tumorseg.study.naming import Naming


@dataclass(frozen=True)
class Identity:
    """Whose examination an image belongs to, as far as it says. Never shown or stored."""

    patient: str = field(default="", repr=False)
    date: str = field(default="", repr=False)
    examination: str = field(default="", repr=False)

    @classmethod
    def from_tags(cls, tags: Mapping[str, Any]) -> "Identity":
        patient = "".join(str(tags.get(key) or "") for key in ("PatientID", "PatientName"))
        date = str(tags.get("StudyDate") or tags.get("AcquisitionDateTime") or "")
        return cls(patient, date.replace("-", "")[:8], str(tags.get("StudyInstanceUID") or ""))


class Slice(NamedTuple):
    """Where one slice of a DICOM stack is stored, and its `place` along the grid's k axis."""

    path: Path
    frame: int
    place: float
    rescale: tuple[float, float]

    def rescaled(self, pixels: np.ndarray) -> np.ndarray:
        slope, intercept = self.rescale
        return pixels if self.rescale == (1, 0) else pixels * slope + intercept


@dataclass(frozen=True, eq=False)
class Series:
    """An image file, one volume of a 4D file, or a stack of DICOM slices."""

    source: Path
    """The file; for DICOM the series' folder, or its first file where the folder holds more."""
    description: str
    naming: Naming
    grid: Grid | None = None
    volume: int | None = None
    """Which volume of a 4D file."""
    slices: tuple[Slice, ...] = ()
    dicom_files: tuple[Path, ...] = ()
    modality: str = "MR"
    number: int = 0
    derived: bool = False
    identity: Identity = field(default_factory=Identity)
    problem: str = ""
    """Why it cannot be read, worded to follow its title."""
    remark: str = ""
    """What reading it changes, worded to follow its title."""
    file_notes: str = field(default="", repr=False)
    """A NIfTI's free text, where our own label maps say which regions were assessed."""
    named_by_look: bool = False
    chosen: bool = False

    @property
    def sequence(self) -> Sequence | None:
        return self.naming.sequence

    @property
    def size(self) -> tuple[int, ...]:
        return self.grid.size if self.grid else ()

    @property
    def spacing_mm(self) -> tuple[float, ...]:
        return self.grid.spacing_mm if self.grid else ()

    @property
    def files(self) -> tuple[Path, ...]:
        return self.dicom_files or (self.source,)

    @property
    def title(self) -> str:
        """A name for messages. It leaves out DICOM paths, which often carry the patient's name."""
        if self.dicom_files:
            return f'series {self.number} "{self.description}"'.removesuffix(' ""')
        if self.volume is None:
            return self.source.name
        return f"volume {self.volume + 1} of {self.source.name}"

    @property
    def _basis(self) -> str:
        if self.named_by_look:
            return "recognised from the image"
        return "contrast not stated" if self.naming.contrast_unknown else ""

    def to_json(self) -> dict[str, Any]:
        """A row of `tumorseg inspect --json`."""
        return {
            "source": str(self.source),
            "description": self.description,
            "size": list(self.size),
            "spacing": [round(step, 6) for step in self.spacing_mm],
            "sequence": self.sequence.value if self.sequence else None,
            "chosen": self.chosen,
            "note": self.naming.other or self.problem or self.remark or self._basis,
        }
