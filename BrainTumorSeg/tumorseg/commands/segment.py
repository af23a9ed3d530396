"""`tumorseg segment`: from raw sequences to tumour regions."""

import argparse
from pathlib import Path

from tumorseg.commands import common
from tumorseg.commands.summary import summary

HELP = "segment a study into whole tumour, tumour core and enhancing tumour"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "study", nargs="?", type=Path, metavar="STUDY", help="a folder of NIfTI, NRRD or DICOM"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write"
    )
    parser.add_argument(
        "--brain-mask", type=Path, metavar="PATH", help="your own mask, drawn on any sequence"
    )
    parser.add_argument(
        "--reference", type=Path, metavar="PATH", help="a segmentation to score the result against"
    )
    common.add_sequences(parser)
    common.add_run_options(parser)


def run(args: argparse.Namespace) -> None:
    options = common.run_options(args)
    given = {sequence.value: path for sequence, path in common.given_sequences(args).items()}
    with common.progress_bar() as progress:
        from tumorseg.api import segment

        result = segment(
            args.study, output=args.output, progress=progress, **given, **options.as_json()
        )
    print(summary(result, args.output))
