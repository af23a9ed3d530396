"""BrainTumorSeg for 3D Slicer. Slicer runs this file at every start, so it imports little."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from BrainTumorSegLib.startup import on_startup


class BrainTumorSeg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Brain Tumour Segmentation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Segmentations", "SegmentEditor"]
        parent.contributors = ["The BrainTumorSeg contributors"]
        parent.helpText = _(
            "Finds the whole tumour, the tumour core and the enhancing tumour of a glioma in MRI "
            "as it left the scanner. Choose the study's folder, press Run, correct the regions, "
            "and press Export. This is research software, not a medical device."
        )
        parent.acknowledgementText = _(
            "The methods follow Maani et al. and Pacheco et al. The built-in models were trained "
            "on BraTS and UPENN-GBM data, and are for non-commercial research."
        )
        slicer.app.startupCompleted.connect(on_startup)


class BrainTumorSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from BrainTumorSegLib.panel.panel import Panel

        super().setup()
        self.logic = BrainTumorSegLogic()
        self.panel = Panel(self.logic.session)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()


class BrainTumorSegLogic(ScriptedLoadableModuleLogic):
    """For scripts. Each call blocks until it is done, and takes nodes as well as paths."""

    def __init__(self) -> None:
        from BrainTumorSegLib import scripting
        from BrainTumorSegLib.session import shared_session

        super().__init__()
        self.session = shared_session()
        self.segment = scripting.segment
        self.evaluate = scripting.evaluate
        self.export = scripting.export


class BrainTumorSegTest(ScriptedLoadableModuleTest):
    """Needs no main window and no data; TUMORSEG_PYTHON names the engine's interpreter."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def test_demo_head(self) -> None:
        from BrainTumorSegLib.process import private_folder
        from tumorseg.demo.head import write_study
        from tumorseg.regions import Region

        logic = BrainTumorSegLogic()
        try:
            with private_folder() as folder:
                write_study(Path(folder))
                result = logic.segment(folder, quality="fast")
            self.assertGreaterEqual(result.scores()[Region.WT].dice, 0.8)
        finally:
            logic.session.stop()
