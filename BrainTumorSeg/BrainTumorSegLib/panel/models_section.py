"""The list of models: which run, whom they were trained for, and installing more."""

from dataclasses import replace
from pathlib import Path

import qt
from slicer.i18n import tr as _

from BrainTumorSegLib.panel import dialogs
from BrainTumorSegLib.panel.section import Section
from BrainTumorSegLib.panel.widgets import fill_table, say, set_up_table
from BrainTumorSegLib.record import Record
from tumorseg.models.home import default_names, members_of
from tumorseg.models.listing import Choice, choices


class ModelsSection(Section):
    def connect(self) -> None:
        self.table = self.ui.modelsTable
        self.choices: list[Choice] = []
        self._filling = False
        set_up_table(self.table, stretching=(0, 1))
        self.table.itemChanged.connect(self._on_tick)
        self.table.itemSelectionChanged.connect(self._describe)
        self.ui.installModelButton.clicked.connect(self._on_download)
        self.ui.modelFileButton.clicked.connect(self._on_file)
        self.ui.modelFolderButton.clicked.connect(self._on_folder)

    def refresh(self) -> None:
        ticked = self._ticked()
        listed = [choice for choice in choices() if choice.name in members_of(choice.name)]
        own = dict.fromkeys([*Record.settings().get("model_folders", []), *ticked])
        listed += [_own(name) for name in own if name not in {choice.name for choice in listed}]
        self._filling = True
        if listed != self.choices:
            self.choices = listed
            fill_table(
                self.table, ((choice.title, choice.licence, _status(choice)) for choice in listed)
            )
        for row, choice in enumerate(listed):
            if choice.name in ticked or (choice.ready and choice.kind == "tumour"):
                state = qt.Qt.Checked if choice.name in ticked else qt.Qt.Unchecked
                self.table.item(row, 0).setCheckState(state)
        self._filling = False
        self._describe()
        self._state_population([choice for choice in listed if choice.name in ticked])

    def _ticked(self) -> list[str]:
        names = self.session.options.models or default_names()
        return [member for name in names for member in members_of(name)]

    def _selected(self) -> Choice | None:
        row = self.table.currentRow()
        return self.choices[row] if 0 <= row < len(self.choices) else None

    def _describe(self) -> None:
        choice = self._selected()
        say(self.ui.modelLabel, _card(choice) if choice else "")
        wanted = bool(choice and not choice.ready and self.panel.has_engine)
        self.ui.installModelButton.setEnabled(bool(wanted and choice and choice.downloadable))
        self.ui.modelFileButton.setEnabled(wanted)

    def _state_population(self, ticked: list[Choice]) -> None:
        """Of the result that is shown, or else of the models that would run."""
        result = self.session.result
        models = result.run.models if result else ticked
        populations = "; ".join(dict.fromkeys(model.population.rstrip(".") for model in models))
        notice = _("Research software, not a medical device. Trained for: {patients}.")
        self.ui.noticeLabel.setText(notice.format(patients=populations))

    def _on_tick(self) -> None:
        if self._filling:
            return
        rows = enumerate(self.choices)
        names = [c.name for row, c in rows if self.table.item(row, 0).checkState() == qt.Qt.Checked]
        if names:
            self.session.options = replace(self.session.options, models=tuple(names))
        self.panel.refresh()

    def _on_download(self) -> None:
        if not (choice := self._selected()):
            return
        question = _(
            "Download this model ({size:g} MB), and a public case to check it on (10 MB)? "
            "Go on only if its licence allows your use."
        ).format(size=choice.size_mb)
        if dialogs.confirm(f"{question}\n\n{_card(choice)}"):
            self._install(choice, [])

    def _on_file(self) -> None:
        choice = self._selected()
        if choice and (file := dialogs.choose_file(_("Choose the model's archive or checkpoint"))):
            self._install(choice, [file])

    def _install(self, choice: Choice, sources: list[Path]) -> None:
        device = self.session.options.device
        job = self.session.engine.ask("install", name=choice.name, sources=sources, device=device)
        words = _("{title} is installed. {verification}.")
        self.runner.start(job, lambda done: words.format(title=choice.title, verification=done))

    def _on_folder(self) -> None:
        if folder := dialogs.choose_folder(_("Choose the model's folder")):
            settings = Record.settings()
            settings.set(model_folders=[*settings.get("model_folders", []), str(folder)])
            models = (*self._ticked(), str(folder))
            self.session.options = replace(self.session.options, models=models)
            self.panel.refresh()


def _own(name: str) -> Choice:
    unknown = _("see the model's own description")
    return Choice(name, Path(name).name, "tumour", None, unknown, unknown, "", installed=True)


def _status(choice: Choice) -> str:
    if choice.failure:
        return _("failed its check")
    if choice.installed:
        return _("installed")
    return _("{size:g} MB").format(size=choice.size_mb) if choice.downloadable else _("from a file")


def _card(choice: Choice) -> str:
    lines = (
        choice.title,
        _("Licence: {licence}").format(licence=choice.licence),
        _("Trained for: {patients}").format(patients=choice.population),
        choice.citation and _("Cite: {citation}").format(citation=choice.citation),
        choice.failure,
    )
    return "\n".join(filter(None, lines))
