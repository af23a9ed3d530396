"""`tumorseg serve`: the engine as Slicer's panel runs it."""

import argparse
import os
import sys

HELP = "answer the Slicer panel's requests on standard input, one JSON object a line"


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options: each request carries its own."""


def run(args: argparse.Namespace) -> None:
    # Libraries print freely, so their output joins the log, and replies get a stream of their own.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    from tumorseg.serve.loop import serve

    serve(sys.stdin.buffer, replies)
