"""What the views show, the doubtful areas, and the list of lesions and candidates."""

from collections.abc import Callable
from contextlib import suppress

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate

from BrainTumorSegLib import display, views
from BrainTumorSegLib.display import Layer
from BrainTumorSegLib.doubt import doubtful_points
from BrainTumorSegLib.panel.section import Section
from BrainTumorSegLib.panel.widgets import Widget, chosen, fill_combo, fill_table, say, set_up_table
from BrainTumorSegLib.scene_result import SceneResult
from BrainTumorSegLib.volumes import grid_of
from tumorseg.errors import InputError
from tumorseg.measure.lesions import Candidate, Lesion
from tumorseg.regions import Region
from tumorseg.units import millilitres

BUTTON = 3


class ReviewSection(Section):
    def connect(self) -> None:
        self.layer = Layer.REGIONS
        self._result: SceneResult | None = None
        self._rows: list[Lesion | Candidate] = []
        self._listed: tuple[object, ...] = ()
        self._doubts_seen = 0
        self._drawn: tuple[object, ...] = ()
        set_up_table(self.ui.lesionsTable)
        self.ui.lesionsTable.horizontalHeader().setSectionResizeMode(BUTTON, qt.QHeaderView.Fixed)
        self.ui.showCombo.activated.connect(self._on_layer)
        self.ui.doubtButton.clicked.connect(self._on_doubt)
        self.ui.lesionsTable.cellClicked.connect(self._on_lesion)
        self.ui.scoresTable.cellClicked.connect(self._refresh_views)

    def refresh(self) -> None:
        result = self.session.result
        if result is not self._result:
            self._result, self.layer, self._doubts_seen, self._drawn = result, Layer.REGIONS, 0, ()
        if result:
            self._refresh_views()
            self._refresh_lesions(result)
        else:
            self._listed, self._rows = (), []
            self.ui.lesionsTable.setRowCount(0)

    def _refresh_views(self) -> None:
        if not (result := self._result):
            return
        layers = _layers(result)
        self.layer = self.layer if self.layer in layers else Layer.REGIONS
        fill_combo(self.ui.showCombo, {k.name: text for k, text in layers.items()}, self.layer.name)
        self.ui.doubtButton.setEnabled(Layer.UNCERTAINTY in layers)
        self.ui.brainRunButton.setVisible(self.layer is Layer.BRAIN)
        region = list(Region)[max(self.ui.scoresTable.currentRow(), 0)]
        state: tuple[object, ...] = (self.layer,)
        if self.layer is Layer.DIFFERENCE:
            state = (self.layer, region, result.revision, result.scorer())
        if state != self._drawn:
            self._drawn = state
            display.show(result, self.layer, region)
            say(self.ui.legendLabel, _legend(self.layer, region))

    def _refresh_lesions(self, result: SceneResult) -> None:
        if self._listed == (result, result.revision):
            return
        self._listed = result, result.revision
        self._rows = [*result.lesions(), *result.candidates()]
        table = self.ui.lesionsTable
        table.clearSpans()
        fill_table(table, (_cells(row, number) for number, row in enumerate(self._rows, 1)))
        table.setVisible(bool(self._rows))
        for index, row in enumerate(self._rows):
            table.setCellWidget(index, BUTTON, button := self._button(result, row))
            table.setColumnWidth(BUTTON, button.sizeHint.width())
            if isinstance(row, Candidate):
                table.setSpan(index, 0, 1, BUTTON)
                table.item(index, 0).setToolTip(translate("tumorseg", row.reason))

    def _button(self, result: SceneResult, row: Lesion | Candidate) -> Widget:
        if isinstance(row, Lesion):
            tip = _("Take this lesion out of all regions. Undo brings it back.")
            return self._editing_button(_("Remove"), tip, lambda: result.remove(row))
        tip = _("The models marked this, but it was filtered out. Add it to the regions.")
        return self._editing_button(_("Restore"), tip, lambda: result.restore(row))

    def _editing_button(self, text: str, tip: str, edit: Callable[[], None]) -> Widget:
        def on_click() -> None:
            if self.layer is Layer.BRAIN:
                self.layer = Layer.REGIONS
                self.panel.editing.refresh()
            self.panel.editing.editor.saveStateForUndo()
            edit()
            button.setEnabled(False)

        button = qt.QPushButton(text)
        button.setToolTip(tip)
        button.clicked.connect(on_click)
        return button

    def _on_layer(self) -> None:
        self.layer = Layer[chosen(self.ui.showCombo)]
        self.panel.refresh()

    def _on_lesion(self) -> None:
        views.jump_to(self._rows[self.ui.lesionsTable.currentRow()].centre_mm)

    def _on_doubt(self) -> None:
        node = self._result and self._result.record.linked("uncertainty")
        points = doubtful_points(slicer.util.arrayFromVolume(node), grid_of(node))
        self.layer = Layer.UNCERTAINTY
        self.panel.refresh()
        words = _("The models agreed everywhere. A higher quality gives more to compare.")
        if points:
            number = self._doubts_seen % len(points)
            self._doubts_seen += 1
            views.jump_to(points[number])
            words = _("Doubtful area {number} of {count} is in the middle of the views.").format(
                number=number + 1, count=len(points)
            )
            words += " " + _legend(self.layer, Region.WT)
        say(self.ui.legendLabel, words)


def _layers(result: SceneResult) -> dict[Layer, str]:
    layers = {Layer.REGIONS: _("Regions"), Layer.IMAGES: _("Images only")}
    if result.record.linked("uncertainty"):
        layers[Layer.UNCERTAINTY] = _("Uncertainty")
    with suppress(InputError):
        if result.scorer():
            layers[Layer.DIFFERENCE] = _("Difference from reference")
    if result.record.linked("brain"):
        layers[Layer.BRAIN] = _("Brain mask")
    return layers


def _legend(layer: Layer, region: Region) -> str:
    return {
        Layer.UNCERTAINTY: _("The brighter the magenta, the more the models disagreed."),
        Layer.DIFFERENCE: _(
            "{region}: blue is missed, orange is extra. The table above chooses the region."
        ).format(region=region),
        Layer.BRAIN: _("The tools below now edit the brain mask."),
    }.get(layer, "")


def _cells(row: Lesion | Candidate, number: int) -> tuple[str, str, str]:
    sides = {
        "left": _("left"),
        "right": _("right"),
        "bilateral": _("both sides"),
        None: _("side unknown"),
    }
    if isinstance(row, Candidate):
        title = _("Candidate, {side}: {ml} ml of {region}")
        ml = millilitres(row.volume_ml)
        return title.format(side=sides[row.side], ml=ml, region=row.region), "", ""
    volumes = " / ".join(
        "\N{EN DASH}" if ml is None else millilitres(ml) for ml in row.volumes_ml.values()
    )
    longest_mm, across_mm = next(iter(row.diameters_mm.values()))
    return (
        f"{number}, {sides[row.side]}",
        ("≥ " if row.at_least else "") + volumes,
        f"{longest_mm:.0f} \N{MULTIPLICATION SIGN} {across_mm:.0f} mm",
    )
