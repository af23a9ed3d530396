"""A reference from the scene or from a file, and the scores that follow each edit."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import slicer

from BrainTumorSegLib.looks import look_of
from BrainTumorSegLib.scene_studies import LOADED, origin_of
from BrainTumorSegLib.segments import Segments
from BrainTumorSegLib.volumes import Node, grid_of, in_world
from tumorseg.boxes import corner, grown
from tumorseg.errors import InputError
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import choose_convention, to_masks, values_in
from tumorseg.measure.metrics import Agreement, agreement
from tumorseg.measure.named_segments import Segment, from_segments
from tumorseg.measure.outline import Outline
from tumorseg.measure.segmentation import Segmentation
from tumorseg.regions import Region

NUMBERED = re.compile(r"Segment_(\d\d?)")


def regions_of(node: Node, labels: str | None = None) -> Segmentation:
    """The regions in a label map or a segmentation node, where the views show them."""
    copy = in_world(node)
    if not copy.IsA("vtkMRMLSegmentationNode"):
        return _from_labels(slicer.util.arrayFromVolume(copy), grid_of(copy), labels)
    segmentation = copy.GetSegmentation()
    if not (segmentation.GetNumberOfSegments() and copy.CreateBinaryLabelmapRepresentation()):
        raise InputError("it has no segments")
    segments = Segments.on_own_grid(copy)
    numbers = [NUMBERED.fullmatch(name) for name in segmentation.GetSegmentIDs()]
    if len(numbers) > 1 and all(
        n and segmentation.GetSegment(n[0]).GetName() == n[0] for n in numbers
    ):
        # Slicer read a label map as a segmentation, and named each segment for its value.
        values = sum(segments.read(n[0]) * np.uint8(n[1]) for n in numbers if n)
        return _from_labels(np.asarray(values), segments.grid, labels)
    named = (
        Segment((segmentation.GetSegment(name).GetName(), name), segments.read(name))
        for name in segmentation.GetSegmentIDs()
    )
    return replace(from_segments(named, segments.grid), **origin_of(node).get("as_read", {}))


def _from_labels(values: np.ndarray, grid: Grid, labels: str | None) -> Segmentation:
    convention = choose_convention(values_in(values), labels)
    return Segmentation(to_masks(values, convention), grid, f"labels read as {convention}")


def add_reference(reference: Segmentation, name: str, **origin: Any) -> Node:
    """Hidden, since it may lie in another sequence's space."""
    segments = Segments.create(name, reference.grid)
    for region, mask in reference.masks.items():
        segments.add(region, look_of(region))
        segments.write({region: mask})
    segments.node.GetDisplayNode().SetVisibility(False)
    as_read = {"reading": reference.reading, "cropped": reference.cropped}
    segments.node.SetAttribute(LOADED, json.dumps({"as_read": as_read, **origin}))
    return segments.node


class Scorer:
    """Scores on the reference's grid, looking only at the box around the tumour."""

    def __init__(self, reference: Segmentation, space: str) -> None:
        self.reference, self.space = reference, space
        spacing = reference.grid.spacing_kji
        self._outlines = {
            region: Outline(mask, spacing) for region, mask in reference.masks.items()
        }
        self._last: dict[Region, tuple[Outline, Agreement]] = {}

    def scores(self, close_up: Segmentation) -> dict[Region, Agreement]:
        grid = self.reference.grid
        box = grid.box_around(close_up.grid)
        box = box if self.reference.cropped else grown(box, 0, grid.shape)
        return {
            region: self._score(region, Outline(mask, grid.spacing_kji, corner(box)))
            for region, mask in close_up.on(grid.cropped(box)).masks.items()
            if region in self._outlines
        }

    def _score(self, region: Region, outline: Outline) -> Agreement:
        """Most strokes leave two of the three regions as they were."""
        earlier, found = self._last.get(region, (None, None))
        if not (
            found and earlier and earlier.count == outline.count == outline.shared_voxels(earlier)
        ):
            found = agreement(outline, self._outlines[region])
            self._last[region] = outline, found
        return found
