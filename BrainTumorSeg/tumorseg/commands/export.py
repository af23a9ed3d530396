"""`tumorseg export`: an edited segmentation to the other formats and the report."""

import argparse
from pathlib import Path

from tumorseg.commands import common
from tumorseg.options import CHOICES

HELP = "write an edited segmentation as NIfTI, .seg.nrrd, DICOM SEG, CSV and a report"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "segmentation",
        type=Path,
        metavar="SEGMENTATION",
        help="a label map, .seg.nrrd, DICOM SEG or result folder",
    )
    parser.add_argument("--study", type=Path, help="the folder of images that it was made on")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write"
    )
    parser.add_argument(
        "--format",
        dest="formats",
        action="append",
        metavar="FORMAT",
        help="nifti, nifti-atlas, nrrd, dicom, csv, report or thumbnail; repeat for several "
        "(default: all but nifti-atlas and thumbnail, and dicom only for a DICOM study)",
    )
    parser.add_argument(
        "--result",
        type=Path,
        metavar="DIR",
        help="the automatic result that was edited (default: the folder that the file lies in)",
    )
    parser.add_argument(
        "--space", choices=CHOICES["reference_space"], help="the image that it was drawn on"
    )
    parser.add_argument("--segmentation-labels", metavar="CONVENTION", help="what its values mean")
    common.add_overwrite(parser)
    common.add_sequences(parser)
    scores = parser.add_argument_group("scores")
    scores.add_argument(
        "--reference", type=Path, metavar="PATH", help="a segmentation to score it against"
    )
    common.add_choice(scores, "reference_space", "the image that the reference was drawn on")
    scores.add_argument("--labels", metavar="CONVENTION", help="what the reference's values mean")


def run(args: argparse.Namespace) -> None:
    with common.progress_bar() as progress:
        from tumorseg.exporting import export

        result = export(
            args.segmentation,
            args.output,
            args.study,
            common.given_sequences(args),
            common.run_options(args),
            result_folder=args.result,
            space=args.space,
            labels=args.segmentation_labels,
            formats=args.formats,
            progress=progress,
        )
    print(f"Segmentation: {result.steps['segmentation']}")
    for warning in result.warnings:
        print(f"Warning: {warning}")
    print(*(args.output / name for name in result.outputs if "/" not in name), sep="\n")
