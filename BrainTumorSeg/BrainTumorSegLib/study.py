"""The study that is chosen: which volume is which sequence, and the reference."""

import json
from pathlib import Path
from typing import Any

import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from BrainTumorSegLib import scene_studies
from BrainTumorSegLib.engine import Engine
from BrainTumorSegLib.jobs import Job, JobError
from BrainTumorSegLib.process import private_folder
from BrainTumorSegLib.record import Record
from BrainTumorSegLib.references import add_reference
from BrainTumorSegLib.scene_studies import LOADED, SceneStudy, origin_of
from BrainTumorSegLib.volumes import Node, add_volume, image_of, in_world, remove_node
from tumorseg.measure.grid import Grid
from tumorseg.protocol import segmentation_from_json
from tumorseg.regions import assessable
from tumorseg.sequences import GRID_PREFERENCE, Sequence

VALUES = ("name", "folder", "study", "series", "warnings", "labels", "reference_space")
LINKS = (*(f"input-{sequence}" for sequence in Sequence), "reference")


class ChosenStudy:
    """All its state is in the scene's settings, and a result keeps a copy."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def record(self) -> Record:
        return Record.settings()

    @property
    def volumes(self) -> dict[Sequence, Node]:
        record = self.record
        return {name: node for name in GRID_PREFERENCE if (node := record.linked(f"input-{name}"))}

    def choose(self, sequence: Sequence, volume: Node) -> None:
        self.record.link(f"input-{sequence}", volume)
        self.record.set(automatic=False)

    def take(self, study: SceneStudy | None) -> None:
        """Start afresh, from volumes in the scene or from nothing."""
        record = self.record
        record.set(**dict.fromkeys(VALUES) | {"name": study and study.name, "automatic": True})
        record.link("reference", study and study.reference)
        for sequence in Sequence:
            record.link(f"input-{sequence}", study and study.chosen.get(sequence))

    def obstacle(self) -> str:
        """Why it cannot be run, or "" if it can."""
        volumes = self.volumes
        if not volumes:
            return _("Choose a study's folder, or its volumes in the scene.")
        if len(set(volumes.values())) < len(volumes):
            return _("One image is chosen for two sequences.")
        if not assessable(volumes):
            return _("A T1 alone shows no tumour region. Add a T1c, a T2 or a FLAIR.")
        if scene_studies.of_different_examinations(list(volumes.values())):
            return _("These images are of different patients or dates.")
        return ""

    def images(self) -> dict[Sequence, sitk.Image]:
        return {name: image_of(in_world(volume)) for name, volume in self.volumes.items()}

    def inspect(self, folder: Path, study: int | None = None) -> Job[dict[str, Any]]:
        """What `open` takes. It changes nothing, so a wrong folder costs no open study."""
        return (yield from self._engine.ask("inspect", folder=folder, study=study))

    def open(self, found: dict[str, Any]) -> Job[list[str]]:
        """Load a folder's sequences, and any segmentation that lies with them. Gives warnings."""
        if "studies" in found:
            listed = "; ".join(found["studies"])
            raise JobError(_("The folder holds several studies: {listed}").format(listed=listed))
        self.take(None)
        self.record.set(
            automatic=False, **{key: found[key] for key in ("name", "folder", "study", "series")}
        )
        warnings = yield from self.load(folder=found["folder"], study=found["study"])
        self.record.set(warnings=warnings)
        try:
            if found["reference"]:
                node = yield from self.load_reference(Path(found["reference"]))
                self.record.link("reference", node)
        except JobError as error:
            return [*warnings, str(error)]
        return warnings

    def load(self, **request: Any) -> Job[list[str]]:
        """Have the engine read images, and choose them. Gives its warnings."""
        with private_folder() as target:
            loaded = yield from self._engine.ask("load", target=target, **request)
            for name, origin in loaded["images"].items():
                image = sitk.ReadImage(origin.pop("file"))
                voxels = sitk.GetArrayViewFromImage(image)
                volume = add_volume(origin["title"], voxels, Grid.of(image))
                volume.SetAttribute(LOADED, json.dumps(origin))
                self.choose(Sequence(name), volume)
        return loaded["warnings"]

    def load_series(self, sequence: Sequence, number: int) -> Job[None]:
        """Choose another of the folder's series."""
        record = self.record
        warnings = yield from self.load(
            folder=record.get("folder"), study=record.get("study"), series={sequence: number}
        )
        kept = [
            old for old in record.get("warnings", []) if not old.startswith(f"{sequence.label}:")
        ]
        record.set(warnings=[*kept, *warnings])

    def load_reference(self, path: Path, labels: str | None = None) -> Job[Node]:
        with private_folder() as work:
            target = Path(work, "reference.npz")
            read = yield from self._engine.ask("reference", path=path, target=target, labels=labels)
            return add_reference(segmentation_from_json(read), path.name, path=str(path))

    def copy(self, source: Record, target: Record) -> None:
        target.set(automatic=False, **{name: source.get(name) for name in VALUES})
        for role in LINKS:
            target.link(role, source.linked(role))

    def unload(self, keep: set[Node]) -> None:
        """Remove what the panel loaded. Volumes that the user loaded stay."""
        for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
            if origin_of(node) and node not in keep:
                remove_node(node)
