"""CSV that a spreadsheet opens as it was meant."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tumorseg.regions import Region
from tumorseg.result import Result

COLUMNS = (
    *("lesion", "region", "side", "volume_ml", "at_least", "long_axis_mm", "short_axis_mm"),
    *("dice", "hd95", "lesion_dice", "lesion_hd95", "added_ml", "removed_ml", "note"),
)
NOT_ASSESSED = "not assessed"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """None is an empty cell. The byte-order mark is what makes Excel read accents rightly."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(_cell, row) for row in (header, *rows))


def write_measurements(result: Result, path: Path) -> None:
    """A row for each region of the whole tumour, then of each lesion."""
    write_csv(path, COLUMNS, ([row.get(name) for name in COLUMNS] for row in _rows(result)))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4)
    if value is None or isinstance(value, int):
        return value
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if str(value).lstrip().startswith(("=", "+", "-", "@")) else value


def _rows(result: Result) -> Iterator[dict[str, Any]]:
    for region in Region:
        score = (result.metrics or {}).get(region)
        correction = (result.corrections or {}).get(region)
        yield {
            **(vars(correction) | {"dice": None} if correction else {}),
            **(vars(score) | {"note": score.absence} if score else {}),
            **_volume("all", region, result.volumes_ml[region], result.at_least),
        }
    if result.cavity_ml is not None:
        yield _volume("all", "cavity", result.cavity_ml, False)
    for number, lesion in enumerate(result.lesions, 1):
        for region in Region:
            long_mm, short_mm = lesion.diameters_mm.get(region, (None, None))
            axes = {"side": lesion.side, "long_axis_mm": long_mm, "short_axis_mm": short_mm}
            yield axes | _volume(number, region, lesion.volumes_ml[region], lesion.at_least)


def _volume(lesion: int | str, region: str, ml: float | None, at_least: bool) -> dict[str, Any]:
    measured = {"note": NOT_ASSESSED} if ml is None else {"volume_ml": ml, "at_least": at_least}
    return {"lesion": lesion, "region": region, **measured}
