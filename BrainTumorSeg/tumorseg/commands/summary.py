"""A result in a few lines, for the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING

from tumorseg.regions import Region
from tumorseg.units import millilitres

if TYPE_CHECKING:
    from tumorseg.result import Result


def summary(result: "Result", folder: Path) -> str:
    """What went in, what was found, what to beware of, and where the report is."""
    inputs = [(sequence.label, source) for sequence, source in result.sequences.items()]
    steps = [(name.replace("_", " ").capitalize(), words) for name, words in result.steps.items()]
    regions = [(region.label, _finding(result, region)) for region in Region]
    counts = [("Lesions", str(len(result.lesions)))]
    if result.candidates:
        counts.append(("Candidates", f"{len(result.candidates)} removed; the report lists them"))
    if reference := result.reference:
        counts.append(("Reference", f"in the space of {reference.space}; {reference.reading}"))
    tables = [*inputs, *steps, ("Device", result.device)], [*regions, *counts]
    blocks = ["\n".join(f"{name:<18}{value}" for name, value in rows) for rows in tables]
    notes = [f"Warning: {warning}" for warning in result.warnings]
    done = f"Done in {result.timings_s['total']:.1f} s. Open {folder / 'report.html'}"
    return "\n\n".join([*blocks, "\n".join([*notes, done])])


def _finding(result: "Result", region: Region) -> str:
    volume_ml = result.volumes_ml[region]
    if volume_ml is None:
        return "not assessed"
    words = f"{'at least ' if result.at_least and volume_ml else ''}{millilitres(volume_ml)} ml"
    if score := (result.metrics or {}).get(region):
        return f"{words:<10}  {score.absence or f'Dice {score.dice:.3f}  HD95 {score.hd95:.1f} mm'}"
    return words
