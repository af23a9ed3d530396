"""Starts the host: scene, logics, `slicer.app`, and the module, loaded as Slicer loads it."""

import importlib
import logging
import sys
import tempfile
import types
from pathlib import Path

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtWidgets

from slicer_host import scripted
from slicer_host.pythonqt import Loader, Wrapped, qt_module
from slicer_host.widgets import STAND_INS, stored

MODULE_FOLDER = Path(__file__).resolve().parents[3]
LOGICS = {
    "Colors": slicer.vtkSlicerColorLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Terminologies": slicer.vtkSlicerTerminologiesModuleLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Data": slicer.vtkSlicerDataModuleLogic,
}
slice_logics = {}
kept = []


class qSlicerApplication(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()

    def __init__(self):
        super().__init__(["Slicer"])
        self._temporary = tempfile.TemporaryDirectory(prefix="slicer-host-")
        self._logic = slicer.vtkSlicerApplicationLogic()

    temporaryPath = QtCore.Property(str, lambda self: self._temporary.name)

    def applicationLogic(self):
        return self._logic

    def startupEnvironment(self):
        return QtCore.QProcessEnvironment.systemEnvironment()

    def processEvents(self):
        """With the deletions that a running event loop would get round to."""
        super().processEvents()
        self.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)

    def testingEnabled(self):
        return True


class qSlicerScriptedLoadableModule(QtCore.QObject):
    title = stored(str, "title", "")
    categories = stored("QStringList", "categories", [])
    dependencies = stored("QStringList", "dependencies", [])
    contributors = stored("QStringList", "contributors", [])
    helpText = stored(str, "help", "")
    acknowledgementText = stored(str, "acknowledgement", "")


def start():
    """Make this process look like Slicer to the module, and load the module."""
    app = qSlicerApplication()
    QtCore.qInstallMessageHandler(_on_qt_message)
    app.setStyle("Fusion")
    app.setFont(QtGui.QFont("DejaVu Sans", 9))
    app.setOrganizationName("SlicerHost")
    QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
    QtCore.QSettings.setPath(
        QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, app.temporaryPath
    )
    slicer.app = Wrapped(app)
    _make_scene(app.applicationLogic())
    _make_views(app.applicationLogic())
    _install_modules()
    sys.path.insert(0, str(MODULE_FOLDER))
    module = importlib.import_module("BrainTumorSeg")
    kept.append(module.BrainTumorSeg(Wrapped(qSlicerScriptedLoadableModule())))
    app.startupCompleted.emit()


def _on_qt_message(kind, context, text):
    """Qt only prints its complaints. As errors in the log, they fail the scenario."""
    if "propagateSizeHints" not in text:  # which the offscreen platform says of every window
        logging.error(text)


def _make_scene(application_logic):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    files = slicer.vtkDataIOManager()
    cache = slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(f"{slicer.app.temporaryPath}/cache")
    files.SetCacheManager(cache)
    scene.SetDataIOManager(files)
    scene.SetCacheManager(cache)
    application_logic.SetMRMLScene(scene)
    Path(slicer.app.temporaryPath, "share", "ColorFiles").mkdir(parents=True)
    application_logic.SetHomeDirectory(slicer.app.temporaryPath)
    application_logic.SetShareDirectory("share")
    application_logic.SetTemporaryPath(slicer.app.temporaryPath)
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_from_hierarchy)
    slicer.modules = types.SimpleNamespace()
    for name, kind in LOGICS.items():
        logic = kind()
        logic.SetMRMLApplicationLogic(application_logic)
        application_logic.SetModuleLogic(name, logic)
        # The wheel lacks the terminology files that this logic reads when given a scene.
        if name != "Terminologies":
            logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda it=logic: it))


@vtk.calldata_type(vtk.VTK_OBJECT)
def _remove_from_hierarchy(scene, event, node):
    """What Slicer's qSlicerSubjectHierarchyPluginLogic does."""
    if node.IsA("vtkMRMLDisplayableNode") and not scene.IsClosing():
        tree = scene.GetSubjectHierarchyNode()
        if item := tree.GetItemByDataNode(node):
            tree.RemoveItem(item, False, False)


def _make_views(application_logic):
    """The real layout logic makes the view nodes; add what Slicer's view widgets would."""
    scene = slicer.mrmlScene
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)

    def equip(caller=None, event=None):
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if node.GetLayoutName() not in slice_logics:
                logic = slice_logics[node.GetLayoutName()] = slicer.vtkMRMLSliceLogic()
                logic.SetMRMLApplicationLogic(application_logic)
                logic.SetMRMLScene(scene)
                logic.SetSliceNode(node)
                logic.ResizeSliceNode(330, 400)
        for node in slicer.util.getNodesByClass("vtkMRMLViewNode"):
            if not scene.GetSingletonNode(node.GetLayoutName(), "vtkMRMLCameraNode"):
                camera = slicer.vtkMRMLCameraNode()
                camera.SetLayoutName(node.GetLayoutName())
                scene.AddNode(camera)

    layout = slicer.vtkMRMLLayoutLogic()
    layout.SetMRMLScene(scene)
    layout.GetLayoutNode().AddObserver("ModifiedEvent", equip, -1.0)
    kept.append(layout)
    equip()


def _install_modules():
    sys.modules["qt"] = qt_module(lambda: Loader(STAND_INS))
    for stand_in in STAND_INS:
        if stand_in.__name__.startswith("qMRML"):
            setattr(slicer, stand_in.__name__, Wrapped(stand_in))
    for name, members in scripted.MODULES.items():
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update({member.__name__: member for member in members})
