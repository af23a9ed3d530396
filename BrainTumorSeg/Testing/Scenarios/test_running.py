"""Runs of the real engine, and every way in which one can end."""

import os
import re
import signal
import subprocess
from pathlib import Path
from unittest import mock

from scenario import (
    PYTHON,
    TESTING,
    Scenario,
    ball,
    demo_study,
    is_alive,
    load_volume,
    require,
    shared_data,
    slicer,
    slow,
)

# isort: split
import numpy as np
import qt
import vtk

import BrainTumorSeg
from BrainTumorSegLib.layouts import view_tag
from BrainTumorSegLib.panel.runner import time_left
from BrainTumorSegLib.process import child_environment
from BrainTumorSegLib.volumes import FLIP, add_volume, grid_of
from tumorseg.models.listing import choices


class Running(Scenario):
    def load(self, *names):
        volumes = [load_volume(demo_study() / f"{name}.nii.gz") for name in names]
        self.wait()
        return volumes

    def start(self):
        """Until the engine names a stage of its own."""
        self.press(self.ui.runButton, wait=False)
        self.wait(until=lambda: self.status != "Starting")
        self.assertEqual(self.ui.runButton.text, "Cancel")
        return self.session.engine.process.pid

    def requests(self):
        engine = self.session.engine
        ask = self.enterContext(mock.patch.object(engine, "ask", wraps=engine.ask))
        return lambda: [call.args[0] for call in ask.call_args_list]

    def test_the_sequences_are_shown_aligned_linked_and_centred_on_the_tumour(self):
        self.open_demo_result()
        self.assertGreater(float(self.column(self.ui.scoresTable, 3)[0]), 0.8)
        self.assertTrue(self.result.node.GetSegmentation().ContainsRepresentation("Closed surface"))
        self.assertLessEqual(self.widest(), 450)
        centre = self.result.lesions()[0].centre_mm
        for sequence, volume in self.result.volumes.items():
            layers = slicer.mrmlScene.GetSingletonNode(
                view_tag(sequence), "vtkMRMLSliceCompositeNode"
            )
            self.assertEqual(layers.GetBackgroundVolumeID(), volume.GetID())
            self.assertTrue(layers.GetLinkedControl())
            np.testing.assert_allclose(self.view_centre(sequence), centre, atol=0.01)
        # The demo's FLAIR is scanned askew. Aligned, it is bright under the T1c's true oedema.
        flair, reference = self.result.volumes["flair"], self.result.scorer().reference
        truth = reference.on(grid_of(flair)).masks
        voxels = slicer.util.arrayFromVolume(flair)
        brain = grid_of(flair).sample(self.result.brain_mask()) > 0
        bright = voxels > np.percentile(voxels[brain & ~truth["WT"]], 90)
        self.assertGreater(bright[truth["WT"] & ~truth["TC"]].mean(), 0.8)

    def widest(self):
        """The least width that the panel needs, with every section unfolded."""
        folded = (self.ui.sequencesSection, self.ui.optionsSection, self.ui.formatsSection)
        for section in folded:
            section.collapsed = False
            self.addCleanup(section.setProperty, "collapsed", True)
        self.wait()
        return self.panel.widget.layout().totalMinimumSize().width()

    def test_cancel_leaves_no_process_and_the_prepared_study_survives_it(self):
        self.load("t1c", "flair")
        self.pick(self.ui.qualityCombo, "Exhaustive")
        pid = self.start()
        self.wait(until=lambda: self.status.startswith("Predicting"))
        self.press(self.ui.runButton)
        self.assertEqual(self.status, "Cancelled.")
        self.assertFalse(is_alive(pid))
        self.assertIsNone(self.result)
        requests = self.requests()
        self.run_study()
        self.assertEqual(requests(), ["predict"])

    def test_closing_the_scene_during_a_run_is_safe(self):
        self.load("t1c", "flair")
        pid = self.start()
        slicer.mrmlScene.Clear(0)
        self.wait()
        self.assertFalse(is_alive(pid))
        self.assertIn("Cancelled.", self.status)
        self.assertEqual(self.session.results, [])
        self.assertEqual(list(Path(slicer.app.temporaryPath).glob("bts-*")), [])

    def test_a_failure_shows_the_engines_own_message(self):
        (flair,) = self.load("flair")
        add_volume("t1c", np.zeros_like(slicer.util.arrayFromVolume(flair)), grid_of(flair))
        self.wait()
        self.pick(self.ui.t1cCombo, "t1c")
        self.pick(self.ui.flairCombo, "flair")
        self.press(self.ui.runButton)
        self.assertRegex(self.status, "^T1c: t1c .*(blank|empty|same|one value)")
        self.assertTrue(self.ui.runButton.enabled)

    def test_an_engine_that_is_killed_is_reported(self):
        self.load("t1c", "flair")
        os.kill(self.start(), getattr(signal, "SIGKILL", signal.SIGTERM))
        self.wait()
        self.assertRegex(self.status, "ended the engine|engine stopped")

    def test_time_left_is_in_round_figures(self):
        self.assertEqual(time_left(0.01, 0.5, 0.5), "")
        self.assertEqual(time_left(0.25, 6, 7), "About 20 s left")
        self.assertEqual(time_left(0.25, 60, 60), "About 3 min left")

    def test_a_corrected_brain_mask_is_run_without_registering_and_edits_are_kept(self):
        self.run_study(demo_study())
        first, centre = self.result, self.result.lesions()[0].centre_mm
        self.stroke("ET", ball(first.grid, centre, 6))
        edited = self.masks()
        self.pick(self.ui.showCombo, "Brain mask")
        self.assertIs(self.editor.segmentationNode(), first.record.linked("brain"))
        cut = ball(first.grid, centre, 15)
        self.stroke("brain", cut, "Remove")
        requests = self.requests()
        self.press(self.ui.brainRunButton)
        self.assertEqual(requests(), ["predict"])
        self.assertIn("Your edited result is kept", self.status)
        self.assertLess(self.masks()["WT"][cut].mean(), 0.1)
        self.assertEqual(self.result.record.get("transforms"), first.record.get("transforms"))
        self.assertFalse(first.node.GetDisplayNode().GetVisibility())
        self.pick(self.ui.resultCombo, f"{first.name} (edited)")
        self.assertIs(self.editor.segmentationNode(), first.node)
        self.assert_same(self.masks(), edited)

    def test_a_parent_transform_is_honoured_and_a_missing_t1c_is_not_assessed(self):
        self.open_demo_result()
        expected = self.result.lesions()[0].centre_mm
        to_flair = self.result.placement.between("t1c", "flair")
        slicer.mrmlScene.Clear(0)
        (flair,) = self.load("flair")
        shift, transform = np.array([40.0, -25.0, 10.0]), vtk.vtkTransform()
        transform.Translate(*shift)
        parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        parent.SetMatrixTransformToParent(transform.GetMatrix())
        flair.SetAndObserveTransformNodeID(parent.GetID())
        self.run_study()
        moved = np.array(to_flair.TransformPoint(expected)) + FLIP * shift
        self.assertLess(np.linalg.norm(self.result.lesions()[0].centre_mm - moved), 8)
        self.assertEqual(self.column(self.ui.scoresTable, 1)[1:], ["not assessed"] * 2)
        self.assertEqual(list(self.masks()), ["WT"])
        self.assertIs(flair.GetParentTransformNode(), parent)

    def test_a_model_is_downloaded_only_with_consent_and_a_wrong_file_is_refused(self):
        self.enterContext(mock.patch.dict(os.environ, TUMORSEG_HOME=str(self.folder)))
        self.session.engine.stop()
        self.addCleanup(self.session.engine.stop)
        self.panel.refresh()
        row = [choice.downloadable for choice in choices()[1:]].index(True)
        self.click_row(self.ui.modelsTable, row)
        requests, self.questions.return_value = self.requests(), False
        self.press(self.ui.installModelButton)
        self.assertIn(f"Licence: {choices()[row + 1].licence}", self.questions.call_args.args[0])
        self.assertEqual(requests(), [])
        self.press(self.ui.modelFileButton, choosing=demo_study() / "seg.nii.gz")
        self.assertIn("wrong checksum", self.status)

    @slow
    def test_a_full_size_nnunet_and_a_mednext_b_run_as_one_ensemble(self):
        for name, writer in (("big-unet", "full_size_nnunet"), ("mednext-b", "mednext_b5")):
            (self.folder / name).mkdir()
            code = "import sys, pathlib; from benchmarks import stand_ins; "
            code += f"stand_ins.{writer}(pathlib.Path(sys.argv[1]))"
            command = [PYTHON, "-c", code, self.folder / name]
            subprocess.run(command, cwd=TESTING.parents[1], env=child_environment(), check=True)
            self.press(self.ui.modelFolderButton, choosing=self.folder / name)
        for row in (0, 1):
            self.ui.modelsTable.item(row, 0).setCheckState(qt.Qt.Unchecked)
        self.addCleanup(self.session.engine.stop)
        self.run_study(shared_data() / "raw" / "TCGA-FG-6692")
        self.assertEqual(len(self.result.run.models), 2)
        self.assertEqual(
            [Path(name).name for name in self.result.run.options["models"]],
            ["big-unet", "mednext-b"],
        )
        status = Path(f"/proc/{self.session.engine.process.pid}/status")
        require(status.exists(), "memory is read from /proc")
        peak_kb = int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
        print(f"The engine's peak was {peak_kb / 1e6:.1f} GB")
        self.assertLess(peak_kb, 8e6)

    @slow
    def test_a_reopened_scene_runs_again_from_its_brain_mask(self):
        self.open_demo_result()
        self.pick(self.ui.qualityCombo, "Fast")
        self.pick(self.ui.showCombo, "Brain mask")
        cut = ball(self.result.grid, self.result.lesions()[0].centre_mm, 15)
        self.stroke("brain", cut, "Remove")
        self.press(self.ui.brainRunButton)
        self.assertEqual(len(self.session.results), 1)
        self.assertLess(self.masks()["WT"][cut].mean(), 0.1)
        self.assertTrue(self.result.unsaved, "the corrected mask is the user's work")

    @slow
    def test_slicers_own_runner_segments_the_demo_head(self):
        BrainTumorSeg.BrainTumorSegTest("test_demo_head").debug()

    @slow
    def test_a_script_segments_nodes_and_scores_them(self):
        logic = BrainTumorSeg.BrainTumorSegLogic()
        t1c, flair = self.load("t1c", "flair")
        result = logic.segment(t1c=t1c, flair=flair, t2=demo_study() / "t2.nii.gz", quality="fast")
        self.assertEqual(set(result.volumes), {"t1c", "flair", "t2"})
        scores = logic.evaluate(result.node, demo_study() / "seg.nii.gz", reference_space="t1c")
        self.assertGreater(scores["WT"]["dice"], 0.8)
        self.assertTrue((logic.export(result, self.folder) / "report.html").is_file())
