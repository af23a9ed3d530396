"""The `tumorseg` command. Exit status: 0 done, 2 a problem with input or options, 1 otherwise."""

import argparse
import atexit
import gc
import importlib
import pkgutil
import signal
import sys

from tumorseg import __version__, commands
from tumorseg.errors import InputError

INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    """One subcommand for each module of `tumorseg.commands`."""
    parser = argparse.ArgumentParser(
        prog="tumorseg",
        description="Glioma segmentation from raw MRI. Research software, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"tumorseg {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{found.name}")
        if hasattr(command, "HELP"):
            subparser = subparsers.add_parser(
                found.name, help=command.HELP, description=command.HELP
            )
            command.configure(subparser)
            subparser.set_defaults(run=command.run)
    return parser


def main(argv: list[str] | None = None) -> int:
    """Run one command and return its exit status."""
    args = build_parser().parse_args(argv)
    try:
        args.run(args)
    except (InputError, OSError) as error:
        print(f"tumorseg: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("tumorseg: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0


def program(argv: list[str] | None = None) -> int:
    """`main`, as all that its process does."""
    # The libraries' objects live to the end, and searching them for garbage takes up to 0.6 s.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    return main(argv)


def _skip_last_collection() -> None:
    """Not with Triton, which training imports: it would list its objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _interrupt(*_: object) -> None:
    """A second Ctrl-C ends the process on the spot: exiting beside a running network crashes."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt
