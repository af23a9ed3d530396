"""Stand-ins for Slicer's and CTK's widgets. A test holds their public names to Slicer's."""

import slicer
from PySide6 import QtCore, QtGui, QtWidgets


def stored(kind, name, default, changed=lambda widget: None):
    """A Qt property without a setter method, as Python sees most of Slicer's."""

    def write(widget, value):
        setattr(widget, f"_{name}", value)
        changed(widget)

    return QtCore.Property(kind, lambda widget: getattr(widget, f"_{name}", default), write)


class qMRMLWidget(QtWidgets.QWidget):
    _scene = None

    def setMRMLScene(self, scene):
        self._scene = scene

    def mrmlScene(self):
        return self._scene


class ctkCollapsibleButton(QtWidgets.QAbstractButton):
    def __init__(self, parent=None):
        super().__init__(parent)
        self.setContentsMargins(0, 24, 0, 0)
        self.clicked.connect(lambda: self.setProperty("collapsed", not self.collapsed))

    def _fold(self):
        self.setMaximumHeight(24 if self.collapsed else 10_000)
        for child in self.children():
            if child.isWidgetType():
                child.setVisible(not self.collapsed)

    collapsed = stored(bool, "collapsed", False, _fold)

    def showEvent(self, event):
        self._fold()

    def paintEvent(self, event):
        painter = QtGui.QPainter(self)
        bar = QtCore.QRect(0, 0, self.width(), 23)
        painter.fillRect(bar, self.palette().mid().color().lighter(120))
        title = ("▸ " if self.collapsed else "▾ ") + self.text()
        painter.drawText(bar.adjusted(6, 0, 0, 0), QtCore.Qt.AlignVCenter, title)


class qMRMLSegmentEditorWidget(qMRMLWidget):
    """Slicer's real editor logic and undo history, with no tools behind the buttons."""

    def __init__(self, parent=None):
        super().__init__(parent)
        self._logic = slicer.vtkSlicerSegmentEditorLogic()
        self._logic.SetSegmentationHistory(slicer.vtkSegmentationHistory())
        self._tools = QtWidgets.QLabel(wordWrap=True)
        self._tools.setFrameShape(QtWidgets.QFrame.StyledPanel)
        self._tools.setAlignment(QtCore.Qt.AlignCenter)
        self._tools.setMinimumHeight(70)
        layout = QtWidgets.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._tools)

    segmentationNodeSelectorVisible = stored(bool, "selector", True)
    addRemoveSegmentButtonsVisible = stored(bool, "add_remove", True)
    specifyGeometryButtonVisible = stored(bool, "geometry", True)
    switchToSegmentationsButtonVisible = stored(bool, "switch", True)
    autoShowSourceVolumeNode = stored(bool, "auto_show", True)
    unorderedEffectsVisible = stored(bool, "unordered", True)

    def setMRMLScene(self, scene):
        super().setMRMLScene(scene)
        self._logic.SetMRMLScene(scene)

    def setMRMLSegmentEditorNode(self, node):
        self._logic.SetSegmentEditorNode(node)

    def mrmlSegmentEditorNode(self):
        return self._logic.GetSegmentEditorNode()

    def setSegmentationNode(self, node):
        if node is not self.segmentationNode():
            self._logic.SetSegmentationNode(node)
            if node:
                self._logic.SelectFirstSegment(False)

    def segmentationNode(self):
        return self._logic.GetSegmentationNode()

    def setSourceVolumeNode(self, node):
        self._logic.SetSourceVolumeNode(node)

    def setCurrentSegmentID(self, segment):
        self._logic.SetCurrentSegmentID(segment)

    def currentSegmentID(self):
        return self._logic.GetCurrentSegmentID()

    def setEffectNameOrder(self, names):
        self._tools.setText(f"<i>Slicer's segment editor appears here:</i><br>{', '.join(names)}")

    def setActiveEffectByName(self, name):
        if node := self.mrmlSegmentEditorNode():
            node.SetActiveEffectName(name)

    def setMaximumNumberOfUndoStates(self, count):
        self._logic.SetMaximumNumberOfUndoStates(count)

    def saveStateForUndo(self):
        self._logic.SaveStateForUndo()

    def undo(self):
        if self._logic.CanUndo():
            self._logic.Undo()

    def redo(self):
        if self._logic.CanRedo():
            self._logic.Redo()

    def installKeyboardShortcuts(self):
        """There are no tools to switch between."""

    def uninstallKeyboardShortcuts(self):
        """There are no tools to switch between."""

    def removeViewObservations(self):
        """There are no views that take the mouse."""


STAND_INS = (qMRMLWidget, ctkCollapsibleButton, qMRMLSegmentEditorWidget)
