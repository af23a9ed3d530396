"""Small helpers that use Qt in the ways that PythonQt allows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import qt

Widget = Any
MOST_ROWS_SHOWN = 5


def fill_combo(combo: Widget, choices: Mapping[str, str], current: str | None) -> None:
    """From values to their texts. Connect to `activated`, which only the user sets off."""
    listed = [(combo.itemData(row), combo.itemText(row)) for row in range(combo.count)]
    if listed != list(choices.items()):
        combo.clear()
        for value, text in choices.items():
            combo.addItem(text, value)
    combo.setCurrentIndex(max(combo.findData(current or ""), 0))


def chosen(combo: Widget) -> str:
    return combo.currentData or ""


def set_up_table(table: Widget, stretching: Iterable[int] = (0,)) -> None:
    header = table.horizontalHeader()
    header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    for column in stretching:
        header.setSectionResizeMode(column, qt.QHeaderView.Stretch)


def fill_table(table: Widget, rows: Iterable[Sequence[str]]) -> None:
    """The table takes the height of its rows, so that the panel has no empty boxes."""
    rows = list(rows)
    table.setRowCount(len(rows))
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            item = qt.QTableWidgetItem(text)
            table.setItem(row, column, item)
    rows_px = min(len(rows), MOST_ROWS_SHOWN) * table.verticalHeader().defaultSectionSize
    header_px = table.horizontalHeader().sizeHint.height()
    table.setFixedHeight(rows_px + header_px + 2 * table.frameWidth)


def say(label: Widget, text: str) -> None:
    """A label with nothing to say takes no room."""
    label.setText(text)
    label.setVisible(bool(text))


def timer(interval_ms: int, action: Callable[[], None], repeating: bool = False) -> Any:
    made = qt.QTimer()
    made.setInterval(interval_ms)
    made.setSingleShot(not repeating)
    made.timeout.connect(action)
    return made
