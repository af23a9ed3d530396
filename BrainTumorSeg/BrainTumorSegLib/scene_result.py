"""One run's result as it lives in the scene: editable, scored, and whole without any file."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer

from BrainTumorSegLib.looks import BRAIN
from BrainTumorSegLib.record import Record
from BrainTumorSegLib.references import Scorer, regions_of
from BrainTumorSegLib.segments import Segments
from BrainTumorSegLib.tumour import Tumour
from BrainTumorSegLib.volumes import Node, image_of, write_images
from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import to_masks
from tumorseg.measure.lesions import Candidate, Lesion, find_lesions, lesion_at
from tumorseg.measure.metrics import Agreement
from tumorseg.measure.placement import Placement
from tumorseg.measure.reference import place_reference
from tumorseg.measure.segmentation import Segmentation
from tumorseg.measure.terminology import CAVITY
from tumorseg.protocol import segmentation_as_json, transforms_from_json
from tumorseg.regions import Region
from tumorseg.result import Result
from tumorseg.sequences import GRID_PREFERENCE, Sequence


class SceneResult(slicer.util.VTKObservationMixin):
    def __init__(self, record: Record, edited: Callable[[], None]) -> None:
        super().__init__()
        self.record, self._edited = record, edited
        self.run = Result.from_json(record.get("result"))
        """What the engine found, before any edit."""
        self.placement = Placement(self.run.grids, transforms_from_json(record.get("transforms")))
        self.grid = self.placement.grids[self.placement.home]
        self.node = record.linked("segmentation")
        regions = [region for region in Region if self.run.volumes_ml[region] is not None]
        self.tumour = Tumour(Segments(self.node, self.grid), regions, self._on_edit)
        self._scorer: tuple[Any, Scorer] | None = None
        self._automatic: Segmentation | None = None
        self.revision = 0
        self._as_read = _modified_time(self.node) if self.node.GetStorageNode() else None
        if brain := record.linked("brain"):
            event = slicer.vtkSegmentation.SourceRepresentationModified
            self.addObserver(brain.GetSegmentation(), event, self._on_brain_edit)

    @property
    def name(self) -> str:
        return self.node.GetName()

    @property
    def volumes(self) -> dict[Sequence, Node]:
        """The aligned sequences, the one that the result lies on first."""
        return {name: node for name in GRID_PREFERENCE if (node := self.record.linked(name))}

    @property
    def edited(self) -> bool:
        """Whether it holds any of the user's work."""
        self.tumour.settle()
        return bool(self._has_own or self.record.get("edited") or self.record.get("brain_edited"))

    @property
    def unsaved(self) -> bool:
        """Whether that work is in no export and no saved scene. No export holds own segments."""
        if not self.edited or (self.record.get("exported") and not self._has_own):
            return False
        nodes = filter(None, (self.node, self.record.linked("brain")))
        # Slicer counts a segmentation as modified as soon as it has been read.
        as_read = self._as_read == _modified_time(self.node) and not self.revision
        return not as_read and any(node.GetModifiedSinceRead() for node in nodes)

    @property
    def _has_own(self) -> bool:
        """Whether the user added segments that are neither regions nor the cavity."""
        return bool(set(self.node.GetSegmentation().GetSegmentIDs()) - {*Region, CAVITY})

    def automatic(self, grid: Grid) -> Segmentation | None:
        """The regions as the models gave them, unless the user deleted that node."""
        if not (node := self.record.linked("automatic")):
            return None
        if not (self._automatic and self._automatic.grid == grid):  # strokes ask for the same box
            masks = to_masks(grid.sample(image_of(node)), "brats2023")
            self._automatic = Segmentation(
                {name: masks[name] for name in self.tumour.regions}, grid
            )
        return self._automatic

    def images(self) -> dict[Sequence, sitk.Image]:
        """The sequences as they were given, each on its own grid."""
        return {
            name: self.placement.grids[name].image(slicer.util.arrayFromVolume(node))
            for name, node in self.volumes.items()
        }

    def brain_mask(self) -> sitk.Image | None:
        node = self.record.linked("brain")
        return self.grid.image(Segments(node, self.grid).read(BRAIN)) if node else None

    def volumes_ml(self) -> dict[Region, float | None]:
        return self.tumour.close_up.volumes_ml()

    def scorer(self) -> Scorer | None:
        """For the reference as it is now. Raises InputError if it cannot be understood."""
        if not (node := self.record.linked("reference")):
            return None
        labels, space = self.record.get("labels"), self.record.get("reference_space")
        state = node.GetID(), _modified_time(node), labels, space
        if not self._scorer or self._scorer[0] != state:
            placed = place_reference(regions_of(node, labels), self.placement, space)
            self._scorer = state, Scorer(*placed)
        return self._scorer[1]

    def scores(self) -> dict[Region, Agreement]:
        scorer = self.scorer()
        return scorer.scores(self.tumour.close_up) if scorer else {}

    def lesions(self) -> tuple[Lesion, ...]:
        return find_lesions(self.tumour.close_up, self.placement)

    def candidates(self) -> list[Candidate]:
        """Those that are not part of the tumour by now."""
        if not self.record.linked("candidates"):
            return []
        close_up = self.tumour.close_up
        return [found for found in self.run.candidates if not _holds(close_up, found)]

    def remove(self, lesion: Lesion) -> None:
        self.tumour.remove(lesion_at(self.tumour.segmentation, lesion.centre_mm))

    def restore(self, candidate: Candidate) -> None:
        numbers = self.grid.sample(image_of(self.record.linked("candidates")))
        self.tumour.add(candidate.region, numbers == candidate.label)

    def for_export(self, work: Path, sequences: Mapping[Sequence, Path]) -> dict[str, Any]:
        """The arguments of the engine's `export`, with the voxels as files in a work folder."""
        brain = self.brain_mask()
        masks = write_images({} if brain is None else {"brain": brain}, work)
        reference = None
        with suppress(InputError):  # the panel says why there are no scores
            if scorer := self.scorer():
                reference = {
                    **(segmentation_as_json(scorer.reference, work / "reference.npz") or {}),
                    "name": self.record.linked("reference").GetName(),
                    "space": scorer.space,
                }
        return {
            "name": self.record.get("name", self.name),
            "run": self.record.get("result"),
            "transforms": self.record.get("transforms"),
            "dicom_files": self.record.get("dicom_files", []),
            "images": masks | {str(name): file for name, file in sequences.items()},
            "edited": segmentation_as_json(self.tumour.segmentation, work / "edited.npz"),
            "automatic": segmentation_as_json(self.automatic(self.grid), work / "automatic.npz"),
            "reference": reference,
        }

    def close(self) -> None:
        self.tumour.close()
        self.removeObservers()

    def _on_edit(self) -> None:
        self.revision += 1
        self.record.set(edited=True, exported=False)
        # Slicer asks before closing a scene with changed nodes, but misses a change by undo.
        self.node.StorableModified()
        self._edited()

    def _on_brain_edit(self, caller: Any, event: str) -> None:
        self.revision += 1
        self.record.set(brain_edited=True, exported=False)


def _holds(segmentation: Segmentation, candidate: Candidate) -> bool:
    index = segmentation.grid.indices(np.array(candidate.centre_mm)).round().astype(int)
    inside = np.all((index >= 0) & (index < segmentation.grid.shape))
    return bool(inside and segmentation.masks[candidate.region][tuple(index)])


def _modified_time(node: Node) -> tuple[Any, ...]:
    """Changes whenever the node's voxels, names or place do."""
    parent = node.GetParentTransformNode()
    if node.IsA("vtkMRMLSegmentationNode"):
        segments = map(node.GetSegmentation().GetSegment, node.GetSegmentation().GetSegmentIDs())
        parts = [p for s in segments for p in (s, s.GetRepresentation("Binary labelmap")) if p]
    else:
        parts = [node, node.GetImageData()]
    placed = parent and (parent.GetID(), parent.GetTransformToWorldMTime())
    return placed, *(part.GetMTime() for part in parts)
