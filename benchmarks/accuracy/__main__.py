"""Score the built-in models through `tumorseg.segment`, and print Markdown tables."""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path
from statistics import mean
from typing import Any

import SimpleITK as sitk

import tumorseg
from benchmarks.accuracy.studies import HELD_OUT_HEADS, IXI_MASK, Studies
from benchmarks.harness import SHARED
from tumorseg.measure.metrics import Scores
from tumorseg.preprocess.grids import overlap
from tumorseg.regions import Region
from tumorseg.result import Result
from tumorseg.sequences import Sequence
from tumorseg.study.loading import load_study

CONDITIONS: dict[str, tuple[str, tuple[str, ...], dict[str, Any]]] = {
    "default": ("val", (), {}),
    "nnunet": ("val", (), {"model": "builtin-nnunet"}),
    "mednext": ("val", (), {"model": "builtin-mednext"}),
    "no-t1": ("val", ("t1",), {}),
    "no-t2": ("val", ("t2",), {}),
    "no-t1c": ("val", ("t1c",), {}),
    "no-flair": ("val", ("flair",), {}),
    "flair-alone": ("val", ("t1", "t1c", "t2"), {}),
    "t1c-alone": ("val", ("t1", "t2", "flair"), {}),
    "skull-builtin": ("in_skulls", (), {"brain_extraction": "builtin"}),
    "skull-none": ("in_skulls", (), {"brain_extraction": "none"}),
    "pasted": ("in_ms03", (), {}),
}
"""The studies, the sequences left out, and the options."""


def segment(folder: Path, without: Iterable[str] = (), **options: Any) -> Result:
    study = load_study(folder)
    given = {str(s): path for s, path in study.sources.items() if s not in without}
    with tempfile.TemporaryDirectory() as work:
        options = {"reference": study.reference} | options
        return tumorseg.segment(output=Path(work, "result"), **given, **options)


def line(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def summarise(name: str, cases: dict[str, Scores]) -> None:
    regions = list(next(iter(cases.values())))
    dice = [mean(case[r].dice for case in cases.values()) if r in regions else "" for r in Region]
    each = {case: mean(scores[r].dice for r in regions) for case, scores in cases.items()}
    lesion = mean(case[r].lesion_dice for case in cases.values() for r in regions)
    hd95 = sorted(mean(case[r].hd95 for r in regions) for case in cases.values())
    worst = ", ".join(f"{case} {each[case]:.2f}" for case in sorted(each, key=each.get)[:3])
    line(name, len(cases), *dice, mean(each.values()), lesion, f"{hd95[len(hd95) // 2]:.1f}", worst)


def condition(name: str, studies: Studies) -> None:
    source, without, options = CONDITIONS[name]
    cases = {f.name: segment(f, without, **options).metrics for f in getattr(studies, source)}
    cases = {case: {r: s for r, s in scores.items() if s} for case, scores in cases.items()}
    summarise(name, cases)
    for group in sorted(set(studies.groups.values())) if name == "default" else ():
        summarise(
            f"{name}: {group}", {c: s for c, s in cases.items() if studies.groups[c] == group}
        )


def raw_studies(data: Path) -> None:
    variants = {"default": {}, "none": {"brain_extraction": "none"}, "no T2": {"without": ["t2"]}}
    for study in ("TCGA-FG-6692", "TCGA-DU-7294"):
        folder = data / "raw" / study
        drawn = {"reference": folder / "reference" / "flair_winners_seg.nii.gz"}
        for name, options in variants.items():
            result = segment(folder, **drawn, reference_space="flair", **options)
            line(f"{study}, WT Dice, {name}", result.metrics[Region.WT].dice)
    for method in ("auto", "none"):
        result = segment(data / "heads" / "MS-03", brain_extraction=method)
        line(f"MS-03, WT in ml, {method}", result.volumes_ml[Region.WT])


def brain_masks(data: Path) -> None:
    study = data / "raw" / "TCGA-FG-6692"
    pairs = [
        (study / f"{s}.nii.gz", study / "reference" / f"{s}_hdbet_mask.nii.gz") for s in Sequence
    ]
    heads = [data / "heads" / name for name in HELD_OUT_HEADS if name.startswith("IXI")]
    for image, reference in pairs + [(head / "t1.nii.gz", head / IXI_MASK) for head in heads]:
        with tempfile.TemporaryDirectory() as work:
            tumorseg.strip(image, Path(work, "mask.nii"))
            found = sitk.ReadImage(Path(work, "mask.nii"))
        dice = overlap(
            found,
            sitk.Resample(
                sitk.ReadImage(reference) > 0, found, interpolator=sitk.sitkNearestNeighbor
            ),
        )
        line(f"{image.parent.name} {image.name}, brain Dice", dice)


def main() -> None:
    checks = {"raw": raw_studies, "brain": brain_masks}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*CONDITIONS, *checks])
    parser.add_argument("--work", type=Path, default=Path("build/accuracy"), help="about 3 GB")
    args = parser.parse_args()
    studies, names = Studies(SHARED / "data", args.work), args.only or [*CONDITIONS, *checks]
    line("Condition", "Cases", *Region, "Mean", "Lesion-wise", "Median HD95", "Worst")
    line(*["---"] * 9)
    for name in names:
        if name in checks:
            checks[name](studies.data)
        else:
            condition(name, studies)


if __name__ == "__main__":
    main()
