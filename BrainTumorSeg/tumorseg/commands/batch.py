"""`tumorseg batch`: segment every study in a folder."""

import argparse
import sys
from pathlib import Path

from tumorseg.commands import common
from tumorseg.errors import InputError

HELP = "segment every study in a folder; run it again to resume"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", type=Path, metavar="ROOT", help="a folder of studies")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a folder for the results"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="studies at a time (default: 1)"
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers see ROOT and DIR"
    )
    common.add_run_options(parser)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from tumorseg.batch.cohort import run_batch
    from tumorseg.batch.outcome import Outcome, Status
    from tumorseg.batch.summary import SHEET, TABLE, tally

    def tell(outcome: Outcome) -> None:
        if outcome.note:
            tqdm.write(f"{outcome.name}: {outcome.note}", file=sys.stderr)

    with common.progress_bar() as progress:
        outcomes = run_batch(
            args.root,
            args.output,
            common.run_options(args),
            processes=args.jobs,
            scheduler=args.scheduler,
            progress=progress,
            finished=tell,
        )
    print(tally(outcomes), args.output / TABLE, args.output / SHEET, sep="\n", flush=True)
    if failed := [outcome for outcome in outcomes if outcome.status is Status.FAILED]:
        raise InputError(
            f"{len(failed)} of {len(outcomes)} studies failed, and {TABLE} has each reason. "
            f"{failed[0].name}: {failed[0].note}"
        )
