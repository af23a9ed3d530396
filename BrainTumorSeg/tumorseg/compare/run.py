"""Run each setting as a batch, and write the table and the plot."""

import math
from pathlib import Path

from tumorseg.batch.cohort import run_batch
from tumorseg.compare.settings import Setting
from tumorseg.compare.table import COLUMNS, Row, summarise
from tumorseg.errors import InputError
from tumorseg.export.atomic import check_room, whole_file
from tumorseg.export.page import write_page
from tumorseg.export.tables import write_csv
from tumorseg.models.loading import load_models
from tumorseg.progress import Progress, silent
from tumorseg.result import Result
from tumorseg.study.cohort import find_studies

TABLE, PLOT, PAGE = "comparison.csv", "comparison.svg", "comparison.html"


def compare(
    root: Path, output: Path, settings: list[Setting], progress: Progress = silent
) -> list[Row]:
    """Studies run one at a time, so that their times compare. A second call resumes."""
    check_room(output)
    for setting in settings:  # a misspelt model should not show only after hours of the others
        load_models(setting.options.models)
    if not any(study.reference for study in find_studies(root)):
        raise InputError(f"no study in {root} has a reference segmentation beside its images")
    runs: dict[str, dict[str, Result | None]] = {}
    for done, setting in enumerate(settings):

        def told(stage: str, share: float, done: int = done, name: str = setting.name) -> None:
            progress(f"{name}: {stage}", (done + share) / len(settings))

        outcomes = run_batch(root, output / setting.folder_name, setting.options, progress=told)
        runs[setting.name] = {o.name: o.result for o in outcomes if o.job.study.reference}
    rows = summarise(runs)
    write_comparison(output, rows, [setting.folder_name for setting in settings])
    return rows


def write_comparison(output: Path, rows: list[Row], folders: list[str]) -> None:
    with whole_file(output / TABLE) as path:
        write_csv(path, COLUMNS, (map(row.get, COLUMNS) for row in rows))
    plotted = [row for row in rows if row["studies"]]
    dice = [row[name] for row in plotted for name in ("dice", "lesion_dice")]
    axes = {
        "seconds": _ticks(0, 1.05 * max((row["seconds"] for row in plotted), default=1)),
        "dice": _ticks(max(min(dice, default=0) - 0.01, 0), min(max(dice, default=1) + 0.01, 1)),
    }
    for name in (PLOT, PAGE):
        with whole_file(output / name) as path:
            write_page(path, name, rows=rows, folders=folders, ticks=axes)


def _ticks(low: float, high: float) -> list[float]:
    """A few round values from below `low` to above `high`."""
    least = max(high - low, 1e-3) / 6
    decade = 10.0 ** math.floor(math.log10(least))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
    first, last = math.floor(low / step), math.ceil(high / step - 1e-9)
    return [round(n * step, 6) for n in range(first, max(last, first + 1) + 1)]
