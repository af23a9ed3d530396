"""Export, saved scenes, and leaving a study."""

import csv
import gc
import json
import os
import subprocess
import tarfile
from pathlib import Path
from unittest import mock

from scenario import (
    PYTHON,
    Scenario,
    ball,
    demo_study,
    real_study,
    require,
    shared_data,
    slicer,
    slow,
)

# isort: split
import numpy as np
import pydicom
import SimpleITK as sitk

from BrainTumorSegLib.references import regions_of
from BrainTumorSegLib.scene_studies import LOADED
from tumorseg.measure.grid import Grid
from tumorseg.measure.labels import to_masks


class Exporting(Scenario):
    def edit(self):
        centre = np.array(self.result.lesions()[0].centre_mm)
        self.stroke("WT", ball(self.result.grid, centre + np.array([0, 12, 0]), 9))
        self.stroke("WT", ball(self.result.grid, centre - np.array([0, 4, 0]), 4), "Remove")
        return self.masks()

    def reloaded(self, file):
        """Through the panel's own reading of a reference."""
        self.pick(self.ui.referenceCombo, "From a file", choosing=file)
        return regions_of(self.result.record.linked("reference")).on(self.result.grid).masks

    def test_every_format_holds_the_edited_regions(self):
        self.open_demo_result()
        edited = self.edit()
        shown = self.column(self.ui.scoresTable, 3)
        folder = self.export()
        self.assertTrue(self.ui.reportButton.visible)
        record = json.loads((folder / "result.json").read_text())
        self.assertEqual([f"{record['metrics'][name]['dice']:.3f}" for name in edited], shown)
        self.assertGreater(record["corrections"]["WT"]["removed_ml"], 0.1)
        with next(folder.glob("*.csv")).open(encoding="utf-8-sig") as table:
            rows = list(csv.DictReader(table))[:3]
        volumes_ml = [
            np.count_nonzero(mask) * self.result.grid.voxel_ml for mask in edited.values()
        ]
        np.testing.assert_allclose([float(row["volume_ml"]) for row in rows], volumes_ml, atol=0.01)
        atlas = sitk.GetArrayFromImage(sitk.ReadImage(folder / "segmentation_atlas.nii.gz"))
        in_atlas_ml = [np.count_nonzero(mask) / 1000 for mask in to_masks(atlas).values()]
        np.testing.assert_allclose(in_atlas_ml, volumes_ml, rtol=0.03)
        for name in ("segmentation.nii.gz", "segmentation.seg.nrrd"):
            self.assert_same(self.reloaded(folder / name), edited)
        by_slicer = slicer.modules.segmentations.logic().LoadSegmentationFromFile(
            str(folder / "segmentation.seg.nrrd")
        )
        self.assert_same(regions_of(by_slicer).on(self.result.grid).masks, edited)
        self.assertNotEqual(self.export(), folder, "an earlier export is never replaced")

    def test_a_saved_scene_reopens_ready_to_edit(self):
        self.open_demo_result()
        edited = self.edit()
        self.pick(self.ui.deviceCombo, "CPU")
        self.press(self.ui.csvCheck)
        table = [self.column(self.ui.scoresTable, column) for column in range(5)]
        self.assertTrue(self.result.unsaved)
        scene = self.save_scene(self.folder / "scène.mrb")
        self.assertFalse(self.result.unsaved)
        slicer.mrmlScene.Clear(0)
        self.wait()
        self.assertFalse(self.ui.resultBox.visible)
        self.open_scene(scene)
        self.assert_same(self.masks(), edited)
        self.assertEqual([self.column(self.ui.scoresTable, column) for column in range(5)], table)
        self.assertEqual(
            (self.ui.deviceCombo.currentText, self.ui.csvCheck.checked), ("CPU", False)
        )
        self.assertFalse(self.result.unsaved)
        brush = ball(self.result.grid, self.result.lesions()[0].centre_mm, 30)
        self.stroke("ET", brush)
        self.assert_same(self.masks(), {name: mask | brush for name, mask in edited.items()})

    def test_leaving_a_study_asks_only_about_unsaved_edits(self):
        self.open_demo_result()
        edited = self.edit()
        self.questions.return_value = False
        self.press(self.ui.closeButton)
        self.press(self.ui.folderButton, choosing=demo_study())
        self.assertEqual(self.questions.call_count, 2)
        self.assert_same(self.masks(), edited)
        (not_a_folder := self.folder / "file").touch()
        self.press(self.ui.exportButton, choosing=not_a_folder)
        self.assertNotIn("Exported", self.status)
        self.assertTrue(self.result.unsaved)
        self.export()
        self.press(self.ui.closeButton)
        self.assertEqual(self.questions.call_count, 2)
        self.assertEqual(slicer.util.getNodesByClass("vtkMRMLVolumeNode"), [])
        self.assertEqual(slicer.util.getNodesByClass("vtkMRMLSegmentationNode"), [])

    def test_deleting_the_segmentation_in_the_data_module_removes_its_result(self):
        self.open_demo_result()
        slicer.mrmlScene.RemoveNode(self.result.node)
        self.wait()
        self.assertFalse(self.ui.resultBox.visible)
        self.assertEqual(len(slicer.util.getNodesByClass("vtkMRMLVolumeNode")), 4)

    def test_a_real_study_in_three_clicks_with_scores_that_follow_the_brush(self):
        self.run_study(real_study())
        dice, hd95 = (self.column(self.ui.scoresTable, column) for column in (3, 4))
        self.assertGreater(float(dice[0]), 0.8)
        self.stroke("ET", ball(self.result.grid, self.result.lesions()[0].centre_mm, 40))
        for row in range(3):
            self.assertLess(float(self.column(self.ui.scoresTable, 3)[row]), float(dice[row]))
            self.assertNotEqual(self.column(self.ui.scoresTable, 4)[row], hd95[row])
        self.assertIn("Whole tumour", (self.export() / "report.html").read_text("utf-8"))

    @slow
    def test_a_dicom_study_is_scored_against_its_seg_and_dcmqi_reads_ours(self):
        with tarfile.open(shared_data() / "raw" / "ReMIND-022.tar.xz") as archive:
            archive.extractall(self.folder / "dicom", filter="data")
        self.run_study(self.folder / "dicom")
        reference = self.result.scorer().reference
        self.assertAlmostEqual(reference.volumes_ml()["WT"], 0.76, delta=0.01)
        self.assertEqual(self.ui.scoresTable.isColumnHidden(3), False)
        seg = next(self.export().glob("*.dcm"))
        self.assertEqual(pydicom.dcmread(seg).SegmentSequence[0].SegmentAlgorithmType, "AUTOMATIC")

        centre = reference.grid.points(np.argwhere(reference.tumour).mean(axis=0))
        self.stroke("ET", ball(self.result.grid, centre, 5))
        self.stroke("WT", ball(self.result.grid, centre, 12))
        edited, seg = self.masks(), next(self.export().glob("*.dcm"))
        described = pydicom.dcmread(seg).SegmentSequence[0]
        self.assertEqual(described.SegmentAlgorithmType, "SEMIAUTOMATIC")
        reader = Path(PYTHON).with_name("segimage2itkimage")
        subprocess.run([reader, "--inputDICOM", seg, "--outputDirectory", self.folder], check=True)
        images = [sitk.ReadImage(self.folder / f"{number}.nrrd") for number in (1, 2, 3)]
        self.assertTrue(self.result.grid.shares_voxels(Grid.of(images[0])))
        read = [self.result.grid.sample(image) > 0 for image in images]
        self.assert_same(dict(zip(edited, read, strict=True)), edited)
        self.assert_same(self.reloaded(seg), edited)

        # As Slicer's DICOM module loads it, and then moved by the user.
        t1c, files = self.session.study.volumes["t1c"], self.result.record.get("dicom_files")
        t1c.RemoveAttribute(LOADED)
        t1c.SetAttribute("DICOM.instanceUIDs", " ".join(map(str, range(len(files)))))
        database = mock.Mock(fileForInstance=lambda uid: files[int(uid)])
        self.enterContext(mock.patch.object(slicer, "dicomDatabase", database, create=True))
        t1c.SetOrigin(np.add(t1c.GetOrigin(), 7.3))
        self.run_study()
        self.assertEqual(list(self.export().glob("*.dcm")), [])
        self.assertIn("No DICOM SEG was written: the T1c was moved", self.status)

    @slow
    def test_ten_studies_leave_nothing_behind(self):
        require(Path("/proc/self/statm").exists(), "memory is read from /proc")
        states, memory_mb = [], []
        others = set(children(os.getpid()))  # such as the resource tracker of an earlier test
        for _ in range(10):
            self.run_study(demo_study())
            self.edit()
            self.pick(self.ui.showCombo, "Difference")
            self.export()
            self.press(self.ui.closeButton)
            gc.collect()
            engine = self.session.engine.process.pid
            items = slicer.mrmlScene.GetSubjectHierarchyNode().GetNumberOfItems()
            files = sorted(Path(slicer.app.temporaryPath).glob("bts-*/*"))
            counts = slicer.mrmlScene.GetNumberOfNodes(), items
            states.append((*counts, files, children(os.getpid()), children(engine)))
            memory_mb.append([resident_mb(pid) for pid in (os.getpid(), engine)])
        print("Resident MB of Slicer and of the engine:", np.round(memory_mb).tolist())
        self.assertEqual(states, states[:1] * 10)
        self.assertEqual((set(states[0][3]) - others, states[0][4]), ({engine} - others, []))
        # A study holds some 100 MB in each process, so one leaked study would show.
        growth_mb = np.min(memory_mb[7:], axis=0) - np.max(memory_mb[1:4], axis=0)
        self.assertLess(growth_mb.max(), 30, memory_mb)


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for listed in lists for child in listed.read_text().split()]


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
