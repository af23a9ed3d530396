"""`tumorseg evaluate`: score one segmentation against another."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tumorseg.commands import common

if TYPE_CHECKING:
    from tumorseg.measure.metrics import Score

HELP = "score a segmentation against a reference: Dice and HD95 as BraTS 2023 defines them"
ROW = "{:<7}{:>6}{:>10}{:>14}{:>14}{:>8}{:>8}{:>7}  {}"
TITLES = ("", "Dice", "HD95 mm", "Lesion Dice", "Lesion HD95", "Found", "Missed", "False", "")


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = "a label map, .seg.nrrd, DICOM SEG or result folder"
    parser.add_argument("prediction", type=Path, metavar="PREDICTION", help=kinds)
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="likewise")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    parser.add_argument(
        "--labels",
        metavar="CONVENTION",
        help="what the reference's values mean: brats2023, brats2021, brats2024, paediatric, "
        "decathlon or binary (default: the usual reading of its values)",
    )
    parser.add_argument(
        "--prediction-labels", metavar="CONVENTION", help="the same for the prediction"
    )
    common.add_choice(parser, "reference_space", "the image that the reference was drawn on")


def run(args: argparse.Namespace) -> None:
    from tumorseg.evaluation import score_files

    found = score_files(
        args.prediction, args.reference, args.labels, args.prediction_labels, args.reference_space
    )
    if args.json:
        print(*found.notes, sep="\n", file=sys.stderr)
        print(json.dumps(found.as_json(), indent=2))
    else:
        rows = [ROW.format(*TITLES), *(_row(*scored) for scored in found.scores.items())]
        print(*map(str.rstrip, rows), "", *found.notes, sep="\n")


def _row(region: str, score: "Score | None") -> str:
    if score is None:
        return f"{region:<8}not assessed: one of the two files does not have this region"
    return ROW.format(
        region,
        f"{score.dice:.3f}",
        f"{score.hd95:.1f}",
        f"{score.lesion_dice:.3f}",
        f"{score.lesion_hd95:.1f}",
        score.true_positives,
        score.false_negatives,
        score.false_positives,
        score.absence or "",
    )
