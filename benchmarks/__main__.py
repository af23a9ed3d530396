"""Run the benchmarks that are named, or all, and print one Markdown table."""

import argparse
import importlib
import os
import pkgutil
import platform
from pathlib import Path

from benchmarks.harness import Cost, Row

HEADINGS = ("Work", "Ours", "Peer", "Theirs", "Ratio", "Target", "Note")


def main() -> None:
    found = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = {n: importlib.import_module(f"benchmarks.{n}") for n in found if n != "__main__"}
    benchmarks = {name: module.rows for name, module in modules.items() if hasattr(module, "rows")}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    names = parser.parse_args().names or list(benchmarks)
    if unknown := set(names) - set(benchmarks):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(benchmarks)}")
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    _print(HEADINGS)
    _print(("---",) * len(HEADINGS))
    for name in names:
        for row in benchmarks[name]():
            _print(_cells(row))


def _cells(row: Row) -> tuple[str, ...]:
    ratio = f"{row.theirs.seconds / row.ours.seconds:.1f}x" if row.theirs else ""
    return row.work, _cost(row.ours), row.peer, _cost(row.theirs), ratio, row.target, row.note


def _cost(cost: Cost | None) -> str:
    return f"{cost.seconds:.3g} s, {cost.peak_gb:.2f} GB" if cost else ""


def _print(cells: tuple[str, ...]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
