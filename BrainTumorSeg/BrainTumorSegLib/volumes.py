"""Between the scene's volumes (RAS, with parent transforms) and the engine's images (LPS)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from BrainTumorSegLib.record import Node
from tumorseg.measure.grid import Grid

LABEL_MAP = "vtkMRMLLabelMapVolumeNode"
FLIP = np.array([-1.0, -1.0, 1.0])
"""Takes LPS to RAS, and back."""


def ijk_to_ras(grid: Grid) -> Any:
    matrix = np.eye(4)
    matrix[:3] = FLIP[:, None] * np.column_stack([*grid.steps_mm[::-1], grid.origin_mm])
    return slicer.util.vtkMatrixFromArray(matrix)


def grid_from(matrix: Any, extent: tuple[int, ...]) -> Grid:
    """The grid of a VTK image's extent, given its matrix from indices to RAS."""
    first, last = np.reshape(extent, (3, 2)).T
    to_lps = FLIP[:, None] * slicer.util.arrayFromVTKMatrix(matrix)[:3]
    spacing = np.linalg.norm(to_lps[:, :3], axis=0)
    parts = last - first + 1, spacing, to_lps @ [*first, 1], to_lps[:, :3] / spacing
    return Grid(*(tuple(part.ravel().tolist()) for part in parts))


def grid_of(volume: Node) -> Grid:
    """A volume's own grid, without its parent transforms."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return grid_from(matrix, volume.GetImageData().GetExtent())


def image_of(volume: Node) -> sitk.Image:
    """A volume's voxels on its own grid."""
    return grid_of(volume).image(slicer.util.arrayFromVolume(volume))


def in_world(node: Node) -> Node:
    """A volume or segmentation as the views show it: a copy with its transforms hardened."""
    copy = node.NewInstance()
    parent = node.GetParentTransformNode()
    may_change = bool(parent) or not node.IsA("vtkMRMLVolumeNode")
    copy.CopyContent(node, may_change)  # otherwise the voxels are shared
    if parent:
        if parent.IsTransformToWorldLinear():
            matrix = vtk.vtkMatrix4x4()
            parent.GetMatrixTransformToWorld(matrix)
            copy.ApplyTransformMatrix(matrix)
        else:
            transform = vtk.vtkGeneralTransform()
            parent.GetTransformToWorld(transform)
            copy.ApplyTransform(transform)
    return copy


def add_volume(
    name: str,
    voxels: np.ndarray,
    grid: Grid,
    kind: str = "vtkMRMLScalarVolumeNode",
    white: float | None = None,
) -> Node:
    """A volume with no storage node, so that saving the scene never writes to a work folder.

    It is shown from 0 to `white`, which spares Slicer's search for a window.
    """
    volume = add_node(kind, name)
    volume.SetIJKToRASMatrix(ijk_to_ras(grid))
    volume.CreateDefaultDisplayNodes()
    if white is not None:
        volume.GetDisplayNode().SetAutoWindowLevel(False)
        volume.GetDisplayNode().SetWindowLevelMinMax(0, white)
    slicer.util.updateVolumeFromArray(volume, voxels)
    return volume


def add_node(kind: str, name: str) -> Node:
    scene = slicer.mrmlScene
    taken = scene.GetFirstNodeByName(name)
    return scene.AddNewNodeByClass(kind, scene.GenerateUniqueName(name) if taken else name)


def remove_node(node: Node) -> None:
    if node and node.GetScene():
        slicer.mrmlScene.RemoveNode(node)


def write_images[K](images: Mapping[K, sitk.Image], folder: Path) -> dict[K, Path]:
    """Uncompressed, for the engine to read at once."""
    files = {name: folder / f"{name}.nrrd" for name in images}
    for name, image in images.items():
        sitk.WriteImage(image, files[name])
    return files
