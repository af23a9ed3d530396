"""Export, and closing the study."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from BrainTumorSegLib.panel import dialogs
from BrainTumorSegLib.panel.section import Section
from BrainTumorSegLib.record import Record
from BrainTumorSegLib.scene_result import SceneResult


class ExportSection(Section):
    def connect(self) -> None:
        ui = self.ui
        self.checks = {
            "nifti": ui.niftiCheck,
            "nifti-atlas": ui.atlasCheck,
            "nrrd": ui.nrrdCheck,
            "dicom": ui.dicomCheck,
            "csv": ui.csvCheck,
            "report": ui.reportCheck,
        }
        self._reports: dict[SceneResult, Path] = {}
        for check in self.checks.values():
            check.clicked.connect(self._on_formats)
        ui.exportButton.clicked.connect(self._on_export)
        ui.reportButton.clicked.connect(self._on_report)
        ui.closeButton.clicked.connect(self._on_close)

    def refresh(self) -> None:
        if not (result := self.session.result):
            self._reports.clear()
            return
        formats = Record.settings().get("formats", list(self.checks))
        for name, check in self.checks.items():
            check.setChecked(name in formats)
        self.ui.dicomCheck.setEnabled(bool(result.record.get("dicom_files")))
        idle = not self.runner.busy
        self.ui.exportButton.setEnabled(idle and self.panel.has_engine and bool(self._formats()))
        self.ui.closeButton.setEnabled(idle)
        self.ui.reportButton.setVisible(self._report(result) is not None)

    def _formats(self) -> list[str]:
        return [name for name, check in self.checks.items() if check.checked and check.enabled]

    def _report(self, result: SceneResult) -> Path | None:
        return self._reports.get(result)

    def _on_formats(self) -> None:
        Record.settings().set(
            formats=[name for name, check in self.checks.items() if check.checked]
        )
        self.refresh()

    def _on_export(self) -> None:
        result = self.session.result
        if result and (folder := dialogs.choose_folder(_("Choose where to put the export"))):
            job = self.session.export(result, folder, self._formats())
            self.runner.start(job, lambda done: self._exported(result, done))

    def _exported(self, result: SceneResult, done: dict[str, Any]) -> str:
        if (report := Path(done["folder"], "report.html")).exists():
            self._reports[result] = report
        return "\n".join([_("Exported to {folder}").format(folder=done["folder"]), *done["notes"]])

    def _on_report(self) -> None:
        if self.session.result and (report := self._report(self.session.result)):
            dialogs.open_in_browser(report)

    def _on_close(self) -> None:
        if self.panel.close_study():
            self.runner.tell("")
            self.panel.refresh()
