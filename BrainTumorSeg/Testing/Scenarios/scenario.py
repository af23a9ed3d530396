"""What every scenario starts from. The same files run in the test host and in desktop Slicer."""

import logging
import os
import subprocess
import sys
import tempfile
import time
import unittest
from functools import cache
from pathlib import Path
from unittest import mock

TESTING = Path(__file__).resolve().parents[1]
try:
    import slicer
except ImportError as error:
    raise unittest.SkipTest("slicer-core has no wheel for this system") from error

IN_HOST = "slicer_host" in sys.modules or not hasattr(slicer, "app")
if not hasattr(slicer, "app"):
    sys.path.insert(0, str(TESTING / "Host"))
    from slicer_host.application import start

    start()

import numpy as np  # noqa: E402
import qt  # noqa: E402
import vtk  # noqa: E402
from vtk.util.numpy_support import numpy_to_vtk  # noqa: E402

from BrainTumorSeg import BrainTumorSegWidget  # noqa: E402
from BrainTumorSegLib.layouts import view_tag  # noqa: E402
from BrainTumorSegLib.panel import dialogs  # noqa: E402
from BrainTumorSegLib.volumes import FLIP, ijk_to_ras  # noqa: E402
from tumorseg.boxes import bounding_box  # noqa: E402
from tumorseg.sequences import Sequence  # noqa: E402

try:
    from pytest import mark

    slow = mark.slow
except ImportError:

    def slow(test):
        return test


TIMEOUT_S = 600
FILES = tempfile.TemporaryDirectory(prefix="scenarios-")
OUR_PYTHON = str(TESTING.parents[1] / ".venv" / "bin" / "python")
PYTHON = os.environ.get("TUMORSEG_PYTHON", OUR_PYTHON if IN_HOST else "")


def shared_data():
    folder = Path(os.environ.get("TUMORSEG_SHARED", TESTING.parents[2] / "shared")) / "data"
    require(folder.is_dir(), f"the shared data is not at {folder}; set TUMORSEG_SHARED")
    return folder


def require(present, reason):
    """Skip for what a user's machine may lack. Under CI nothing may be lacking."""
    if not present:
        raise (AssertionError if os.environ.get("CI") == "true" else unittest.SkipTest)(reason)


@cache
def demo_study():
    from tumorseg.demo.head import write_study

    folder = Path(FILES.name, "Démo head")
    folder.mkdir()
    write_study(folder)
    return folder


@cache
def real_study():
    folder = Path(FILES.name, "real")
    script = next(shared_data().rglob("unpack.py"))
    command = [PYTHON, script, folder, "UPENN-GBM-00006_11"]
    subprocess.run(command, check=True, capture_output=True, env=slicer.util.startupEnvironment())
    return next(folder.rglob("*-seg.nii.gz")).parent


@cache
def module_widget():
    """One for all scenarios, as in Slicer, so that the engine stays warm between them."""
    parent = slicer.qMRMLWidget()
    parent.setLayout(qt.QVBoxLayout())
    widget = BrainTumorSegWidget(parent)
    widget.setup()
    widget.enter()
    parent.show()
    return widget


def ball(grid, centre_mm, radius_mm):
    """A brush: the voxels within a radius of an LPS point."""
    centre = grid.indices(np.array(centre_mm))
    axes = np.ogrid[tuple(map(slice, grid.shape))]
    parts = zip(axes, centre, grid.spacing_kji, strict=True)
    squares = [np.float32((axis - middle) * step) ** 2 for axis, middle, step in parts]
    return sum(squares) <= radius_mm**2


def load_volume(path, name=None):
    return slicer.modules.volumes.logic().AddArchetypeVolume(
        str(path), name or path.name.split(".")[0], 0
    )


