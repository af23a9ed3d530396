"""Draws the pictures of docs/user-guide.md in the test host, from the UPENN-GBM sample case."""

import os
import sys
from pathlib import Path
from unittest import mock

TESTING = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTING / "Scenarios"))

import scenario  # noqa: E402
from slicer_host.pictures import panel_picture, window_picture  # noqa: E402


def draw(user, folder):
    """Go through one case as the guide does."""
    parent, ui = user.widget.parent, user.ui

    def save(name, picture):
        picture.save(folder / f"panel-{name}.png", optimize=True)

    with mock.patch.dict(os.environ, TUMORSEG_PYTHON="", TUMORSEG_HOME=str(user.folder)):
        user.panel.refresh()
        save("first-use", panel_picture(parent))
    user.panel.refresh()
    user.press(ui.folderButton, choosing=scenario.real_study())
    ui.optionsSection.collapsed = False
    ui.modelsTable.setCurrentCell(0, 0)
    ui.engineLabel.setText("Engine: ~/.tumorseg/engine")  # not this computer's own path
    save("options", panel_picture(parent))
    ui.optionsSection.collapsed = True
    user.press(ui.runButton)
    save("result", window_picture(parent))
    user.press(ui.doubtButton)
    save("uncertainty", window_picture(parent))
    user.click_row(ui.lesionsTable, 0)
    centre = user.result.lesions()[0].centre_mm
    user.stroke("WT", scenario.ball(user.result.grid, (centre[0], centre[1] + 25, centre[2]), 9))
    user.pick(ui.showCombo, "Difference")
    save("difference", window_picture(parent))


if __name__ == "__main__":
    user = scenario.Scenario()
    user.setUp()
    draw(user, TESTING.parents[1] / "docs" / "images")
    user.widget.cleanup()
