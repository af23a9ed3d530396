"""Which of the scene's volumes belong together, and which sequence each is."""

import json
import re
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import slicer

from BrainTumorSegLib.volumes import LABEL_MAP, Node, grid_of
from tumorseg.sequences import Sequence
from tumorseg.study import geometry
from tumorseg.study.finding import mark_chosen
from tumorseg.study.grouping import FoundStudy, conflict, group
from tumorseg.study.naming import MASK, SEGMENTATION, Naming, name_file, name_sequence
from tumorseg.study.series import Identity, Series

DERIVED = "BrainTumorSeg.Derived"
"""Marks the nodes of a result, which are never offered as input."""
LOADED = "BrainTumorSeg.Loaded"
"""Marks the nodes that the panel read from a file, and says from which."""
ROOT = Path("/scene")
"""The engine's rules go by paths, so each volume is given one below this."""


class SceneStudy(NamedTuple):
    name: str
    volumes: list[Node]
    chosen: dict[Sequence, Node]
    reference: Node


def input_volumes() -> list[Node]:
    return [node for node in _volumes() if not _holds_labels(node)]


def reference_nodes() -> list[Node]:
    return [*_offered("vtkMRMLSegmentationNode"), *filter(_holds_labels, _volumes())]


def origin_of(node: Node) -> dict[str, Any]:
    return json.loads(node.GetAttribute(LOADED) or "{}")


def dicom_files_of(volume: Node) -> list[str]:
    """From the panel's own reading, or from Slicer's DICOM database."""
    database = getattr(slicer, "dicomDatabase", None)
    instances = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    files = [database.fileForInstance(uid) for uid in instances] if database else []
    return origin_of(volume).get("dicom_files") or (files if all(files) else [])


def scene_studies() -> list[SceneStudy]:
    """By the engine's rules for files. The study that was loaded last comes last."""
    volumes = [node for node in _volumes() if not origin_of(node)]
    series = [_as_series(volume, number) for number, volume in enumerate(volumes)]
    studies = [
        SceneStudy(
            _name(study),
            [volumes[found.number] for found in study.series],
            {s.sequence: volumes[s.number] for s in mark_chosen(study) if s.chosen and s.sequence},
            next((volumes[s.number] for s in study.series if s.source == study.reference), None),
        )
        for dicom in (False, True)
        for study in group([one for one in series if bool(one.dicom_files) is dicom], ROOT)
    ]
    named = (study for study in studies if study.chosen)
    return sorted(named, key=lambda study: max(map(volumes.index, study.volumes)))


def of_different_examinations(volumes: list[Node]) -> bool:
    return conflict([_as_series(volume, 0) for volume in volumes])


def _name(study: FoundStudy) -> str:
    """What the volumes' names share, or else their folder's."""
    names = [series.description for series in study.series if not series.dicom_files]
    shared = re.match(r"(.+)[-_ .]", commonprefix(names))  # noqa: RUF071 (names, not paths)
    return shared[1] if shared else study.folder.name if names and study.folder != ROOT else ""


def _volumes() -> list[Node]:
    kinds = ("vtkMRMLScalarVolumeNode", LABEL_MAP)
    return [n for n in _offered(kinds[0]) if n.GetClassName() in kinds and n.GetImageData()]


def _holds_labels(volume: Node) -> bool:
    """Slicer loads a label file as an ordinary volume unless the user says otherwise."""
    return volume.IsA(LABEL_MAP) or name_file(volume.GetName()).other == SEGMENTATION


def _offered(kind: str) -> list[Node]:
    nodes = slicer.util.getNodesByClass(kind)
    return [node for node in nodes if not (node.GetHideFromEditors() or node.GetAttribute(DERIVED))]


def _as_series(volume: Node, number: int) -> Series:
    name, identity, grid = volume.GetName(), _identity(volume), grid_of(volume)
    storage = volume.GetStorageNode()
    folder = Path(storage.GetFileName() or "").parent if storage else Path()
    is_dicom = identity != Identity()
    source = ROOT.joinpath(*folder.parts[1:], name.replace("/", " ") + ".nrrd")
    naming = name_sequence(name) if is_dicom else name_file(name)
    try:
        place = geometry.Grid(grid.size, grid.steps_mm[::-1].T, np.array(grid.origin_mm))
    except geometry.UnreadableError:
        place = None
    return Series(
        source,
        name,
        Naming(other=MASK) if volume.IsA(LABEL_MAP) and naming.other != SEGMENTATION else naming,
        place,
        dicom_files=(source,) if is_dicom else (),
        number=number,
        identity=identity,
    )


def _identity(volume: Node) -> Identity:
    """Slicer's DICOM module files each volume under its study and patient."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    if not (item := tree.GetItemByDataNode(volume)):
        return Identity()
    tags = ("PatientID", "PatientName", "StudyDate", "StudyInstanceUID")
    return Identity.from_tags(
        {tag: tree.GetAttributeFromItemAncestor(item, f"DICOM.{tag}") for tag in tags}
    )
