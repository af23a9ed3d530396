"""`tumorseg compare`: one labelled cohort under several settings."""

import argparse
from pathlib import Path

from tumorseg.commands import common
from tumorseg.compare.settings import VARIABLE, combinations
from tumorseg.errors import InputError

HELP = "run a labelled cohort under several settings, and compare accuracy and time"
SHOWN = {
    "dice": "Dice",
    "lesion_dice": "Lesion",
    "median_average_dice": "Median",
    "hd95": "HD95",
    "lesion_hd95": "Lesion",
    "median_average_hd95": "Median",
    "seconds": "Seconds",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", type=Path, metavar="ROOT", help="a folder of labelled studies")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a folder for the results"
    )
    parser.add_argument(
        "--vary",
        nargs="+",
        action="append",
        default=[],
        metavar=("OPTION", "VALUE"),
        help=f"one of {', '.join(VARIABLE)}, then the values to try, as in "
        "`--vary postprocess on off` or `--vary model a b a+b`; repeat for every combination",
    )
    common.add_run_options(parser)


def run(args: argparse.Namespace) -> None:
    from tumorseg.compare.run import PAGE, PLOT, TABLE, compare

    varied: dict[str, list[str]] = {}
    for name, *values in args.vary:
        varied.setdefault(name, []).extend(values)
    settings = combinations(common.run_options(args), varied)
    with common.progress_bar() as progress:
        rows = compare(args.root, args.output, settings, progress)
    print(*(f"{title:>7}" for title in (*SHOWN.values(), "Studies")), " Setting")
    for row in rows:
        figures = (f"{row[n]:.{3 if 'dice' in n else 1}f}" if n in row else "-" for n in SHOWN)
        print(*(f"{text:>7}" for text in (*figures, row["studies"])), "", row["setting"])
    print("", *(args.output / name for name in (TABLE, PLOT, PAGE)), sep="\n", flush=True)
    for setting, row in zip(settings, rows, strict=True):
        if row["unscored"]:
            raise InputError(
                f"{row['unscored']} studies were not scored under {setting.name!r}; "
                f"{args.output / setting.folder_name / 'summary.csv'} has each reason"
            )
