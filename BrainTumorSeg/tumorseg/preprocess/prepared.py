"""A study that is ready for the models, and its place in a work folder."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.inference.framing import SKULL_MARGIN_MM
from tumorseg.measure.grid import Grid
from tumorseg.measure.placement import Placement
from tumorseg.options import ATLAS_SPACE
from tumorseg.preprocess import grids
from tumorseg.preprocess.brain import Brain, read_mask
from tumorseg.preprocess.rigid import Rigid
from tumorseg.sequences import Sequence
from tumorseg.study.loading import Study
from tumorseg.study.reading import read_image

FORMAT, VERSION, RECORD = "tumorseg-prepared", 1, "prepared.json"


@dataclass(frozen=True, eq=False)
class Prepared:
    """The study as it was read, with all that registration and brain extraction found."""

    study: Study
    placement: Placement
    registration: str
    """What was registered to what, in words."""
    brain: Brain
    warnings: tuple[str, ...]
    timings_s: dict[str, float]

    def in_atlas_space(self) -> tuple[dict[Sequence, sitk.Image], sitk.Image]:
        """The sequences, interpolated once and not yet masked, and the brain, on one 1 mm grid."""
        margin_mm = 0 if self.brain.stripped else SKULL_MARGIN_MM
        grid = grids.box_around([self.brain.mask], self.placement.grids[ATLAS_SPACE], margin_mm)
        images = {
            sequence: grids.resample(image, grid, self.placement.transforms[sequence])
            for sequence, image in self.study.images.items()
        }
        return images, grids.resample_mask(self.brain.mask, grid)

    def patient_brain(self) -> sitk.Image | None:
        """The brain mask on the grid of the results; None if the skull was left on."""
        return self.brain_at_home() if self.brain.stripped else None

    def brain_at_home(self) -> sitk.Image:
        """Where the models looked for a brain, on the grid of the results."""
        home = self.study.images[self.placement.home]
        return grids.resample_mask(self.brain.mask, home, self._to_atlas())

    def with_brain_mask(self, path: Path) -> Self:
        """The same registration with a corrected mask, which overlays `patient_brain`."""
        mask = grids.carried(read_mask(path), self._to_atlas())
        return replace(self, brain=Brain(mask, True, "the corrected mask"))

    def _to_atlas(self) -> sitk.Transform:
        return self.placement.transforms[self.placement.home].GetInverse()

    def save(self, folder: Path) -> None:
        """Uncompressed, since it is kept for minutes. The record comes last and makes it valid."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / RECORD).unlink(missing_ok=True)
        for name, image in (*self.study.images.items(), ("brain", self.brain.mask)):
            sitk.WriteImage(image, folder / f"prepared-{name}.nrrd")
        record = {
            "format": FORMAT,
            "version": VERSION,
            "study": {name: value for name, value in vars(self.study).items() if name != "images"},
            "atlas": asdict(self.placement.grids[ATLAS_SPACE]),
            "transforms": {s: t.GetParameters() for s, t in self.placement.transforms.items()},
            "brain": {"stripped": self.brain.stripped, "words": self.brain.words},
            **{name: getattr(self, name) for name in ("registration", "warnings", "timings_s")},
        }
        (folder / RECORD).write_text(json.dumps(record, default=str), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """What `save` wrote."""
        try:
            record = json.loads((folder / RECORD).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{folder} holds no prepared study") from error
        if (record.get("format"), record.get("version")) != (FORMAT, VERSION):
            raise InputError(f"the study in {folder} was prepared by another version")
        transforms = {
            Sequence(s): Rigid((0, 0, 0), *values[:3], values[3:])
            for s, values in record["transforms"].items()
        }
        images = {s: read_image(folder / f"prepared-{s}.nrrd") for s in transforms}
        return cls(
            _study(images, record["study"]),
            place(images, transforms, Grid.from_json(record["atlas"])),
            record["registration"],
            Brain(read_image(folder / "prepared-brain.nrrd"), **record["brain"]),
            tuple(record["warnings"]),
            record["timings_s"],
        )


def place(
    images: dict[Sequence, sitk.Image], transforms: dict[Sequence, Rigid], atlas: Grid
) -> Placement:
    return Placement(
        {str(s): Grid.of(i) for s, i in images.items()} | {ATLAS_SPACE: atlas}, transforms
    )


def _study(images: dict[Sequence, sitk.Image], record: dict[str, Any]) -> Study:
    return Study(
        images=images,
        sources={Sequence(s): Path(path) for s, path in record["sources"].items()},
        warnings=tuple(record["warnings"]),
        reference=Path(record["reference"]) if record["reference"] else None,
        dicom_files={Sequence(s): tuple(map(Path, f)) for s, f in record["dicom_files"].items()},
        titles={Sequence(s): title for s, title in record["titles"].items()},
    )
