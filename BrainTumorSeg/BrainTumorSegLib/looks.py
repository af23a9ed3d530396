"""The names and colours of what the panel draws."""

from slicer.i18n import tr as _

from BrainTumorSegLib.segments import Look
from tumorseg.measure.terminology import CAVITY, COLOURS, slicer_terminology
from tumorseg.regions import Region

BRAIN, MISSED, EXTRA = "brain", "missed", "extra"


def look_of(segment_id: str) -> Look:
    name = {
        Region.WT: _("Whole tumour (WT)"),
        Region.TC: _("Tumour core (TC)"),
        Region.ET: _("Enhancing tumour (ET)"),
        CAVITY: _("Resection cavity"),
        BRAIN: _("Brain"),
        MISSED: _("Missed"),
        EXTRA: _("Extra"),
    }[segment_id]
    if segment_id in COLOURS:
        colour = tuple(part / 255 for part in COLOURS[segment_id])
        return Look(name, colour, slicer_terminology(segment_id))
    others = {BRAIN: (0.95, 0.8, 0.75), MISSED: (0.2, 0.55, 1.0), EXTRA: (1.0, 0.55, 0.1)}
    return Look(name, others[segment_id])
