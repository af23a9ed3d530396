"""From a brush stroke in the panel to new volumes, Dice and HD95, in Slicer's test host."""

import statistics
from collections.abc import Iterator

from benchmarks.harness import HOST_PYTHON, SHARED, Row, isolated, timed
from benchmarks.panel import user_at_the_panel

STUDY = SHARED / "data" / "raw" / "TCGA-DU-7294"
STROKES = 15
BRUSH_MM = 5


def rows() -> Iterator[Row]:
    cost = isolated(_strokes, python=HOST_PYTHON)
    slowest_s, tool_s = cost.value
    yield Row(
        "Volumes, Dice and HD95 after a stroke, DU-7294's T1c grid (median)",
        cost,
        target="0.3 s",
        note=f"slowest of {STROKES}: {slowest_s:.2f} s; Slicer's painting first: {tool_s:.2f} s",
    )


def _strokes() -> tuple[float, tuple[float, float]]:
    """ET is painted on the tumour's border, so all three regions and their 3D surfaces change."""
    user = user_at_the_panel()
    import numpy as np
    import scenario
    import slicer
    from scipy import ndimage

    user.run_study(STUDY)
    reference = next((STUDY / "reference").glob("flair_winners_seg*"))
    user.pick(user.ui.referenceCombo, "From a file", choosing=reference)
    tumour, grid = user.result.tumour.close_up, user.result.grid
    border = np.argwhere(tumour.tumour & ~ndimage.binary_erosion(tumour.tumour))
    editor = scenario.editor_logic(user.editor.mrmlSegmentEditorNode())
    editor.SetCurrentSegmentID("ET")
    tool_s, panel_s = [], []
    for point in tumour.grid.points(np.random.default_rng(0).choice(border, STROKES)):
        brush = scenario.brush_labelmap(grid, scenario.ball(grid, point, BRUSH_MM))
        before = user.column(user.ui.scoresTable, 1)
        user.editor.saveStateForUndo()
        tool_s.append(timed(scenario.modify, editor, brush, "Add")[0])
        panel_s.append(timed(slicer.app.processEvents)[0])
        assert user.column(user.ui.scoresTable, 1) != before
        assert user.column(user.ui.scoresTable, 4)[0].endswith("mm")
        user.wait()
    user.widget.cleanup()
    return statistics.median(panel_s), (max(panel_s), statistics.median(tool_s))
