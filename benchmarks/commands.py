"""The main commands, from process start to exit, and the Python API, at two sizes of a study."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Cost, Row, command, isolated, timed
from benchmarks.sizes import at_both_sizes


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        command("demo", "-o", Path(folder, "first"))  # compiles the networks
        yield Row("demo", command("demo", "-o", Path(folder, "later")))
    for line in ("--help", "models list"):
        yield Row(line, command(*line.split()))
    yield from at_both_sizes(_commands)
    yield from at_both_sizes(_functions)


def _commands(study: Path) -> dict[str, Cost]:
    truth, flair = (next(study.glob(f"*-{name}.nii.gz")) for name in ("seg", "t2f"))
    with tempfile.TemporaryDirectory() as name:
        out, cohort = Path(name), study.parent
        found = out / "result" / "segmentation.seg.nrrd"
        lines: dict[str, list[str | Path]] = {
            "inspect": [study],
            "segment": [study, "--reference", truth, "-o", found.parent],
            "strip": [flair, "-o", out / "mask.nii.gz"],
            "evaluate": [found, truth],
            "export": [found, "--study", study, "-o", out / "export"],
            "batch, one study": [cohort, "-o", out / "batch"],
            "batch, all done already": [cohort, "-o", out / "batch"],
            "compare, one study": [cohort, "-o", out / "compare"],
            "train, one case and one step": [cohort, "--set", "steps=1", "-o", out / "model"],
        }
        return {work: command(work.partition(",")[0], *line) for work, line in lines.items()}


def _functions(study: Path) -> dict[str, Cost]:
    return {f"tumorseg.{f}": isolated(_again, f, study) for f in ("segment", "strip", "evaluate")}


def _again(function: str, study: Path) -> tuple[float, None]:
    """The second call in a process."""
    import tumorseg

    truth, flair = (next(study.glob(f"*-{name}.nii.gz")) for name in ("seg", "t2f"))
    with tempfile.TemporaryDirectory() as out:
        call = {
            "segment": partial(tumorseg.segment, study, output=out, overwrite=True),
            "strip": partial(tumorseg.strip, flair, Path(out, "mask.nii.gz"), overwrite=True),
            "evaluate": partial(tumorseg.evaluate, truth, truth),
        }[function]
        call()
        return timed(call)[0], None
