"""Every question that the panel asks, in one place, where a scenario can answer it."""

from pathlib import Path

import qt
import slicer

LAST_FOLDER = "BrainTumorSeg/LastFolder"


def confirm(question: str) -> bool:
    return slicer.util.confirmOkCancelDisplay(question, windowTitle="BrainTumorSeg")


def choose_folder(title: str) -> Path | None:
    parent = slicer.util.mainWindow()
    return _remembered(qt.QFileDialog.getExistingDirectory(parent, title, _last_folder()))


def choose_file(title: str) -> Path | None:
    parent = slicer.util.mainWindow()
    return _remembered(qt.QFileDialog.getOpenFileName(parent, title, _last_folder()))


def choose_item(question: str, items: list[str]) -> int | None:
    dialog = qt.QInputDialog(slicer.util.mainWindow())
    numbered = [f"{number}. {item}" for number, item in enumerate(items, 1)]
    dialog.setWindowTitle("BrainTumorSeg")
    dialog.setLabelText(question)
    dialog.setComboBoxItems(numbered)
    number = numbered.index(dialog.textValue()) if dialog.exec_() else None
    dialog.deleteLater()
    return number


def open_in_browser(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))


def _last_folder() -> str:
    return str(qt.QSettings().value(LAST_FOLDER) or "")


def _remembered(chosen: str) -> Path | None:
    """Only the parent is stored: a study's own folder is often named for the patient."""
    if not chosen:
        return None
    qt.QSettings().setValue(LAST_FOLDER, str(Path(chosen).parent))
    return Path(chosen)