class Scenario(unittest.TestCase):
    """A user at the panel. An exception in a handler or an error from VTK fails the scenario."""

    _demo_scene = None

    def setUp(self):
        self.enterContext(mock.patch.dict(os.environ, TUMORSEG_PYTHON=PYTHON))
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir=FILES.name)))
        self._watch_for_errors()
        self.widget = module_widget()
        self.panel, self.session = self.widget.panel, self.widget.logic.session
        self.ui, self.editor = self.panel.ui, self.panel.editing.editor
        self.questions = self.enterContext(mock.patch.object(dialogs, "confirm", return_value=True))
        self.addCleanup(slicer.mrmlScene.Clear, 0)
        slicer.mrmlScene.Clear(0)
        self.panel.refresh()

    def _watch_for_errors(self):
        errors = []
        self.addCleanup(lambda: self.assertEqual(errors, []))
        self.enterContext(self.assertNoLogs(level=logging.ERROR))

        def on_exception(kind, error, trace):
            errors.append(repr(error))
            sys.__excepthook__(kind, error, trace)

        @vtk.calldata_type(vtk.VTK_STRING)
        def on_vtk_error(caller, event, message):
            errors.append(message)

        self.enterContext(mock.patch.object(sys, "excepthook", on_exception))
        window = vtk.vtkOutputWindow.GetInstance()
        self.addCleanup(window.RemoveObserver, window.AddObserver("ErrorEvent", on_vtk_error))

    @property
    def result(self):
        return self.session.result

    @property
    def status(self):
        return self.ui.statusLabel.text

    def wait(self, until=None):
        deadline = time.monotonic() + TIMEOUT_S
        slicer.app.processEvents()
        while not (until() if until else self.panel.idle):
            self.assertLess(time.monotonic(), deadline, self.status)
            time.sleep(0.01)
            slicer.app.processEvents()

    def press(self, button, choosing=None, wait=True):
        """`choosing` is the answer to the file dialog that the button opens."""
        self.assertTrue(button.enabled, f"{button.text} is disabled: {self.status}")
        self._answering(button.click, choosing, wait)

    def pick(self, combo, text, choosing=None):
        rows = [row for row in range(combo.count) if combo.itemText(row).startswith(text)]
        self.assertTrue(rows and combo.enabled, f"{text} cannot be chosen in {combo.objectName}")
        combo.setCurrentIndex(rows[0])
        self._answering(lambda: combo.activated(rows[0]), choosing, True)

    def _answering(self, action, path, wait):
        answer = mock.Mock(return_value=path)
        with mock.patch.multiple(dialogs, choose_folder=answer, choose_file=answer):
            action()
        if wait:
            self.wait()

    def click_row(self, table, row):
        table.setCurrentCell(row, 0)
        table.cellClicked(row, 0)
        self.wait()

    def column(self, table, column):
        return [table.item(row, column).text() for row in range(table.rowCount)]

    def run_study(self, folder=None, quality="Fast"):
        if folder:
            self.press(self.ui.folderButton, choosing=folder)
        self.pick(self.ui.qualityCombo, quality)
        self.press(self.ui.runButton)
        self.assertIn("Done in", self.status)

    def export(self):
        self.press(self.ui.exportButton, choosing=self.folder)
        self.assertIn("Exported to", self.status)
        return Path(self.status.splitlines()[0].removeprefix("Exported to "))

    def save_scene(self, path):
        self.assertTrue(slicer.mrmlScene.WriteToMRB(str(path)))
        return path

    def open_scene(self, path):
        self.assertTrue(slicer.mrmlScene.ReadFromMRB(str(path), True))
        self.wait()

    def open_demo_result(self):
        """The demo head after a run. The first scenario that asks runs it, and saves the scene."""
        if Scenario._demo_scene is None:
            self.run_study(demo_study(), "Balanced")
            Scenario._demo_scene = self.save_scene(Path(FILES.name, "demo.mrb"))
        self.open_scene(Scenario._demo_scene)

    def masks(self, result=None):
        """As the scene holds them, read by Slicer's own code and not by the panel's."""
        result = result or self.result
        home = next(iter(result.volumes.values()))
        return {
            name: slicer.util.arrayFromSegmentBinaryLabelmap(result.node, name, home) > 0
            for name in result.node.GetSegmentation().GetSegmentIDs()
        }

    def view_centre(self, sequence):
        """The LPS point in the middle of a sequence's view."""
        view = slicer.mrmlScene.GetSingletonNode(view_tag(Sequence(sequence)), "vtkMRMLSliceNode")
        return FLIP * slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3]

    def assert_same(self, masks, expected):
        self.assertEqual(set(masks), set(expected))
        self.assertEqual(
            {n: np.count_nonzero(masks[n] != expected[n]) for n in masks}, dict.fromkeys(masks, 0)
        )

    def stroke(self, segment, brush, mode="Add", editor=None):
        """What a tool does with a brush, in the panel's editor or in another editor's logic."""
        if editor is None:
            self.editor.saveStateForUndo()
            logic = editor_logic(self.editor.mrmlSegmentEditorNode())
        else:
            editor.SaveStateForUndo()
            logic = editor
        logic.SetCurrentSegmentID(segment)
        modify(logic, brush_labelmap(self.result.grid, brush), mode)
        slicer.app.processEvents()


def editor_logic(node):
    logic = slicer.vtkSlicerSegmentEditorLogic()
    logic.SetMRMLScene(slicer.mrmlScene)
    logic.SetSegmentationHistory(slicer.vtkSegmentationHistory())
    logic.SetSegmentEditorNode(node)
    return logic


def brush_labelmap(grid, brush):
    box = bounding_box(brush)
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetExtent([end for side in box[::-1] for end in (side.start, side.stop - 1)])
    labelmap.SetImageToWorldMatrix(ijk_to_ras(grid))
    labelmap.GetPointData().SetScalars(numpy_to_vtk(brush[box].astype(np.uint8).ravel(), True))
    return labelmap


def modify(logic, labelmap, mode):
    node, segment = logic.GetSegmentationNode(), logic.GetCurrentSegmentID()
    mode = getattr(logic, f"ModificationMode{mode}")
    logic.ModifySegmentByLabelmap(node, segment, labelmap, mode, True, False)


def is_alive(pid):
    if sys.platform == "win32":
        listed = subprocess.run(["tasklist", "/FI", f"PID eq {pid}"], capture_output=True)
        return str(pid).encode() in listed.stdout
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")
