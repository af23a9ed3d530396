"""One row of figures for each setting."""

from collections.abc import Mapping
from statistics import fmean, median
from typing import Any

from tumorseg.regions import Region
from tumorseg.result import Result

SCORES = ("dice", "hd95", "lesion_dice", "lesion_hd95")
COLUMNS = (
    *("setting", "studies", "unscored", *SCORES, "median_average_dice", "median_average_hd95"),
    *("seconds", "brain_extraction_seconds", "inference_seconds", "worst_dice", "worst_study"),
    *(f"{region}_{score}" for score in SCORES for region in Region),
)
Row = dict[str, Any]


def summarise(runs: Mapping[str, Mapping[str, Result | None]]) -> list[Row]:
    """From each setting's result for each labelled study; None for a study that failed.

    All rows are over the same studies, or a setting would gain by failing on the hard ones.
    """
    scored = {
        setting: {study: result for study, result in results.items() if _is_scored(result)}
        for setting, results in runs.items()
    }
    working = [results for results in scored.values() if results]
    return [
        {"setting": setting, "unscored": len(runs[setting]) - len(results)}
        | _figures({s: r for s, r in results.items() if r and all(s in other for other in working)})
        for setting, results in scored.items()
    ]


def _is_scored(result: Result | None) -> bool:
    return bool(result and _values(result, "dice"))


def _values(result: Result, name: str) -> dict[Region, float]:
    return {r: getattr(score, name) for r, score in (result.metrics or {}).items() if score}


def _figures(results: dict[str, Result]) -> Row:
    row: Row = {"studies": len(results)}
    if not results:
        return row
    for name in SCORES:
        values = [_values(result, name) for result in results.values()]
        averages = [fmean(regions.values()) for regions in values]
        row[name], row[f"median_average_{name}"] = fmean(averages), median(averages)
        for region in Region:
            if present := [regions[region] for regions in values if region in regions]:
                row[f"{region}_{name}"] = fmean(present)
        if name == "dice":
            row["worst_dice"], row["worst_study"] = min(zip(averages, results, strict=True))
    # The median, since the first study also pays for loading and compiling the models.
    for stage in ("total", "brain_extraction", "inference"):
        column = "seconds" if stage == "total" else f"{stage}_seconds"
        row[column] = median(result.timings_s.get(stage, 0.0) for result in results.values())
    return row
