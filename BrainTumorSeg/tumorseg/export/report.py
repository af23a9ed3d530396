"""The one-file report."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from tumorseg.export.contents import Contents
from tumorseg.export.page import write_page
from tumorseg.export.pictures import AXIAL, BACK, CORONAL, LEFT, SAGITTAL, Painter, View
from tumorseg.measure.lesions import Lesion
from tumorseg.regions import SHOWN_BY, Region
from tumorseg.result import Result
from tumorseg.sequences import Sequence

MOST_CLOSE_UPS = 10
MOST_ROWS = 50
"""Of lesions, and of candidates. `result.json` lists all."""


class Figure(NamedTuple):
    caption: str
    scan: Image.Image
    outlines: Image.Image
    side: str = "R"
    """The patient's side that is on the picture's left."""


def write_report(result: Result, contents: Contents, path: Path) -> None:
    painter = Painter(contents)
    write_page(
        path,
        "report.html",
        result=result,
        written=datetime.now().astimezone(),
        shown_by=SHOWN_BY,
        has_sides=contents.placement.has_sides,
        most_rows=MOST_ROWS,
        has_reference=contents.reference is not None,
        rows=[_axial(painter), _upright(painter), _levels(painter)],
        lesion_figures=[_close_up(painter, found) for found in result.lesions[:MOST_CLOSE_UPS]],
        brain_figures=_brain(painter) if contents.brain_mask is not None else [],
    )


def _axial(painter: Painter) -> list[Figure]:
    plane = painter.plane(AXIAL, painter.focus, 440)
    outlines = painter.outlines(plane)
    present = [sequence for sequence in Sequence if sequence in painter.contents.images]
    return [Figure(s.label, painter.grey(s, plane), outlines) for s in present]


def _upright(painter: Painter) -> list[Figure]:
    sequences = dict.fromkeys(
        [painter.best(Sequence.T1C, Sequence.FLAIR), painter.best(Sequence.FLAIR, Sequence.T2)]
    )
    figures = []
    for view, width_px, side in ((CORONAL, 396, "R"), (SAGITTAL, 468, "A")):
        plane = painter.plane(view, painter.focus, width_px)
        outlines = painter.outlines(plane)
        figures += [Figure(s.label, painter.grey(s, plane), outlines, side) for s in sequences]
    return figures


def _levels(painter: Painter) -> list[Figure]:
    sequence = painter.best(Sequence.FLAIR, Sequence.T2)
    planes = [painter.plane(AXIAL, point, 280) for point in painter.levels(6)]
    return [Figure(sequence.label, painter.grey(sequence, p), painter.outlines(p)) for p in planes]


def _close_up(painter: Painter, lesion: Lesion) -> Figure:
    enhances = bool(lesion.volumes_ml[Region.ET])
    sequence = Sequence.T1C if enhances else painter.best(Sequence.FLAIR, Sequence.T2)
    side_mm = max(40, 1.4 * max(long_mm for long_mm, _ in lesion.diameters_mm.values()))
    view = View(LEFT, BACK, (side_mm, side_mm))
    plane = painter.plane(view, painter.in_atlas(lesion.centre_mm), 168, close=True)
    return Figure("", painter.grey(painter.best(sequence), plane), painter.outlines(plane), "")


def _brain(painter: Painter) -> list[Figure]:
    home = painter.placement.home
    views = (AXIAL, 176, "R"), (CORONAL, 224, "R"), (SAGITTAL, 264, "A")
    return [
        Figure(home.label, painter.grey(home, plane), painter.brain_outline(plane), side)
        for view, width_px, side in views
        for plane in [painter.plane(view, painter.focus, width_px)]
    ]
