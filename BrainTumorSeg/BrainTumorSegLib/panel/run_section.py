"""The one button that runs, or cancels, and the choice among results."""

import time

from slicer.i18n import tr as _

from BrainTumorSegLib.jobs import Job
from BrainTumorSegLib.panel.section import Section
from BrainTumorSegLib.panel.widgets import chosen, fill_combo, say
from BrainTumorSegLib.scene_result import SceneResult


class RunSection(Section):
    def connect(self) -> None:
        self.ui.runButton.setMinimumHeight(34)
        self.ui.runButton.clicked.connect(self._on_run)
        self.ui.brainRunButton.clicked.connect(self._on_run_from_brain)
        self.ui.resultCombo.activated.connect(self._on_result)

    def refresh(self) -> None:
        busy, obstacle = self.runner.busy, self._obstacle()
        self.ui.runButton.setText(_("Cancel") if busy else _("Run"))
        self.ui.runButton.setEnabled(busy or not obstacle)
        self.ui.brainRunButton.setEnabled(self.panel.has_engine and not busy)
        if not busy:
            say(self.ui.statusLabel, "\n".join(filter(None, (self.runner.outcome, obstacle))))
        results, shown = self.session.results, self.session.result
        choices = {} if shown else {"": _("Earlier results…")}
        choices |= {result.record.node.GetID(): _title(result) for result in results}
        fill_combo(self.ui.resultCombo, choices, shown and shown.record.node.GetID())
        self.ui.resultCombo.setVisible(len(choices) > 1)
        self.ui.resultCombo.setEnabled(not busy)

    def _obstacle(self) -> str:
        if not self.panel.has_engine:
            return _("Set up the engine first.")
        return self.session.study.obstacle()

    def _on_run(self) -> None:
        if self.runner.busy:
            self.runner.cancel()
        else:
            self._start(self.session.segment(self.session.options))

    def _on_run_from_brain(self) -> None:
        if result := self.session.result:
            self._start(self.session.segment_again(result))

    def _start(self, job: Job[SceneResult]) -> None:
        started_s = time.monotonic()

        def outcome(result: SceneResult) -> str:
            words = _("Done in {seconds:.0f} s on {device}.").format(
                seconds=time.monotonic() - started_s, device=_device_in_words(result.run.device)
            )
            kept = len(self.session.results) > 1
            return words + (
                " " + _("Your edited result is kept in the list below.") if kept else ""
            )

        self.runner.start(job, outcome)

    def _on_result(self) -> None:
        by_id = {result.record.node.GetID(): result for result in self.session.results}
        if result := by_id.get(chosen(self.ui.resultCombo)):
            self.runner.tell("")
            self.session.select(result)
        self.panel.refresh()


def _title(result: SceneResult) -> str:
    return _("{name} (edited)").format(name=result.name) if result.edited else result.name


def _device_in_words(device: str) -> str:
    name, _colon, reason = device.partition(": ")
    return _("the CPU ({reason})").format(reason=reason) if name == "cpu" else reason or name
