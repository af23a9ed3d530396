"""Turns the folder that the engine wrote into nodes, so that a saved scene holds everything."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from BrainTumorSegLib.looks import BRAIN, look_of
from BrainTumorSegLib.record import RESULT, Record
from BrainTumorSegLib.scene_studies import DERIVED
from BrainTumorSegLib.segments import Segments
from BrainTumorSegLib.volumes import LABEL_MAP, Node, add_volume, remove_node
from tumorseg.boxes import bounding_box
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import to_masks
from tumorseg.protocol import transforms_as_json
from tumorseg.regions import Region
from tumorseg.result import read_placement, read_result
from tumorseg.sequences import Sequence

ROLES = (
    *("segmentation", "automatic", "brain", "surface", "uncertainty", "candidates", "difference"),
    *Sequence,
)
"""The nodes that belong to a result, and go with it."""
OPACITIES_3D = {Region.WT: 0.25, Region.TC: 0.45, Region.ET: 1.0}
SURFACE_STEP_MM = 2.5


def add_result(name: str, folder: Path, inputs: Mapping[Sequence, Path]) -> Record:
    result, placement = read_result(folder), read_placement(folder)
    grid = placement.grids[placement.home]
    labels = _read(folder / "segmentation.nii.gz")
    regions = [region for region in Region if result.volumes_ml[region] is not None]
    nodes = {
        "segmentation": _add_regions(name, labels, regions, grid),
        "automatic": _add_cropped(_("Automatic result"), labels, grid, kind=LABEL_MAP),
    }
    brain = _read(path) > 0 if (path := folder / "brain_mask.nii.gz").exists() else None
    coarse = _coarse(grid)
    inside = None if brain is None else coarse.sample(grid.image(brain)) > 0
    for sequence, path in inputs.items():
        # The same voxels on a moved grid: aligned, and never interpolated.
        title = _("{sequence} aligned").format(sequence=sequence.label)
        image, moved = sitk.ReadImage(path), placement.at_home(sequence)
        white = None if inside is None else _white(coarse.sample(moved.holding(image))[inside])
        nodes[sequence] = add_volume(title, sitk.GetArrayViewFromImage(image), moved, white=white)
    if brain is not None and inside is not None:
        nodes |= _add_brain(brain, grid, inside, coarse)
    if (path := folder / "uncertainty.nii.gz").exists():
        nodes["uncertainty"] = _add_uncertainty(_read(path), grid)
    if result.candidates:
        candidates = _read(folder / "candidates.nii.gz")
        nodes["candidates"] = _add_cropped(_("Candidates"), candidates, grid, kind=LABEL_MAP)
    record = Record.create(RESULT)
    record.set(result=result.as_json(), transforms=transforms_as_json(placement.transforms))
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    shelf = tree.CreateFolderItem(tree.GetSceneItemID(), nodes["segmentation"].GetName())
    tree.SetItemAttribute(shelf, DERIVED, "1")
    for role, node in nodes.items():
        adopt(record, role, node)
        tree.CreateItem(shelf, node)
    tree.SetItemExpanded(shelf, False)
    return record


def adopt(record: Record, role: str, node: Node) -> None:
    node.SetAttribute(DERIVED, "1")
    record.link(role, node)


def remove_result(record: Record) -> None:
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    nodes = [node for role in ROLES if (node := record.linked(role))]
    items = filter(None, map(tree.GetItemByDataNode, nodes))
    shelves = {tree.GetItemParent(item) for item in items}
    for node in [*nodes, record.node]:
        remove_node(node)
    for shelf in shelves:
        if tree.GetItemAttribute(shelf, DERIVED) and not tree.GetNumberOfItemChildren(shelf):
            tree.RemoveItem(shelf)


def _read(path: Path) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def _add_regions(name: str, labels: np.ndarray, regions: list[Region], grid: Grid) -> Node:
    segments = Segments.create(name, grid)
    masks = to_masks(labels, "brats2023")
    display = segments.node.GetDisplayNode()
    for region in regions:
        segments.add(region, look_of(region))
        segments.write({region: masks[region]})
        display.SetSegmentOpacity3D(region, OPACITIES_3D[region])
        # Three fills on top of each other would hide the image that is being judged.
        display.SetSegmentOpacity2DFill(region, 0.3)
    display.SetSliceIntersectionThickness(2)
    segments.node.CreateClosedSurfaceRepresentation()
    return segments.node


def _coarse(grid: Grid) -> Grid:
    size = np.ceil(np.multiply(grid.size, grid.spacing_mm) / SURFACE_STEP_MM).astype(int)
    return Grid(tuple(size.tolist()), (SURFACE_STEP_MM,) * 3, grid.origin_mm, grid.direction)


def _white(brain_values: np.ndarray) -> float:
    """By the brain alone. Slicer's own choice goes by the scalp, or burns out a stripped brain."""
    return 1.1 * float(np.percentile(brain_values, 99.8))


def _add_brain(mask: np.ndarray, grid: Grid, inside: np.ndarray, coarse: Grid) -> dict[str, Node]:
    """The mask to correct, and a coarse copy that places the tumour in the 3D view."""
    brain = Segments.create(_("Brain mask"), grid)
    surface = Segments.create(_("Brain surface"), coarse)
    for segments, voxels in ((brain, mask), (surface, inside)):
        segments.add(BRAIN, look_of(BRAIN))
        segments.write({BRAIN: voxels})
    brain.node.GetDisplayNode().SetOpacity2DFill(0.12)
    surface.node.GetDisplayNode().SetVisibility2D(False)
    surface.node.GetDisplayNode().SetOpacity3D(0.15)
    surface.node.CreateClosedSurfaceRepresentation()
    return {"brain": brain.node, "surface": surface.node}


def _add_uncertainty(uncertainty: np.ndarray, grid: Grid) -> Node:
    highest = float(uncertainty.max()) or 1.0
    node = _add_cropped(_("Uncertainty"), uncertainty, grid, white=highest)
    display = node.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeMagenta")
    display.SetThreshold(highest / 5, highest)
    display.SetApplyThreshold(True)
    return node


def _add_cropped(name: str, voxels: np.ndarray, grid: Grid, **how: Any) -> Node:
    box = bounding_box(voxels) if voxels.any() else (slice(0, 1),) * 3
    return add_volume(name, voxels[box], grid.cropped(box), **how)
