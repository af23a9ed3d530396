"""The panel: its sections, and the events that make them refresh."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from BrainTumorSegLib import display
from BrainTumorSegLib.interpreter import MODULE_FOLDER, find_interpreter
from BrainTumorSegLib.panel import dialogs
from BrainTumorSegLib.panel.editing_section import EditingSection
from BrainTumorSegLib.panel.engine_section import EngineSection
from BrainTumorSegLib.panel.export_section import ExportSection
from BrainTumorSegLib.panel.models_section import ModelsSection
from BrainTumorSegLib.panel.options_section import OptionsSection
from BrainTumorSegLib.panel.review_section import ReviewSection
from BrainTumorSegLib.panel.run_section import RunSection
from BrainTumorSegLib.panel.runner import Runner
from BrainTumorSegLib.panel.scores_section import ScoresSection
from BrainTumorSegLib.panel.study_section import StudySection
from BrainTumorSegLib.panel.widgets import timer
from BrainTumorSegLib.session import Session

PAUSE_MS = 300
"""The lesions and the difference wait for a pause in the painting; the scores do not."""


class Panel(slicer.util.VTKObservationMixin):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.widget = slicer.util.loadUI(str(MODULE_FOLDER / "Resources/UI/BrainTumorSeg.ui"))
        self.widget.setMRMLScene(slicer.mrmlScene)
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.has_engine = self._entered = False
        self.runner = Runner(self.ui, self.refresh)
        self.scores, self.review = ScoresSection(self), ReviewSection(self)
        self.editing = EditingSection(self)
        others = (
            EngineSection,
            StudySection,
            OptionsSection,
            ModelsSection,
            RunSection,
            ExportSection,
        )
        self._sections = [*(kind(self) for kind in others), self.scores, self.review, self.editing]
        self._later = timer(PAUSE_MS, self.refresh)
        session.on_edit = self._on_edit
        scene = slicer.mrmlScene
        # Before the session, which removes the folder that a running engine writes to.
        self.addObserver(scene, scene.StartCloseEvent, self._on_scene_close, priority=1.0)
        self.addObserver(scene, scene.StartImportEvent, self._before_scene_import)
        self.addObserver(scene, scene.EndImportEvent, self._on_scene_import, priority=-1.0)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndCloseEvent):
            self.addObserver(scene, event, self._refresh_later)
        self.refresh()

    @property
    def idle(self) -> bool:
        """Whether no job runs and nothing is waiting to be shown."""
        return not (self.runner.busy or self._later.isActive())

    def refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            self._later.start()
            return
        self.session.follow_scene()
        self.has_engine = find_interpreter() is not None
        self.ui.resultBox.setVisible(self.session.result is not None)
        for section in self._sections:
            section.refresh()
        self._later.stop()

    def close_study(self) -> bool:
        """Unless the user would rather keep unsaved edits."""
        result = self.session.result
        question = _("Your edits have not been exported or saved. Discard them?")
        if result and result.unsaved and not dialogs.confirm(question):
            return False
        self.editing.let_go()
        self.session.close_study()
        return True

    def enter(self) -> None:
        self._entered = True
        self.editing.enter()
        self.refresh()

    def exit(self) -> None:
        self._entered = False
        self.editing.exit()

    def cleanup(self) -> None:
        self.runner.cancel()
        self.removeObservers()
        self._later.stop()
        self.editing.let_go()
        self.session.on_edit = lambda: None
        self.session.stop()

    def _on_edit(self) -> None:
        self.scores.refresh()
        self._later.start()

    def _refresh_later(self, *event: Any) -> None:
        if self._entered:
            self._later.start()

    def _on_scene_close(self, *event: Any) -> None:
        self.runner.tell("")
        self.runner.cancel()
        self.editing.let_go()
        self.ui.resultBox.setVisible(False)

    def _before_scene_import(self, *event: Any) -> None:
        """That scene's study is about to replace the one that is running."""
        self.runner.cancel()

    def _on_scene_import(self, *event: Any) -> None:
        for result in self.session.results:
            if result is not self.session.result:
                display.hide(result)
        self._later.start()
