"""Editing with Slicer's real editor logic: nesting, undo, live scores, lesions."""

import random
from dataclasses import asdict

from scenario import (
    Scenario,
    ball,
    brush_labelmap,
    demo_study,
    editor_logic,
    load_volume,
    modify,
    slicer,
)

# isort: split
import numpy as np
import SimpleITK as sitk

from BrainTumorSegLib.doubt import doubtful_points
from BrainTumorSegLib.result_nodes import adopt
from BrainTumorSegLib.segments import Segments
from BrainTumorSegLib.volumes import LABEL_MAP, add_volume, grid_of
from tumorseg.measure.grid import Grid
from tumorseg.measure.lesions import Candidate
from tumorseg.measure.metrics import score

REGIONS = ("WT", "TC", "ET")
MODES = ("OverwriteAllSegments", "OverwriteVisibleSegments", "OverwriteNone")


class Correcting(Scenario):
    def setUp(self):
        super().setUp()
        self.open_demo_result()
        self.grid, self.centre = self.result.grid, np.array(self.result.lesions()[0].centre_mm)
        self.before = self.masks()
        # From the tumour's middle out across every border.
        self.brush = ball(self.grid, self.centre + np.array([0, 18, 0]), 20)

    def slicers_editor(self, mode):
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode")
        node.SetOverwriteMode(getattr(node, mode))
        logic = editor_logic(node)
        logic.SetSegmentationNode(self.result.node)
        return logic

    def undo(self):
        self.editor.undo()
        slicer.app.processEvents()

    def test_additions_spread_outwards_and_erasures_inwards_in_every_overwrite_mode(self):
        for inside, outside in zip(REGIONS[1:], REGIONS, strict=False):
            self.assertTrue((self.brush & self.before[outside] & ~self.before[inside]).any())
        for mode in MODES:
            editor = self.slicers_editor(mode)
            for depth, region in enumerate(REGIONS):
                for action in ("Add", "Remove"):
                    with self.subTest(mode=mode, region=region, action=action):
                        self.stroke(region, self.brush, action, editor)
                        expected = expected_after(self.before, depth, action, self.brush)
                        self.assert_same(self.quick_masks(), expected)
                        editor.Undo()
                        slicer.app.processEvents()
                        self.assert_same(self.quick_masks(), self.before)

    def quick_masks(self):
        segments = Segments(self.result.node, self.grid)
        return {region: segments.read(region) for region in REGIONS}

    def test_random_painting_erasing_undo_and_redo_follow_a_plain_model(self):
        self.result.node.RemoveClosedSurfaceRepresentation()
        for seed, mode in enumerate(MODES):
            chance, editor = random.Random(seed), self.slicers_editor(mode)
            editor.SetMaximumNumberOfUndoStates(100)
            history, place = [self.masks()], 0
            for _ in range(40):
                action = chance.choice(["Add", "Add", "Remove", "Remove", "Undo", "Undo", "Redo"])
                if action in ("Add", "Remove"):
                    offset, depth = [chance.uniform(-20, 20) for _ in range(3)], chance.randrange(3)
                    brush = ball(self.grid, self.centre + offset, chance.uniform(4, 14))
                    after = expected_after(history[place], depth, action, brush)
                    if all(np.array_equal(after[name], history[place][name]) for name in after):
                        continue  # whether such a stroke counts as a step is Slicer's business
                    self.stroke(REGIONS[depth], brush, action, editor)
                    history[place + 1 :], place = [after], place + 1
                elif 0 <= (target := place + (1 if action == "Redo" else -1)) < len(history):
                    getattr(editor, action)()
                    slicer.app.processEvents()
                    place = target
                self.assert_same(self.quick_masks(), history[place])
            self.assert_same(self.masks(), history[place])

    def test_a_tool_that_replaces_a_region_and_a_deleted_region_keep_the_nesting(self):
        editor = self.slicers_editor("OverwriteAllSegments")
        self.stroke("TC", self.brush, "Set", editor)
        expected = {"WT": self.before["WT"] | self.brush, "TC": self.brush}
        self.assert_same(self.masks(), expected | {"ET": self.before["ET"] & self.brush})
        editor.SaveStateForUndo()
        self.result.node.RemoveSegment("TC")
        self.wait()
        self.assertEqual(self.column(self.ui.scoresTable, 1)[1:], ["0.00 ml"] * 2)
        editor.Undo()
        self.wait()
        self.assert_same(self.masks(), expected | {"ET": self.before["ET"] & self.brush})

    def test_tools_that_rewrite_all_segments_as_rings_lose_nothing(self):
        """As Fill between slices, Grow from seeds and joint smoothing do."""
        wt, tc, et = self.before.values()
        rings = {"WT": wt & ~tc | self.brush & ~tc, "TC": tc & ~et, "ET": et}
        for mode in MODES:
            editor = self.slicers_editor(mode)
            editor.SaveStateForUndo()
            for region, ring in rings.items():
                editor.SetCurrentSegmentID(region)
                modify(editor, brush_labelmap(self.grid, ring), "Set")
            self.wait()
            self.assert_same(self.masks(), self.before | {"WT": wt | self.brush})
            editor.Undo()
            self.wait()

    def test_volumes_and_scores_follow_a_stroke_and_its_undo(self):
        table = self.ui.scoresTable
        shown = [self.column(table, column) for column in (1, 3, 4)]
        self.stroke("ET", self.brush)
        reference, masks = self.result.scorer().reference, self.masks()
        for row, region in enumerate(REGIONS):
            expected = score(masks[region], reference.masks[region], self.grid.spacing_kji)
            added_ml = np.count_nonzero(self.brush & ~self.before[region]) * self.grid.voxel_ml
            self.assertEqual(
                [table.item(row, column).text() for column in (1, 2, 3, 4)],
                [
                    f"{np.count_nonzero(masks[region]) * self.grid.voxel_ml:.2f} ml",
                    f"+{added_ml:.1f}",
                    f"{expected.dice:.3f}",
                    f"{expected.hd95:.1f} mm",
                ],
            )
        self.assertLess(float(table.item(2, 3).text()), float(shown[1][2]))
        self.undo()
        self.assertEqual([self.column(table, column) for column in (1, 3, 4)], shown)

    def test_a_reference_may_be_a_label_map_or_a_segmentation_on_any_grid(self):
        dice = np.array(self.column(self.ui.scoresTable, 3), float)
        truth = sitk.ReadImage(demo_study() / "seg.nii.gz")
        other = Grid((150, 170, 150), (1.3,) * 3, tuple(self.centre - 95))
        labels = add_volume("coarse", other.sample(truth), other, LABEL_MAP)
        sitk.WriteImage(sitk.DICOMOrient(truth, "ASR"), self.folder / "turned.nrrd")
        logic = slicer.modules.segmentations.logic()
        logic.LoadSegmentationFromFile(str(self.folder / "turned.nrrd"))
        load_volume(demo_study() / "seg.nii.gz", "expert-seg")
        self.wait()
        self.pick(self.ui.referenceCombo, "coarse")
        self.assertIn("say which under “Reference drawn on”", self.ui.notesLabel.text)
        for name, tolerance in (("coarse", 0.04), ("turned", 0), ("expert-seg", 0)):
            self.pick(self.ui.referenceCombo, name)
            self.pick(self.ui.spaceCombo, "T1c")
            found = np.array(self.column(self.ui.scoresTable, 3), float)
            np.testing.assert_allclose(found, dice, atol=tolerance, err_msg=name)
        self.pick(self.ui.referenceCombo, "coarse")
        self.pick(self.ui.spaceCombo, "T1c")
        slicer.util.updateVolumeFromArray(labels, np.minimum(other.sample(truth), 2))
        self.widget.enter()  # back from the module where the reference was changed
        self.assertIn("ET: present in the result, absent in the reference", self.ui.notesLabel.text)

    def test_the_difference_shows_what_is_missed_and_what_is_extra(self):
        self.pick(self.ui.showCombo, "Difference")
        self.click_row(self.ui.scoresTable, 1)
        self.assertEqual(self.editor.currentSegmentID(), "TC")
        self.stroke("TC", self.brush, "Remove")
        self.wait()
        found, expected = self.masks()["TC"], self.result.scorer().reference.masks["TC"]
        difference = Segments(self.result.record.linked("difference"), self.grid)
        drawn = {name: difference.read(name) for name in ("missed", "extra")}
        self.assert_same(drawn, {"missed": expected & ~found, "extra": found & ~expected})
        self.pick(self.ui.showCombo, "Regions")
        self.assertIsNone(self.result.record.linked("difference"))

    def test_the_cavity_leaves_all_regions_and_is_not_painted_over(self):
        self.press(self.ui.cavityButton)
        self.stroke(self.editor.currentSegmentID(), self.brush)
        expected = {name: mask & ~self.brush for name, mask in self.before.items()}
        self.assert_same(self.masks(), expected | {"Cavity": self.brush})
        inner = ball(self.grid, self.centre + np.array([0, 18, 0]), 8)
        self.stroke("ET", inner, editor=self.slicers_editor("OverwriteAllSegments"))
        self.assert_same(self.masks(), expected | {"Cavity": self.brush})

    def test_a_false_lesion_is_listed_jumped_to_and_removed_in_one_click(self):
        table, across = self.ui.lesionsTable, self.across_the_midline()
        count, side = len(self.result.lesions()), self.result.lesions()[0].side
        self.stroke("TC", ball(self.grid, across, 10))
        self.wait()
        other_side = {"left": "right", "right": "left"}[side]
        self.assertEqual(self.column(table, 0)[:2], [f"1, {side}", f"2, {other_side}"])
        self.assertRegex(self.column(table, 1)[1], r"4\.\d / 4\.\d / 0\.0")
        self.assertRegex(self.column(table, 2)[1], r"2[01] . (19|2[01]) mm")
        self.click_row(table, 1)
        self.assertLess(np.linalg.norm(self.view_centre("t2") - across), 2)
        self.press(table.cellWidget(1, 3))
        self.assert_same(self.masks(), self.before)
        self.undo()
        self.assertEqual(len(self.result.lesions()), count + 1)

    def across_the_midline(self):
        placement = self.result.placement
        x, *rest = placement.between("t1c", "atlas").TransformPoint(self.centre)
        mirrored = (2 * placement.grids["atlas"].centre_mm[0] - x, *rest)
        return np.array(placement.between("atlas", "t1c").TransformPoint(mirrored))

    def test_a_candidate_is_restored_in_one_click(self):
        """The demo head need not give a candidate, so one is put into its saved result."""
        point, record = self.across_the_midline(), self.result.record
        spot = ball(self.grid, point, 3)
        candidate = Candidate(7, "ET", 0.1, 0.6, "too small", "left", tuple(point))
        record.set(result=record.get("result") | {"candidates": [asdict(candidate)]})
        adopt(record, "candidates", add_volume("spot", spot * np.uint8(7), self.grid, LABEL_MAP))
        self.open_scene(self.save_scene(self.folder / "scene.mrb"))
        table = self.ui.lesionsTable
        row = self.column(table, 0).index("Candidate, left: 0.10 ml of ET")
        self.press(table.cellWidget(row, 3))
        self.assert_same(self.masks(), {name: mask | spot for name, mask in self.before.items()})
        self.assertNotIn("Candidate", "".join(self.column(table, 0)))

    def test_next_doubtful_area_leads_through_uncertain_places(self):
        node = self.result.record.linked("uncertainty")
        uncertainty, visited = slicer.util.arrayFromVolume(node), []
        for number in (1, 2):
            self.press(self.ui.doubtButton)
            self.assertIn(f"Doubtful area {number} of", self.ui.legendLabel.text)
            visited.append(self.view_centre("flair"))
            index = grid_of(node).indices(visited[-1]).round().astype(int)
            self.assertGreater(uncertainty[tuple(index)], np.median(uncertainty[uncertainty > 0]))
        self.assertGreater(np.linalg.norm(visited[0] - visited[1]), 10)
        self.assertEqual(self.ui.showCombo.currentText, "Uncertainty")

    def test_doubt_is_found_in_its_place_on_a_fine_grid(self):
        grid = Grid((200, 150, 20), (0.3, 0.45, 5.0), (-20.0, 7.0, 3.0))
        centre = grid.points(np.array([12, 100, 150]))
        (point,) = doubtful_points(ball(grid, centre, 5).astype(np.float32), grid)
        self.assertLess(np.linalg.norm(point - centre), 2)


def expected_after(masks, depth, action, brush):
    if action == "Add":
        return masks | {name: masks[name] | brush for name in REGIONS[: depth + 1]}
    return masks | {name: masks[name] & ~brush for name in REGIONS[depth:]}
