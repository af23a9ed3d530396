"""Slicer's segment editor, on the regions or on the brain mask."""

import slicer

from BrainTumorSegLib.display import Layer
from BrainTumorSegLib.looks import look_of
from BrainTumorSegLib.panel.section import Section
from BrainTumorSegLib.record import Node
from tumorseg.measure.terminology import CAVITY
from tumorseg.regions import Region

EFFECTS = (
    *("Paint", "Erase", "Draw", "Level tracing", "Scissors", "Threshold"),
    *("Fill between slices", "Margin", "Smoothing", "Islands"),
)
UNDO_STATES = 30


class EditingSection(Section):
    def connect(self) -> None:
        self.editor = editor = slicer.qMRMLSegmentEditorWidget()
        editor.setMaximumNumberOfUndoStates(UNDO_STATES)
        editor.setMRMLSegmentEditorNode(_editor_node())
        editor.setMRMLScene(slicer.mrmlScene)
        editor.setEffectNameOrder(EFFECTS)
        for hidden in (
            "unorderedEffectsVisible",
            "segmentationNodeSelectorVisible",
            "addRemoveSegmentButtonsVisible",
            "specifyGeometryButtonVisible",
            "switchToSegmentationsButtonVisible",
            "autoShowSourceVolumeNode",
        ):
            editor.setProperty(hidden, False)
        self.ui.editorBox.layout().addWidget(editor)
        self.ui.cavityButton.clicked.connect(self._on_cavity)
        self.ui.scoresTable.cellClicked.connect(self._on_region)

    def refresh(self) -> None:
        result, on_brain = self.session.result, self.panel.review.layer is Layer.BRAIN
        node = result and (result.record.linked("brain") if on_brain else result.node)
        self.editor.setMRMLSegmentEditorNode(_editor_node())
        if node is not self.editor.segmentationNode():
            # Closing a scene resets the editor's node to cutting each stroke out of the others.
            settings = _editor_node()
            settings.SetOverwriteMode(settings.OverwriteNone)
            self.editor.setSegmentationNode(node)
            self.editor.setSourceVolumeNode(result and next(iter(result.volumes.values()), None))
        self.ui.cavityButton.setVisible(not on_brain)

    def enter(self) -> None:
        self.editor.installKeyboardShortcuts()

    def exit(self) -> None:
        self.editor.setActiveEffectByName("")
        self.editor.uninstallKeyboardShortcuts()
        self.editor.removeViewObservations()

    def let_go(self) -> None:
        self.editor.setSegmentationNode(None)
        self.editor.removeViewObservations()

    def _on_region(self) -> None:
        region, result = list(Region)[self.ui.scoresTable.currentRow()], self.session.result
        if (
            result
            and self.editor.segmentationNode() is result.node
            and region in result.tumour.regions
        ):
            self.editor.setCurrentSegmentID(region.value)

    def _on_cavity(self) -> None:
        if result := self.session.result:
            self.editor.saveStateForUndo()
            result.tumour.segments.add(CAVITY, look_of(CAVITY))
            self.editor.setCurrentSegmentID(CAVITY)
            self.editor.setActiveEffectByName("Paint")


def _editor_node() -> Node:
    """Our own, so that the settings of Slicer's Segment Editor stay as the user left them."""
    node = slicer.mrmlScene.GetSingletonNode("BrainTumorSeg", "vtkMRMLSegmentEditorNode")
    if node is None:
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag("BrainTumorSeg")
        # Restored with a scene, it would name a segmentation that the undo history never met.
        node.SetSaveWithScene(False)
        slicer.mrmlScene.AddNode(node)
    return node
