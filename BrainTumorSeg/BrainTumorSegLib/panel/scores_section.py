"""Volumes, the size of the correction, Dice and HD95, after every stroke."""

import numpy as np
import qt
from slicer.i18n import tr as _
from slicer.i18n import translate

from BrainTumorSegLib.looks import look_of
from BrainTumorSegLib.panel.runner import in_panel_words
from BrainTumorSegLib.panel.section import Section
from BrainTumorSegLib.panel.widgets import fill_table, say, set_up_table
from BrainTumorSegLib.scene_result import SceneResult
from tumorseg.errors import InputError
from tumorseg.measure.metrics import Agreement
from tumorseg.options import ATLAS_SPACE
from tumorseg.regions import Region
from tumorseg.result import NOTHING_FOUND
from tumorseg.sequences import Sequence

EDITED, DICE, HD95 = 2, 3, 4


class ScoresSection(Section):
    def connect(self) -> None:
        set_up_table(self.ui.scoresTable)

    def refresh(self) -> None:
        if not (result := self.session.result):
            return
        try:
            scores = result.scores()
            notes = _reference_notes(result, scores)
        except InputError as error:
            reason = in_panel_words(str(error))
            scores, notes = {}, [_("No scores: {reason}.").format(reason=reason)]
        volumes_ml, changes = result.volumes_ml(), _changes(result)
        table = self.ui.scoresTable
        fill_table(
            table,
            (
                (
                    look_of(r).name,
                    _volume(volumes_ml[r]),
                    changes.get(r, ""),
                    *_scores(scores.get(r)),
                )
                for r in Region
            ),
        )
        for row, region in enumerate(Region):
            table.item(row, 0).setIcon(_swatch(region))
        table.setColumnHidden(EDITED, not any(changes.values()))
        for column in (DICE, HD95):
            table.setColumnHidden(column, not scores)
        warnings = [
            translate("tumorseg", warning)
            for warning in result.run.warnings
            if warning != NOTHING_FOUND or not any(volumes_ml.values())
        ]
        say(self.ui.notesLabel, "\n".join([*notes, *warnings]))


def _changes(result: SceneResult) -> dict[Region, str]:
    close_up = result.tumour.close_up
    automatic = result.automatic(close_up.grid) if result.record.get("edited") else None
    changes = {}
    for region, before in automatic.masks.items() if automatic else ():
        kept_ml = np.count_nonzero(before & close_up.masks[region]) * result.grid.voxel_ml
        added_ml = np.count_nonzero(close_up.masks[region]) * result.grid.voxel_ml - kept_ml
        removed_ml = (result.run.volumes_ml[region] or 0) - kept_ml
        parts = (("+", added_ml), ("\N{MINUS SIGN}", removed_ml))
        changes[region] = " ".join(f"{sign}{ml:.1f}" for sign, ml in parts if ml > 1e-6)
    return changes


def _reference_notes(result: SceneResult, scores: dict[Region, Agreement]) -> list[str]:
    if not (scorer := result.scorer()):
        return []
    space = _("the atlas") if scorer.space == ATLAS_SPACE else Sequence(scorer.space).label
    reading = scorer.reference.reading
    return [
        _("Reference: drawn on {space}; {reading}.").format(space=space, reading=reading),
        *(
            f"{region}: {translate('tumorseg', score.absence)}."
            for region, score in scores.items()
            if score.absence
        ),
    ]


def _volume(volume_ml: float | None) -> str:
    return _("not assessed") if volume_ml is None else _("{ml:.2f} ml").format(ml=volume_ml)


def _scores(score: Agreement | None) -> tuple[str, str]:
    if score is None:
        return "", ""
    return f"{score.dice:.3f}", _("absent") if score.absence else _("{mm:.1f} mm").format(
        mm=score.hd95
    )


def _swatch(region: Region) -> object:
    pixmap = qt.QPixmap(10, 10)
    pixmap.fill(qt.QColor.fromRgbF(*look_of(region).colour))
    return qt.QIcon(pixmap)
