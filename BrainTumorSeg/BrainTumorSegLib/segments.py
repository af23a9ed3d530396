"""A segmentation node's segments as arrays on one grid.

`slicer.util` does this through temporary nodes and whole volumes, which is too slow for a brush.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from BrainTumorSegLib.volumes import Node, add_node, grid_from, ijk_to_ras
from tumorseg.boxes import Box, bounding_box
from tumorseg.measure.grid import Grid

LABELMAP = "Binary labelmap"
GEOMETRY = "Reference image geometry"


class Look(NamedTuple):
    name: str
    colour: tuple[float, ...]
    terminology: str = ""


class Segments:
    def __init__(self, node: Node, grid: Grid) -> None:
        self.node, self.grid = node, grid
        self.whole = tuple(slice(0, length) for length in grid.shape)
        self._lattice = self._labelmap(self.whole)

    @classmethod
    def create(cls, name: str, grid: Grid) -> "Segments":
        segments = cls(add_node("vtkMRMLSegmentationNode", name), grid)
        segments.node.CreateDefaultDisplayNodes()
        parameters = {
            GEOMETRY: slicer.vtkSegmentationConverter.SerializeImageGeometry(segments._lattice),
            # Surface nets, which keep up with a brush while the 3D view is on.
            "Conversion method": "1",
            "SurfaceNets smoothing": "1",
        }
        for parameter, value in parameters.items():
            segments.node.GetSegmentation().SetConversionParameter(parameter, value)
        return segments

    @classmethod
    def on_own_grid(cls, node: Node) -> "Segments":
        """Of any segmentation: the grid that it was drawn on, if all its segments lie on that."""
        segmentation = node.GetSegmentation()
        stated = _grid_described(segmentation.GetConversionParameter(GEOMETRY))
        used = _grid_described(
            segmentation.DetermineCommonLabelmapGeometry(
                segmentation.EXTENT_UNION_OF_SEGMENTS, None
            )
        )
        grid = used if used and not (stated and stated.shares_voxels(used)) else stated
        return cls(node, grid or Grid((1, 1, 1)))

    def __contains__(self, segment_id: str) -> bool:
        return self.node.GetSegmentation().GetSegment(segment_id) is not None

    def add(self, segment_id: str, look: Look) -> None:
        """An empty segment, unless there is one with this identifier."""
        if segment_id not in self:
            segmentation = self.node.GetSegmentation()
            segmentation.AddEmptySegment(segment_id, look.name, look.colour)
            segmentation.SeparateSegmentLabelmap(segment_id)
            if look.terminology:
                segmentation.GetSegment(segment_id).SetTerminology(look.terminology)

    def occupied(self, segment_id: str) -> Box | None:
        """A box that holds the whole segment; None if it has no voxels on the grid."""
        labelmap = self._on_lattice(segment_id)
        return labelmap and _overlap(labelmap, self.whole)

    def read(self, segment_id: str, box: Box | None = None) -> np.ndarray:
        """The segment within a box, or on the whole grid. Empty if there is no such segment."""
        box = box or self.whole
        mask = np.zeros(self.grid.cropped(box).shape, bool)
        labelmap = self._on_lattice(segment_id)
        if labelmap and (shared := _overlap(labelmap, box)):
            value = self.node.GetSegmentation().GetSegment(segment_id).GetLabelValue()
            inside = _voxels(labelmap)[_within(shared, _box_of(labelmap))]
            mask[_within(shared, box)] = inside == value
        return mask

    def write(self, masks: Mapping[Any, np.ndarray]) -> None:
        """Replace these segments, and leave all others as they are."""
        logic = slicer.vtkSlicerSegmentationsModuleLogic
        for segment_id, mask in masks.items():
            # Surface nets refuse an image that is one voxel thick, even an empty one.
            box = bounding_box(mask) if mask.any() else (slice(0, 2),) * 3
            labelmap = self._labelmap(box)
            labelmap.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
            _voxels(labelmap)[:] = mask[box]
            logic.SetBinaryLabelmapToSegment(labelmap, self.node, segment_id, logic.MODE_REPLACE)

    def _on_lattice(self, segment_id: str) -> Any:
        """The segment's layer. The user may have given it another geometry in Slicer's editor."""
        segment = self.node.GetSegmentation().GetSegment(segment_id)
        labelmap = segment and segment.GetRepresentation(LABELMAP)
        if not labelmap or labelmap.IsEmpty():
            return None
        resample = slicer.vtkOrientedImageDataResample
        if resample.DoGeometriesMatch(labelmap, self._lattice):
            return labelmap
        resampled = slicer.vtkOrientedImageData()
        resample.ResampleOrientedImageToReferenceOrientedImage(labelmap, self._lattice, resampled)
        return None if resampled.IsEmpty() else resampled

    def _labelmap(self, box: Box) -> Any:
        labelmap = slicer.vtkOrientedImageData()
        labelmap.SetExtent([end for side in box[::-1] for end in (side.start, side.stop - 1)])
        labelmap.SetImageToWorldMatrix(ijk_to_ras(self.grid))
        return labelmap


def _grid_described(text: str) -> Grid | None:
    geometry, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    if text:
        slicer.vtkSegmentationConverter.DeserializeImageGeometry(text, geometry, False)
    geometry.GetImageToWorldMatrix(matrix)
    return None if geometry.IsEmpty() else grid_from(matrix, geometry.GetExtent())


def _voxels(labelmap: Any) -> np.ndarray:
    flat = numpy_support.vtk_to_numpy(labelmap.GetPointData().GetScalars())
    return flat.reshape(labelmap.GetDimensions()[::-1])


def _box_of(labelmap: Any) -> Box:
    ends = np.reshape(labelmap.GetExtent(), (3, 2))[::-1].tolist()
    return tuple(slice(first, last + 1) for first, last in ends)


def _overlap(labelmap: Any, box: Box) -> Box | None:
    shared = tuple(
        slice(max(one.start, other.start), min(one.stop, other.stop))
        for one, other in zip(_box_of(labelmap), box, strict=True)
    )
    return shared if all(side.stop > side.start for side in shared) else None


def _within(box: Box, outer: Box) -> Box:
    return tuple(
        slice(side.start - around.start, side.stop - around.start)
        for side, around in zip(box, outer, strict=True)
    )
