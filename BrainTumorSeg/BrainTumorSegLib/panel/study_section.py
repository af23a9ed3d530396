"""Choosing the study, its sequences and a reference."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from BrainTumorSegLib import scene_studies
from BrainTumorSegLib.panel import dialogs
from BrainTumorSegLib.panel.section import Section
from BrainTumorSegLib.panel.widgets import chosen, fill_combo
from BrainTumorSegLib.record import Node
from BrainTumorSegLib.scene_studies import origin_of
from tumorseg.measure.labels import CONVENTIONS
from tumorseg.options import ATLAS_SPACE
from tumorseg.sequences import Sequence

SERIES, FROM_FILE = "series-", "file"


class StudySection(Section):
    def connect(self) -> None:
        self.study = self.session.study
        self._folded_for: object = None
        self.combos = {sequence: getattr(self.ui, f"{sequence}Combo") for sequence in Sequence}
        for sequence in Sequence:
            self._connect_sequence(sequence)
        self.ui.folderButton.clicked.connect(self._on_folder)
        self.ui.referenceCombo.activated.connect(self._on_reference)
        self.ui.spaceCombo.activated.connect(self._on_reading)
        self.ui.labelsCombo.activated.connect(self._on_reading)

    def refresh(self) -> None:
        record = self.study.record
        if record.get("automatic", True) and not (self.session.result or self.runner.busy):
            self._fill_from_scene()
        self.ui.studyBox.setEnabled(not self.runner.busy)
        self.ui.folderButton.setEnabled(self.panel.has_engine)
        self.ui.studyLabel.setText(record.get("name") or _("or choose volumes in the scene"))
        volumes, choices = self.study.volumes, self._volume_choices()
        for sequence, combo in self.combos.items():
            fill_combo(combo, choices, (sequence in volumes and volumes[sequence].GetID()) or "")
        self._refresh_reference()
        if self.session.result is not self._folded_for:
            # Once there is a result, the room goes to the scores and the editor.
            self._folded_for = self.session.result
            self.ui.sequencesSection.collapsed = self._folded_for is not None

    def _volume_choices(self) -> dict[str, str]:
        volumes = scene_studies.input_volumes()
        loaded = {origin_of(volume).get("title") for volume in volumes}
        series = {
            f"{SERIES}{number}": title
            for number, title in enumerate(self.study.record.get("series", []))
            if title and title not in loaded
        }
        return {"": _("None")} | _by_id(volumes) | series

    def _refresh_reference(self) -> None:
        record = self.study.record
        reference = record.linked("reference")
        choices = {"": _("None")} | _by_id(scene_studies.reference_nodes())
        choices[FROM_FILE] = _("From a file…")
        fill_combo(self.ui.referenceCombo, choices, reference and reference.GetID())
        self.ui.referenceBox.setVisible(reference is not None)
        automatic = {"": _("Automatic")}
        spaces = {sequence.value: sequence.label for sequence in self.study.volumes}
        spaces[ATLAS_SPACE] = _("Atlas (SRI24)")
        fill_combo(self.ui.spaceCombo, automatic | spaces, record.get("reference_space"))
        conventions = {name: str(convention) for name, convention in CONVENTIONS.items()}
        fill_combo(self.ui.labelsCombo, automatic | conventions, record.get("labels"))

    def _fill_from_scene(self) -> None:
        """Until the user chooses, follow the study that was loaded last."""
        if studies := scene_studies.scene_studies():
            self.study.take(studies[-1])

    def _connect_sequence(self, sequence: Sequence) -> None:
        self.combos[sequence].activated.connect(lambda: self._on_sequence(sequence))

    def _on_sequence(self, sequence: Sequence) -> None:
        value = chosen(self.combos[sequence])
        self.runner.tell("")
        if value.startswith(SERIES):
            self.runner.start(self.study.load_series(sequence, int(value.removeprefix(SERIES))))
            return
        self.session.choose(sequence, _node(value))
        self.panel.refresh()

    def _on_folder(self) -> None:
        if folder := dialogs.choose_folder(_("Choose the folder of one study")):
            self.runner.start(self.study.inspect(folder), self._open)

    def _open(self, found: dict[str, Any]) -> None:
        if "studies" in found:
            number = dialogs.choose_item(_("This folder holds several studies."), found["studies"])
            if number is not None:
                self.runner.start(self.study.inspect(found["folder"], number), self._open)
        elif self.panel.close_study():
            self.runner.start(self.study.open(found), self._opened)

    def _opened(self, warnings: list[str]) -> str:
        self.session.show_inputs()
        return "\n".join(warnings)

    def _on_reference(self) -> None:
        value = chosen(self.ui.referenceCombo)
        self.runner.tell("")
        if value != FROM_FILE:
            self.session.set_reference(_node(value))
        elif path := dialogs.choose_file(_("Choose a label map, a .seg.nrrd or a DICOM SEG")):
            self.runner.start(self.study.load_reference(path), self.session.set_reference)
        self.panel.refresh()

    def _on_reading(self) -> None:
        labels, space = chosen(self.ui.labelsCombo) or None, chosen(self.ui.spaceCombo) or None
        reference = self.study.record.linked("reference")
        path = origin_of(reference).get("path")
        if path and labels != self.study.record.get("labels"):
            job = self.study.load_reference(Path(path), labels)
            self.runner.start(job, lambda node: self.session.set_reference(node, labels, space))
        else:
            self.session.set_reference(reference, labels, space)
            self.panel.refresh()


def _by_id(nodes: list[Node]) -> dict[str, str]:
    return {node.GetID(): node.GetName() for node in nodes}


def _node(node_id: str) -> Node:
    return slicer.mrmlScene.GetNodeByID(node_id) if node_id else None
