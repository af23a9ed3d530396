"""What a run found, and `result.json`, the file that holds it."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import SimpleITK as sitk

from tumorseg import __version__
from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.lesions import Candidate, Lesion, find_lesions
from tumorseg.measure.metrics import Score, Scores
from tumorseg.measure.placement import Placement
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region
from tumorseg.sequences import Sequence

FORMAT = "tumorseg-result"
VERSION = 1
RECORD = "result.json"
NOTHING_FOUND = "No tumour was found. This does not exclude one."


@dataclass(frozen=True)
class ModelUsed:
    """A model that took part in a run."""

    name: str
    folds: int = 1
    licence: str = ""
    population: str = ""
    """The patients that it was trained for."""


@dataclass(frozen=True)
class ReferenceUsed:
    """What the scores were taken against."""

    source: str
    space: str
    """The sequence that it was taken to be drawn on, or "atlas"."""
    reading: str


@dataclass(frozen=True)
class Correction:
    """How editing changed one region of the automatic result."""

    added_ml: float
    removed_ml: float
    dice: float


@dataclass(frozen=True, kw_only=True)
class Result:
    """All that `result.json` holds, under the same names."""

    sequences: dict[Sequence, str] = field(default_factory=dict)
    """Where each came from."""
    models: tuple[ModelUsed, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    device: str = ""
    steps: dict[str, str] = field(default_factory=dict)
    """What each stage did, in words, since `auto` among the options does not say."""
    volumes_ml: dict[Region, float | None] = field(default_factory=lambda: dict.fromkeys(Region))
    cavity_ml: float | None = None
    lesions: tuple[Lesion, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    metrics: Scores | None = None
    reference: ReferenceUsed | None = None
    corrections: dict[Region, Correction] | None = None
    """Empty for a result as the models gave it; None where there is no such result to compare."""
    warnings: tuple[str, ...] = ()
    grids: dict[str, Grid] = field(default_factory=dict)
    mean_intensities: dict[str, float] = field(default_factory=dict)
    """With the grids, these let a later export tell whether it was given the same images."""
    outputs: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file written, by its path within the result's folder."""
    timings_s: dict[str, float] = field(default_factory=dict)
    inputs_digest: str = ""
    """Stands for the inputs and options, where a caller needs to know that they are unchanged."""
    engine_version: str = __version__

    @property
    def at_least(self) -> bool:
        """Whether the volumes are lower limits, since a lesion leaves a field of view."""
        return any(lesion.at_least for lesion in self.lesions)

    @property
    def automatic(self) -> bool:
        """Whether the regions are known to be just as the models gave them."""
        changes = self.corrections
        return changes is not None and all(change.dice == 1 for change in changes.values())

    def measuring(self, segmentation: Segmentation, placement: Placement | None) -> Self:
        """This result with the volumes and lesions of a segmentation."""
        lesions, cavity = find_lesions(segmentation, placement), segmentation.cavity
        warnings = tuple(warning for warning in self.warnings if warning != NOTHING_FOUND)
        return replace(
            self,
            volumes_ml=segmentation.volumes_ml(),
            cavity_ml=None if cavity is None else segmentation.grid.volume_ml(cavity),
            lesions=lesions,
            grids=dict(placement.grids) if placement else {},
            warnings=warnings if lesions else (*warnings, NOTHING_FOUND),
        )

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, **asdict(self), "at_least": self.at_least}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        if (values["format"], values["version"]) != (FORMAT, VERSION):
            raise ValueError(f"it is not version {VERSION} of {FORMAT}")
        known = {name: values[name] for name in cls.__dataclass_fields__ if name in values}
        return cls(
            **{
                name: _DECODERS[name](value) if name in _DECODERS and value is not None else value
                for name, value in known.items()
            }
        )


def read_result(folder: Path) -> Result:
    """The result in a folder."""
    try:
        return Result.from_json(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / RECORD} cannot be read as a result: {error}") from error


def transform_name(sequence: Sequence) -> str:
    """The path of a sequence's transform within a result's folder."""
    return f"transforms/{sequence}.tfm"


def read_placement(folder: Path) -> Placement:
    """How the sequences of the result in a folder lie, without reading any image."""
    grids = read_result(folder).grids
    paths = {name: folder / transform_name(name) for name in Sequence if name in grids}
    try:
        return Placement(grids, {name: sitk.ReadTransform(path) for name, path in paths.items()})
    except RuntimeError as error:
        raise InputError(f"the transforms of the result in {folder} cannot be read") from error


def _by_region(values: dict[str, Any], decode: Any) -> dict[Region, Any]:
    return {Region(name): value and decode(value) for name, value in values.items()}


def _lesion(values: dict[str, Any]) -> Lesion:
    return replace(
        Lesion(**values),
        centre_mm=tuple(values["centre_mm"]),
        volumes_ml=_by_region(values["volumes_ml"], float),
        diameters_mm=_by_region(values["diameters_mm"], tuple),
    )


def _candidate(values: dict[str, Any]) -> Candidate:
    return replace(
        Candidate(**values), region=Region(values["region"]), centre_mm=tuple(values["centre_mm"])
    )


_DECODERS: dict[str, Any] = {
    "sequences": lambda sources: {Sequence(name): source for name, source in sources.items()},
    "models": lambda models: tuple(ModelUsed(**model) for model in models),
    "volumes_ml": lambda volumes: _by_region(volumes, float),
    "lesions": lambda lesions: tuple(map(_lesion, lesions)),
    "candidates": lambda candidates: tuple(map(_candidate, candidates)),
    "metrics": lambda scores: _by_region(scores, lambda score: Score(**score)),
    "reference": lambda reference: ReferenceUsed(**reference),
    "corrections": lambda changes: _by_region(changes, lambda change: Correction(**change)),
    "warnings": tuple,
    "grids": lambda grids: {space: Grid.from_json(grid) for space, grid in grids.items()},
}
