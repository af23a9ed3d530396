"""Fills the views, and moves them."""

from collections.abc import Mapping
from collections.abc import Sequence as Numbers

import numpy as np
import slicer

from BrainTumorSegLib.layouts import (
    FIRST_LAYOUT,
    ORDER,
    VIEW_3D,
    layout_id,
    layout_node,
    register_layouts,
    view_tag,
)
from BrainTumorSegLib.volumes import FLIP, Node
from tumorseg.sequences import Sequence

FIELD_OF_VIEW_MM = 210.0
OVERLAY_OPACITY = 0.7


def show(volumes: Mapping[Sequence, Node]) -> None:
    """Axial slices along the first volume's own planes, where a brush leaves no stripes."""
    if not (volumes and (layout := layout_node())):
        return
    register_layouts()
    layout.SetViewArrangement(layout_id(volumes))
    home = next(iter(volumes.values()))
    centre = _centre_ras(home)
    for sequence, volume in volumes.items():
        view, layers = _view(sequence), _layers(sequence)
        if view and layers:
            layers.SetBackgroundVolumeID(volume.GetID())
            layers.SetForegroundVolumeID(None)
            layers.SetLabelVolumeID(None)
            layers.SetLinkedControl(True)
            layers.SetHotLinkedControl(True)
            view.SetOrientationToAxial()
            view.RotateToVolumePlane(home)
            width, height, _ = view.GetDimensions()
            scale = FIELD_OF_VIEW_MM / min(width, height)
            view.SetFieldOfView(width * scale, height * scale, view.GetFieldOfView()[2])
            view.JumpSliceByCentering(*centre)
    _aim_camera(centre)


def leave() -> None:
    """Back to Slicer's usual views, if ours are showing."""
    layout = layout_node()
    if layout and FIRST_LAYOUT < layout.GetViewArrangement() <= layout_id(ORDER):
        layout.SetViewArrangement(layout.SlicerLayoutFourUpView)


def jump_to(point_lps: Numbers[float], centred: bool = True) -> None:
    """Every slice view, so that this works in whatever layout the user prefers."""
    node = slicer.vtkMRMLSliceNode
    mode = node.CenteredJumpSlice if centred else node.OffsetJumpSlice
    node.JumpAllSlices(slicer.mrmlScene, *(FLIP * point_lps), mode)


def overlay(volume: Node) -> None:
    """Lay a volume over the sequences; None takes it away."""
    for layers in filter(None, map(_layers, ORDER)):
        layers.SetForegroundVolumeID(volume and volume.GetID())
        layers.SetForegroundOpacity(OVERLAY_OPACITY)


def _aim_camera(centre: np.ndarray) -> None:
    """From the front and a little above, so that the patient's right is on the left."""
    if view := slicer.mrmlScene.GetSingletonNode(VIEW_3D, "vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetOrientationMarkerType(view.OrientationMarkerTypeCube)
    if camera := slicer.mrmlScene.GetSingletonNode(VIEW_3D, "vtkMRMLCameraNode"):
        camera.SetFocalPoint(*centre)
        camera.SetPosition(*(centre + np.array([0, 720, 220])))
        camera.SetViewUp(0, 0, 1)
        camera.ResetClippingRange()


def _centre_ras(volume: Node) -> np.ndarray:
    bounds = [0.0] * 6
    volume.GetRASBounds(bounds)
    return np.reshape(bounds, (3, 2)).mean(axis=1)


def _view(sequence: Sequence) -> Node:
    return slicer.mrmlScene.GetSingletonNode(view_tag(sequence), "vtkMRMLSliceNode")


def _layers(sequence: Sequence) -> Node:
    return slicer.mrmlScene.GetSingletonNode(view_tag(sequence), "vtkMRMLSliceCompositeNode")
