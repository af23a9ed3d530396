"""`tumorseg strip`: the brain mask of one image."""

import argparse
from pathlib import Path

from tumorseg.commands import common
from tumorseg.options import STRIP_METHODS

HELP = "write a 0/1 brain mask on an image's own grid"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "image", type=Path, metavar="IMAGE", help="a file or a DICOM series' folder, any contrast"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MASK", help="a NIfTI or NRRD file"
    )
    parser.add_argument(
        "--method",
        choices=("auto", *STRIP_METHODS),
        default="auto",
        help="auto is builtin, but keeps the outline of a stripped image (default: auto)",
    )
    common.add_choice(parser, "device", "where the network runs")
    parser.add_argument("--overwrite", action="store_true", help="replace MASK")


def run(args: argparse.Namespace) -> None:
    with common.progress_bar() as progress:
        from tumorseg.api import strip

        volume_ml = strip(
            args.image,
            args.output,
            method=args.method,
            device=args.device,
            overwrite=args.overwrite,
            progress=progress,
        )
    print(f"Brain: {volume_ml:.0f} ml, in {args.output}")
