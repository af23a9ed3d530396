"""`tumorseg gpu`: check this machine's GPU against its CPU."""

import argparse

from tumorseg.commands import common
from tumorseg.errors import InputError

HELP = "segment the synthetic head on the GPU and on the CPU, and print agreement and times"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        dest="models",
        action="append",
        metavar="NAME|FOLDER",
        help="the model to check with (default: the built-in ensemble)",
    )
    common.add_choice(parser, "quality", "how many passes each device makes")


def run(args: argparse.Namespace) -> None:
    from tumorseg.agreement import LEAST_DICE, compare_with_cpu
    from tumorseg.devices import choose_device

    device = choose_device("auto")
    if device.name == "cpu":
        raise InputError(f"there is no GPU to check: {device.reason}")
    with common.progress_bar() as progress:
        outcome = compare_with_cpu(device, common.run_options(args), progress)
    print(f"{device}\n\n{'Inference':<32}{'First run':>10}{'Later run':>11}")
    for timing in (outcome.cpu, outcome.other):
        print(f"{timing.backend:<32}{timing.first_s:>8.2f} s{timing.later_s:>9.2f} s")
    print(f"\n{'Region':<18}{'Dice':>7}  Largest difference in probability")
    for region, dice in outcome.dice.items():
        print(f"{region.label:<18}{dice:>7.4f}  {outcome.largest_difference[region]:.3f}")
    for warning in outcome.warnings:
        print(f"Warning: {warning}")
    if not outcome.agrees:
        raise SystemExit(f"The GPU's Dice against the CPU is under {LEAST_DICE}: use --device cpu.")
    print("\nThe GPU agrees with the CPU.")
