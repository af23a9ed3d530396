"""`tumorseg demo`: the whole pipeline on a head that needs no download."""

import argparse
from pathlib import Path

from tumorseg.commands import common
from tumorseg.commands.summary import summary

HELP = "make a synthetic head, segment it, and score the result against its known tumour"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("demo-result"),
        metavar="DIR",
        help="the folder to write (default: demo-result)",
    )
    common.add_choice(parser, "device", "where the networks run")
    common.add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    with common.progress_bar() as progress:
        from tumorseg.demo.run import run_demo

        result = run_demo(args.output, args.device, args.overwrite, progress)
    print(summary(result, args.output))
