"""`tumorseg train`."""

import argparse
from pathlib import Path

from tumorseg.commands.common import add_choice, progress_bar
from tumorseg.training.recipe import load_recipe, recipe_names

HELP = "train a model on labelled cases; the same command resumes a run that was stopped"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", type=Path, metavar="CASES", help="a folder of BraTS-style cases")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the model folder to make"
    )
    parser.add_argument(
        "--recipe",
        default="builtin-nnunet",
        metavar="NAME|FILE",
        help=f"a TOML file, or {', '.join(recipe_names())} (default: %(default)s)",
    )
    parser.add_argument(
        "--set",
        dest="changes",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change one key of the recipe, such as steps=500; may be repeated",
    )
    parser.add_argument(
        "--heads",
        type=Path,
        nargs="+",
        default=[],
        metavar="HEAD",
        help="folders of whole heads without a tumour, as skulls and as negatives",
    )
    parser.add_argument(
        "--head-mask",
        default="brain_mask.nii.gz",
        metavar="NAME",
        help="the name of a head's intracranial mask, if it has one (default: %(default)s)",
    )
    parser.add_argument("--labels", metavar="CONVENTION", help="what the cases' label values mean")
    add_choice(parser, "device", "where to train")


def run(args: argparse.Namespace) -> None:
    recipe = load_recipe(args.recipe, args.changes)
    from tumorseg.training.run import Sources, train

    sources = Sources(args.cases, tuple(args.heads), args.head_mask, args.labels)
    with progress_bar() as progress:
        train(sources, recipe, args.output, args.device, progress)
    print(f"The model is in {args.output}")
