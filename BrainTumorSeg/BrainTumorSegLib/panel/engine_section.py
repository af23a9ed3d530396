"""Setting up the engine."""

from pathlib import Path

from slicer.i18n import tr as _

from BrainTumorSegLib import installer
from BrainTumorSegLib.interpreter import engine_home, named_python
from BrainTumorSegLib.panel import dialogs
from BrainTumorSegLib.panel.section import Section


class EngineSection(Section):
    def connect(self) -> None:
        self.ui.setupButton.clicked.connect(self._on_set_up)
        self.ui.repairButton.clicked.connect(self._on_set_up)
        self.ui.wheelsButton.clicked.connect(self._on_wheels)
        self.ui.pythonButton.clicked.connect(self._on_python)

    def refresh(self) -> None:
        ready = self.panel.has_engine
        self.ui.setupBox.setVisible(not ready)
        self.ui.setupButton.setEnabled(not self.runner.busy)
        self.ui.repairButton.setVisible(ready)
        place = (named_python() or engine_home()) if ready else _("not set up")
        self.ui.engineLabel.setText(_("Engine: {place}").format(place=place))

    def _on_set_up(self) -> None:
        if dialogs.confirm(installer.plan()):
            self._install(None)

    def _on_wheels(self) -> None:
        if wheels := dialogs.choose_folder(_("Choose the folder of wheels")):
            self._install(wheels)

    def _on_python(self) -> None:
        if python := dialogs.choose_file(_("Choose a Python that has the engine's packages")):
            self.session.engine.stop()
            self.runner.start(installer.adopt(python), lambda done: _("The engine is ready."))

    def _install(self, wheels: Path | None) -> None:
        self.session.engine.stop()
        self.runner.start(installer.install(wheels), lambda done: _("The engine is ready."))
