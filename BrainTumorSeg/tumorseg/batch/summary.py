"""A cohort at a glance: a table for spreadsheets, and a contact sheet for the eye."""

from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

from PIL import Image

from tumorseg.batch.outcome import Outcome
from tumorseg.export.atomic import whole_file
from tumorseg.export.page import data_url, write_page
from tumorseg.export.tables import NOT_ASSESSED, write_csv
from tumorseg.regions import Region
from tumorseg.sequences import Sequence

TABLE, SHEET = "summary.csv", "contact-sheet.html"

_SCORES = ("dice", "hd95", "lesion_dice", "lesion_hd95")
_COLUMNS = (
    *("study", "status", "reason"),
    *(f"{region}_ml" for region in Region),
    *("at_least", "lesions"),
    *(f"{region}_{score}" for score in _SCORES for region in Region),
    *Sequence,
    *("seconds", "warnings"),
)


def write_summary(folder: Path, outcomes: list[Outcome]) -> None:
    with whole_file(folder / TABLE) as path:
        write_csv(path, _COLUMNS, (map(_row(outcome).get, _COLUMNS) for outcome in outcomes))
    with whole_file(folder / SHEET) as path:
        write_page(
            path,
            "contact-sheet.html",
            tiles=((outcome, _picture(outcome)) for outcome in outcomes),
            tally=tally(outcomes),
            mean_dice=_mean_dice(outcomes),
        )


def tally(outcomes: list[Outcome]) -> str:
    """Such as "18 done, 2 failed"."""
    counts = Counter(outcome.status for outcome in outcomes)
    return ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))


def _row(outcome: Outcome) -> dict[str, Any]:
    row = {"study": outcome.name, "status": outcome.status, "reason": outcome.note}
    if (result := outcome.result) is None:
        return row
    return {
        **row,
        **{f"{r}_ml": NOT_ASSESSED if ml is None else ml for r, ml in result.volumes_ml.items()},
        **{
            f"{region}_{name}": getattr(score, name)
            for region, score in (result.metrics or {}).items()
            for name in _SCORES
            if score
        },
        **{sequence.value: title for sequence, title in result.sequences.items()},
        "at_least": result.at_least,
        "lesions": len(result.lesions),
        "seconds": result.timings_s.get("total"),
        "warnings": " | ".join(result.warnings),
    }


def _picture(outcome: Outcome) -> str | None:
    if outcome.result is None or not outcome.job.thumbnail.exists():
        return None
    with Image.open(outcome.job.thumbnail) as picture:
        return data_url(picture)


def _mean_dice(outcomes: list[Outcome]) -> dict[Region, tuple[float, int]]:
    scored = [o.result.metrics for o in outcomes if o.result and o.result.metrics]
    dice = {r: [score.dice for scores in scored if (score := scores.get(r))] for r in Region}
    return {region: (fmean(values), len(values)) for region, values in dice.items() if values}
