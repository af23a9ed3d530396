"""`tumorseg models`: list, install, verify, remove and export models, and choose the default."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from tumorseg.commands import common
from tumorseg.errors import InputError

if TYPE_CHECKING:
    from tumorseg.models.listing import Choice

HELP = "list, install, verify, remove and export models"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    parsers = {}
    for action in (_list, _install, _verify, _remove, _default, _export):
        name, purpose = action.__name__.lstrip("_"), action.__doc__
        parsers[name] = actions.add_parser(name, help=purpose, description=purpose)
        parsers[name].set_defaults(action=action)
    parsers["list"].add_argument("--json", action="store_true", help="print JSON")
    for name in ("install", "verify", "remove", "export"):
        parsers[name].add_argument("name", metavar="NAME")
    parsers["install"].add_argument(
        "--from",
        dest="sources",
        type=Path,
        action="append",
        metavar="PATH",
        help="an archive, folder or checkpoint instead of the download; repeat for folds",
    )
    parsers["install"].add_argument("--default", action="store_true", help="make it the default")
    parsers["verify"].add_argument(
        "--offline", action="store_true", help="use the synthetic head, and fetch nothing"
    )
    for name in ("install", "verify"):
        common.add_choice(parsers[name], "device", "where the model is tried")
    parsers["default"].add_argument("names", nargs="*", metavar="NAME", help="builtin goes back")
    parsers["export"].add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="a new folder, such as $nnUNet_results/Dataset900_Glioma",
    )


def run(args: argparse.Namespace) -> None:
    args.action(args)


def _list(args: argparse.Namespace) -> None:
    """show every model with its size, licence, population and citation"""
    from tumorseg.models.listing import choices

    if args.json:
        print(json.dumps([asdict(choice) for choice in choices()], indent=2))
    else:
        print("\n\n".join(map(_card, choices())))


def _card(choice: "Choice") -> str:
    from tumorseg.models.home import default_names

    if choice.failure:
        status = f"not offered: {choice.failure}"
    elif choice.installed:
        status = "ready, the default" if choice.name in default_names() else "ready"
    else:
        status = "not installed" if choice.downloadable else "not installed; needs --from"
    facts = {
        "Status": status,
        "Size": f"{choice.size_mb:g} MB" if choice.size_mb else "",
        "Licence": choice.licence,
        "Trained on": choice.population,
        "Cite": choice.citation,
    }
    lines = (f"  {name:<12}{value}" for name, value in facts.items() if value)
    return "\n".join([f"{choice.name}: {choice.title}", *lines])


def _install(args: argparse.Namespace) -> None:
    """download or import a model, and verify it"""
    from tumorseg.installation import install
    from tumorseg.models.catalogue import CATALOGUE
    from tumorseg.models.home import installed_folder
    from tumorseg.models.listing import published

    if args.name in CATALOGUE:
        print(_card(published(CATALOGUE[args.name])), end="\n\n", flush=True)
    with common.progress_bar() as progress:
        outcome = install(args.name, args.sources, device=args.device, progress=progress)
    print(f"{outcome}\nInstalled {args.name} in {installed_folder(args.name)}")
    if args.default:
        _default(argparse.Namespace(names=[args.name]))


def _verify(args: argparse.Namespace) -> None:
    """run a model on a public case, and report its Dice against the case's labels"""
    from tumorseg.installation import verify
    from tumorseg.models.home import members_of

    for name in members_of(args.name):
        with common.progress_bar() as progress:
            outcome = verify(name, offline=args.offline, device=args.device, progress=progress)
        print(f"{name}: {outcome}")
        if outcome.failure:
            raise InputError(f"the model {name} failed: {outcome.failure}")


def _remove(args: argparse.Namespace) -> None:
    """delete an installed model"""
    from tumorseg.models.store import remove

    remove(args.name)
    print(f"Removed {args.name}")


def _default(args: argparse.Namespace) -> None:
    """show or choose the models that run when none is named"""
    from tumorseg.models.home import default_names, set_default
    from tumorseg.models.listing import choices

    ready = [choice.name for choice in choices() if choice.ready and choice.kind == "tumour"]
    if unusable := [name for name in args.names if name.partition("/")[0] not in ready]:
        raise InputError(f"{unusable[0]} is not among the tumour models: {', '.join(ready)}")
    if args.names:
        set_default(args.names)
    print(f"The default is {' with '.join(default_names())}")


def _export(args: argparse.Namespace) -> None:
    """write one of our U-Nets as a folder that stock nnUNetv2_predict runs"""
    from tumorseg.export.atomic import staging
    from tumorseg.models.loading import load_model
    from tumorseg.models.to_nnunet import FOLDER_NAME, write_nnunet_folder

    model, target = load_model(args.name), args.output / FOLDER_NAME
    if target.exists():
        raise InputError(f"{target} exists; remove it or name another folder")
    with staging(args.output, target) as stage:
        write_nnunet_folder(model, stage / FOLDER_NAME, args.output.resolve().name)
        (stage / FOLDER_NAME).rename(target)
    folds = " ".join(map(str, range(len(model.folds))))
    print(
        f"Wrote {target}\nFor stripped 1 mm images in the order {', '.join(model.spec.sequences)}:"
        f"\nnnUNetv2_predict -d {args.output.resolve().name} -c 3d_fullres -f {folds} -i IN -o OUT"
    )
