"""What several commands share: the options of a run, and the progress bar."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path

from tumorseg.options import CHOICES, Options
from tumorseg.progress import Progress
from tumorseg.sequences import Sequence


def add_sequences(parser: argparse.ArgumentParser) -> None:
    """--t1, --t1c, --t2 and --flair."""
    group = parser.add_argument_group(
        "sequences", "a file or a DICOM series' folder; it replaces what the study's folder holds"
    )
    for sequence in Sequence:
        group.add_argument(f"--{sequence}", type=Path, metavar="PATH", help=f"the {sequence.label}")


def given_sequences(args: argparse.Namespace) -> dict[Sequence, Path]:
    """The sequences that were named on the command line."""
    return {sequence: path for sequence in Sequence if (path := getattr(args, sequence))}


def add_choice(parser: argparse._ActionsContainer, name: str, purpose: str) -> None:
    """The option for one field of `Options` that has a fixed set of values."""
    default = getattr(Options, name)
    parser.add_argument(
        f"--{name.replace('_', '-')}",
        choices=CHOICES[name],
        default=default,
        help=f"{purpose} (default: {default})" if default else purpose,
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """The options that hold for any study, so for a cohort too."""
    group = parser.add_argument_group("processing")
    group.add_argument(
        "--model",
        dest="models",
        action="append",
        metavar="NAME|FOLDER",
        help="repeat for an ensemble (default: the built-in ensemble)",
    )
    add_choice(group, "brain_extraction", "auto leaves images that are already stripped alone")
    add_choice(group, "registration", "auto leaves images that are already aligned alone")
    group.add_argument(
        "--atlas", type=Path, metavar="PATH", help="a brain to register to, such as SRI24"
    )
    add_choice(group, "quality", "fast is one pass; exhaustive is every fold, window and mirror")
    add_choice(group, "device", "where the networks run")
    group.add_argument(
        "--no-postprocess",
        dest="postprocess",
        action="store_false",
        help="keep the small and doubtful components",
    )
    group.add_argument(
        "--trust-names",
        action="store_true",
        help="go on where an image looks like another sequence than its name says",
    )
    add_choice(group, "reference_space", "the image that the reference was drawn on")
    group.add_argument("--labels", metavar="CONVENTION", help="what the reference's values mean")
    add_overwrite(group)


def add_overwrite(parser: argparse._ActionsContainer) -> None:
    """--overwrite."""
    parser.add_argument(
        "--overwrite", action="store_true", help="replace earlier output, unless it was edited"
    )


def run_options(args: argparse.Namespace) -> Options:
    """The options that were parsed, with defaults for those that the command lacks."""
    return Options.of(**{field.name: getattr(args, field.name, None) for field in fields(Options)})


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error; where that is a log and no terminal, one line for each stage."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:24}| {elapsed}<{remaining}  {desc}"
    with tqdm(total=1.0, bar_format=layout, leave=False, disable=None, smoothing=0) as bar:
        current = ""

        def show(stage: str, fraction: float) -> None:
            nonlocal current
            if not bar.disable:
                bar.n = min(fraction, 1.0)
                bar.set_description_str(stage)
            elif stage != current:
                print(f"{fraction:4.0%} {stage}", file=sys.stderr, flush=True)
            current = stage

        yield show
