"""Choosing a study, and the panel before any run."""

import os
import shutil
from unittest import mock

from scenario import Scenario, demo_study, slicer

# isort: split
import numpy as np
import qt
import SimpleITK as sitk
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from BrainTumorSegLib.panel import dialogs
from BrainTumorSegLib.volumes import FLIP, add_volume
from tumorseg.measure.grid import Grid
from tumorseg.models.home import BUILTIN
from tumorseg.models.listing import choices

GRID = Grid((8, 8, 8), (20.0, 20.0, 20.0))


class Loading(Scenario):
    def add(self, *names, patient=None):
        volumes = [add_volume(name, np.ones(GRID.shape, np.int16), GRID) for name in names]
        if patient:  # as Slicer's DICOM module files them
            tree = slicer.mrmlScene.GetSubjectHierarchyNode()
            subject = tree.CreateSubjectItem(tree.GetSceneItemID(), patient)
            tree.SetItemAttribute(subject, "DICOM.PatientID", patient)
            study = tree.CreateStudyItem(subject, "MR head")
            tree.SetItemAttribute(study, "DICOM.StudyInstanceUID", f"1.2.{len(patient)}")
            for volume in volumes:
                tree.CreateItem(study, volume)
        self.wait()

    def shown(self):
        ui = self.ui
        return [combo.currentText for combo in (ui.t1Combo, ui.t1cCombo, ui.t2Combo, ui.flairCombo)]

    def test_run_says_why_it_is_disabled(self):
        self.assertIn("Choose a study", self.status)
        self.add("one", "two")
        self.pick(self.ui.t1Combo, "one")
        self.assertIn("A T1 alone", self.status)
        self.pick(self.ui.flairCombo, "one")
        self.assertIn("two sequences", self.status)
        self.assertFalse(self.ui.runButton.enabled)
        self.pick(self.ui.flairCombo, "two")
        self.assertTrue(self.ui.runButton.enabled)
        self.assertEqual(self.status, "")

    def test_volumes_in_the_scene_are_filled_in_from_one_study_only(self):
        self.add("adams_t1", "adams_t1ce", "adams_t2", "adams_flair", "adams_seg")
        self.assertEqual(self.shown(), ["adams_t1", "adams_t1ce", "adams_t2", "adams_flair"])
        self.assertEqual(self.ui.referenceCombo.currentText, "adams_seg")
        self.add("baker_t1ce", "baker_flair")
        self.assertEqual(self.shown(), ["None", "baker_t1ce", "None", "baker_flair"])
        self.assertEqual(self.ui.referenceCombo.currentText, "None")
        self.pick(self.ui.t2Combo, "adams_t2")
        self.assertEqual(self.shown(), ["adams_t1", "adams_t1ce", "adams_t2", "adams_flair"])
        self.pick(self.ui.t1Combo, "None")
        self.add("clark_t1ce", "clark_flair")
        self.assertEqual(self.shown(), ["None", "adams_t1ce", "adams_t2", "adams_flair"])

    def test_an_image_of_no_known_study_does_not_inherit_a_name_or_a_reference(self):
        self.add("adams_t1ce", "adams_flair", "adams_seg")
        self.assertEqual(self.ui.studyLabel.text, "adams")
        self.add("9: unnamed", patient="other")
        self.pick(self.ui.t1cCombo, "9: unnamed")
        self.assertNotIn("adams", self.ui.studyLabel.text + self.ui.referenceCombo.currentText)

    def test_dicom_volumes_of_two_patients_are_never_run_together(self):
        self.add("3: AX T2", patient="first")
        self.add("2: localizer", "4: AX FLAIR", "9: AX T1 POST", patient="second")
        self.assertEqual(self.shown(), ["None", "9: AX T1 POST", "None", "4: AX FLAIR"])
        self.pick(self.ui.t2Combo, "3: AX T2")
        self.assertIn("different patients", self.status)
        self.assertFalse(self.ui.runButton.enabled)

    def test_a_folders_choice_can_be_changed_and_a_wrong_folder_costs_nothing(self):
        study = shutil.copytree(demo_study(), self.folder / "study")
        shutil.copy(study / "flair.nii.gz", study / "flair copy.nii.gz")
        self.press(self.ui.folderButton, choosing=study)
        self.assertEqual(self.shown(), ["t1.nii.gz", "t1c.nii.gz", "t2.nii.gz", "flair.nii.gz"])
        self.assertIn("was chosen over flair copy", self.status)
        self.pick(self.ui.flairCombo, "flair copy")
        self.assertEqual(self.session.study.volumes["flair"].GetName(), "flair copy.nii.gz")
        (empty := self.folder / "empty").mkdir()
        self.press(self.ui.folderButton, choosing=empty)
        self.assertIn("holds no NIfTI", self.status)
        self.assertEqual(self.shown()[1], "t1c.nii.gz")

    def test_a_folder_with_several_studies_asks_which(self):
        for patient, file in (("adams", "flair.nii.gz"), ("baker", "t2.nii.gz")):
            (self.folder / patient).mkdir()
            shutil.copy(demo_study() / file, self.folder / patient)

        def answer():
            dialog = slicer.app.activeModalWidget()
            self.assertEqual(list(dialog.comboBoxItems()), ["1. adams, FLAIR", "2. baker, T2"])
            dialog.setTextValue("2. baker, T2")
            dialog.accept()

        def choose_item(question, items, real=dialogs.choose_item):
            qt.QTimer.singleShot(0, answer)
            return real(question, items)

        with mock.patch.object(dialogs, "choose_item", choose_item):
            self.press(self.ui.folderButton, choosing=self.folder)
        self.assertEqual(self.shown(), ["None", "None", "t2.nii.gz", "None"])

    def test_a_curved_parent_transform_is_applied_to_a_copy(self):
        """Slicer's DICOM import adds one where slices are unevenly spaced."""
        voxels = np.zeros(GRID.shape, np.float32)
        voxels[4, 4, 4] = 100
        flair = add_volume("flair", voxels, GRID)
        spline, corners = vtk.vtkThinPlateSplineTransform(), FLIP * GRID.corners_mm
        for points, setter in (
            (corners, spline.SetSourceLandmarks),
            (corners + np.array([0, 0, 40]), spline.SetTargetLandmarks),
        ):
            landmarks = vtk.vtkPoints()
            landmarks.SetData(numpy_to_vtk(points, True))
            setter(landmarks)
        parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
        parent.SetAndObserveTransformToParent(spline)
        flair.SetAndObserveTransformNodeID(parent.GetID())
        self.wait()
        image = self.session.study.images()["flair"]
        brightest = np.unravel_index(
            sitk.GetArrayViewFromImage(image).argmax(), Grid.of(image).shape
        )
        np.testing.assert_allclose(
            Grid.of(image).points(np.array(brightest)), [80, 80, 120], atol=10
        )
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(flair), voxels)

    def test_the_models_are_listed_with_licence_and_patients(self):
        table = self.ui.modelsTable
        self.assertEqual(self.column(table, 0)[:2], ["Built-in nnU-Net", "Built-in MedNeXt"])
        listed = [choice for choice in choices() if choice.name != "builtin"]
        self.assertEqual(self.column(table, 1), [choice.licence for choice in listed])
        self.assertIn("not a medical device", self.ui.noticeLabel.text)
        self.assertIn(listed[0].population.rstrip("."), self.ui.noticeLabel.text)
        for row in (0, 1):
            table.item(row, 0).setCheckState(qt.Qt.Unchecked)
        self.assertEqual(table.item(1, 0).checkState(), qt.Qt.Checked, "one model must stay")

    def test_ticked_models_make_the_ensemble(self):
        self.enterContext(mock.patch.dict(os.environ, TUMORSEG_HOME=str(self.folder)))
        shutil.copytree(BUILTIN / "nnunet", self.folder / "models" / "ours")
        self.add("t1c")
        self.panel.refresh()
        table = self.ui.modelsTable
        row = self.column(table, 0).index("ours")
        table.item(row, 0).setCheckState(qt.Qt.Checked)
        self.assertEqual(self.session.options.models, ("builtin-nnunet", "builtin-mednext", "ours"))
        table.item(0, 0).setCheckState(qt.Qt.Unchecked)
        self.assertEqual(self.session.options.models, ("builtin-mednext", "ours"))

    def test_the_sample_case_is_registered(self):
        (source,) = slicer.modules.sampleDataSources["BrainTumorSeg"]
        self.assertEqual([checksum[:7] for checksum in source.checksums], ["SHA256:"] * 5)
        self.add(*source.nodeNames)
        self.assertEqual(
            [name.split("_")[-1] for name in self.shown()], ["t1", "t1c", "t2", "flair"]
        )
        self.assertTrue(self.ui.referenceCombo.currentText.endswith("_seg"))
