"""What the views really draw, through Slicer's own displayable managers."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "Scenarios"))

import scenario

# isort: split
import numpy as np
import slicer
from slicer_host import pictures

from BrainTumorSegLib.layouts import view_tag
from BrainTumorSegLib.looks import look_of
from tumorseg.sequences import Sequence


class Pictures(scenario.Scenario):
    def setUp(self):
        scenario.require(pictures.can_render(), "no OpenGL without a display; install Mesa's EGL")
        super().setUp()
        self.open_demo_result()

    def pixels(self):
        view = slicer.mrmlScene.GetSingletonNode(view_tag(Sequence.FLAIR), "vtkMRMLSliceNode")
        return np.asarray(pictures.slice_picture(view)).astype(int)

    def test_each_layer_is_drawn_over_the_image(self):
        outline = np.multiply(look_of("WT").colour, 255)
        self.assertGreater((abs(self.pixels() - outline).max(axis=2) < 3).sum(), 100)
        self.pick(self.ui.showCombo, "Images only")
        plain = self.pixels()
        self.assertGreater(plain.std(), 20)
        self.assertEqual(np.ptp(plain, axis=2).max(), 0)
        self.press(self.ui.doubtButton)
        red, green, blue = np.moveaxis(self.pixels(), 2, 0)
        self.assertGreater(((red > green + 20) & (abs(red - blue) < 3)).sum(), 20)
