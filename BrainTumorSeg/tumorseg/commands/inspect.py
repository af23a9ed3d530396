"""`tumorseg inspect`: show which image would be used as which sequence."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tumorseg.sequences import Sequence

if TYPE_CHECKING:
    from tumorseg.study.series import Series

HELP = "list a study's images, and which is used as which sequence"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="a folder of images or DICOM")
    parser.add_argument("--json", action="store_true", help="print the list as JSON")


def run(args: argparse.Namespace) -> None:
    from tumorseg.study.finding import inspect_study

    rows = [series.to_json() for series in inspect_study(args.study, _look)]
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    order = [*Sequence, None]
    rows.sort(key=lambda row: (not row["chosen"], order.index(row["sequence"])))
    table = [("Use as", "Description", "Voxels", "Spacing (mm)", "Source", "Note")]
    table += [_cells(row, args.study) for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("  ".join(map(str.ljust, cells, widths)).rstrip())
    used = {row["sequence"] for row in rows if row["chosen"]}
    if missing := [sequence.label for sequence in Sequence if sequence not in used]:
        print(f"\nNot found: {', '.join(missing)}")


def _look(series: "Series") -> Sequence | None:
    # Most studies are named in full, and need no network loaded.
    from tumorseg.preprocess.contrast import looker

    return looker()(series)


def _cells(row: dict[str, Any], study: Path) -> tuple[str, str, str, str, str, str]:

    label = Sequence(row["sequence"]).label if row["sequence"] else ""
    source = Path(row["source"])
    spare = f"another {label}" if label and not row["chosen"] else ""
    return (
        label if row["chosen"] else "-",
        row["description"],
        " x ".join(map(str, row["size"])),
        " x ".join(f"{step:.2g}" for step in row["spacing"]),
        str(source.relative_to(study) if source.is_relative_to(study) else source),
        row["note"] or spare,
    )
