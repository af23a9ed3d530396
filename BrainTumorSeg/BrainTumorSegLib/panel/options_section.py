"""The options of a run, folded away until wanted."""

from dataclasses import replace
from typing import Any

from slicer.i18n import tr as _

from BrainTumorSegLib.panel.section import Section
from BrainTumorSegLib.panel.widgets import chosen, fill_combo
from tumorseg.options import CHOICES


class OptionsSection(Section):
    def connect(self) -> None:
        self.combos = {
            "registration": self.ui.registrationCombo,
            "brain_extraction": self.ui.brainCombo,
            "quality": self.ui.qualityCombo,
            "device": self.ui.deviceCombo,
        }
        for combo in self.combos.values():
            combo.activated.connect(self._on_change)
        self.ui.trustCheck.clicked.connect(self._on_change)

    def refresh(self) -> None:
        options = self.session.options
        for name, combo in self.combos.items():
            words = _words(name)
            choices = {value: words.get(value, value) for value in CHOICES[name]}
            fill_combo(combo, choices, getattr(options, name))
        self.ui.trustCheck.setChecked(options.trust_names)
        self.ui.optionsSectionContents.setEnabled(not self.runner.busy)

    def _on_change(self) -> None:
        values: dict[str, Any] = {name: chosen(combo) for name, combo in self.combos.items()}
        trust_names = self.ui.trustCheck.checked
        self.session.options = replace(self.session.options, trust_names=trust_names, **values)


def _words(option: str) -> dict[str, str]:
    return {
        "registration": {
            "auto": _("Where needed"),
            "full": _("Always"),
            "none": _("None: already aligned with the atlas"),
        },
        "brain_extraction": {
            "auto": _("Where needed"),
            "builtin": _("Built-in"),
            "hd-bet": "HD-BET",
            "synthstrip": "SynthStrip",
            "bet": "BET",
            "none": _("None: leave the skull on"),
        },
        "quality": {"fast": _("Fast"), "balanced": _("Balanced"), "exhaustive": _("Exhaustive")},
        "device": {
            "auto": _("Fastest available"),
            "cpu": _("CPU"),
            "cuda": _("NVIDIA graphics card"),
            "mps": _("Apple graphics"),
        },
    }[option]
