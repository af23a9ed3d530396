"""A result's editable regions, kept nested under any editor."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import qt
import slicer
import vtk

from BrainTumorSegLib.looks import look_of
from BrainTumorSegLib.nesting import renest
from BrainTumorSegLib.segments import Segments
from tumorseg.boxes import Box, enclosing
from tumorseg.measure.segmentation import Segmentation
from tumorseg.measure.terminology import CAVITY
from tumorseg.regions import Region


class Tumour(slicer.util.VTKObservationMixin):
    """One edit changes several segments in turn, so it is judged once the event loop is back."""

    def __init__(
        self, segments: Segments, regions: Iterable[Region], changed: Callable[[], None]
    ) -> None:
        super().__init__()
        self.segments, self.regions, self._changed = segments, tuple(regions), changed
        self._masks = {name: segments.read(name) for name in (*self.regions, CAVITY)}
        self._box = self._occupied(None)
        self._begin_edit()
        # Undo and redo announce only SegmentModified.
        events = slicer.vtkSegmentation
        segmentation = segments.node.GetSegmentation()
        self.addObserver(segmentation, events.SourceRepresentationModified, self._on_stroke)
        for event in (events.SegmentModified, events.SegmentRemoved):
            self.addObserver(segmentation, event, self._on_change)

    @property
    def segmentation(self) -> Segmentation:
        """A copy of the regions, on the whole grid."""
        self.settle()
        masks = {region: self._masks[region].copy() for region in self.regions}
        cavity = self._masks[CAVITY].copy() if self._masks[CAVITY][self._box].any() else None
        return Segmentation(masks, self.segments.grid, cavity=cavity)

    @property
    def close_up(self) -> Segmentation:
        """The regions within a box around them, until the next edit."""
        self.settle()
        masks = {region: self._masks[region][self._box] for region in self.regions}
        return Segmentation(masks, self.segments.grid.cropped(self._box))

    def add(self, region: Region, voxels: np.ndarray) -> None:
        self.segments.write({region: self.segmentation.masks[region] | voxels})
        self._overwriting = False
        self.settle()

    def remove(self, voxels: np.ndarray) -> None:
        self.segments.write({self.regions[0]: self.segmentation.tumour & ~voxels})
        self._overwriting = False
        self.settle()

    def settle(self) -> None:
        """Take in the edit that is waiting, if there is one."""
        if not self._pending:
            return
        box = self._box = self._occupied(self._box)
        before = {name: mask[box] for name, mask in self._masks.items()}
        after = {name: self.segments.read(name, box) for name in self._masks}
        nested = self._nested(before, after)
        changed = any(not np.array_equal(before[name], nested[name]) for name in nested)
        for region in self.regions:
            self.segments.add(region, look_of(region))
        for name, mask in nested.items():
            self._masks[name][box] = mask
            # Writing ends the history's way forward, so an undone state must be left alone.
            if not np.array_equal(mask, after[name]):
                self.segments.write({name: self._masks[name]})
        self._begin_edit()
        if changed:
            self._changed()

    def close(self) -> None:
        self._pending = False
        self.removeObservers()

    def _begin_edit(self) -> None:
        self._pending = False
        self._drawn: set[Region] = set()
        self._overwriting = False
        self._counts: dict[Region, Any] = {
            r: np.count_nonzero(self._masks[r][self._box]) for r in self.regions
        }

    def _nested(self, before: dict, after: dict) -> dict[Any, np.ndarray]:
        cavity = after[CAVITY]
        for region in self._drawn if self._overwriting else ():
            cavity = cavity | before[CAVITY] & after[region]
        regions = {region: before[region] for region in self.regions}
        nested = renest(regions, after, self._drawn, self._overwriting)
        return {**{region: mask & ~cavity for region, mask in nested.items()}, CAVITY: cavity}

    def _occupied(self, earlier: Box | None) -> Box:
        boxes = filter(None, [earlier, *map(self.segments.occupied, self._masks)])
        return enclosing(list(boxes) or [(slice(0, 1),) * 3])

    @vtk.calldata_type(vtk.VTK_STRING)
    def _on_stroke(self, caller: Any, event: str, segment_id: str | None = None) -> None:
        """Slicer does not say what a tool did. A change that takes nothing away is drawing."""
        if segment_id in self.regions:
            region, box = Region(segment_id), self.segments.occupied(segment_id)
            count = np.count_nonzero(self.segments.read(region, box)) if box else 0
            if count >= self._counts[region]:
                self._drawn.add(region)
                self._overwriting |= self._is_overwriting(region)
            self._counts[region] = count
        self._on_change(caller, event)

    def _on_change(self, caller: Any, event: str) -> None:
        if not self._pending:
            self._pending = True
            qt.QTimer.singleShot(0, self.settle)

    def _is_overwriting(self, segment_id: str) -> bool:
        return any(
            editor.GetSegmentationNode() is self.segments.node
            and editor.GetSelectedSegmentID() == segment_id
            and editor.GetOverwriteMode() != editor.OverwriteNone
            for editor in slicer.util.getNodesByClass("vtkMRMLSegmentEditorNode")
        )
