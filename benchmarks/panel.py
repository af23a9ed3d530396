"""Each action of the panel, until the panel is idle again, in Slicer's test host."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import HOST_PYTHON, Cost, Row, isolated, timed
from benchmarks.sizes import at_both_sizes


def rows() -> Iterator[Row]:
    return at_both_sizes(_costs)


def user_at_the_panel() -> Any:
    """Starts the test host, so call it in a process of its own."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "BrainTumorSeg/Testing/Scenarios"))
    import scenario

    user = scenario.Scenario()
    user.setUp()
    return user


def _costs(study: Path) -> dict[str, Cost]:
    """The memory is the host's peak over all the actions, without the engine's."""
    whole = isolated(_work_through, study, python=HOST_PYTHON)
    return {f"Panel: {action}": Cost(s, whole.peak_gb) for action, s in whole.value.items()}


def _work_through(study: Path) -> tuple[float, dict[str, float]]:
    user = user_at_the_panel()
    import scenario

    ui, seconds = user.ui, {}

    def do(action: str, step: Callable[..., object], *arguments: object) -> None:
        seconds[action] = timed(lambda: (step(*arguments), user.wait()))[0]

    do("Choose folder", user.press, ui.folderButton, study)
    do("Run", user.press, ui.runButton)
    do("Run again", user.press, ui.runButton)
    do(
        "choose a reference",
        user.pick,
        ui.referenceCombo,
        "From a file",
        next(study.glob("*-seg*")),
    )
    do("go to a lesion", user.click_row, ui.lesionsTable, 0)
    brush = scenario.ball(user.result.grid, user.result.lesions()[0].centre_mm, 8)
    do("a stroke", user.stroke, "WT", brush, "Remove")
    do("undo", user.editor.undo)
    do("Remove a lesion", user.press, ui.lesionsTable.cellWidget(0, 3))
    do("undo the removal", user.editor.undo)
    for view in ("Difference", "Uncertainty", "Images only", "Brain mask"):
        do(f"show {view}", user.pick, ui.showCombo, view)
    do("Run again from this brain mask", user.press, ui.brainRunButton)
    do("Next doubtful area", user.press, ui.doubtButton)
    do("Add resection cavity", user.press, ui.cavityButton)
    do("Export", user.export)
    do("save the scene", user.save_scene, user.folder / "scene.mrb")
    do("Close study", user.press, ui.closeButton)
    do("open the scene", user.open_scene, user.folder / "scene.mrb")
    user.widget.cleanup()
    return 0.0, seconds
