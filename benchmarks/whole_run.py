"""`tumorseg segment` from process start to report, beside Greedy's registrations alone."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Cost, Row, command, isolated
from benchmarks.registration import STUDIES, greedy_cost

STUDY = STUDIES[0]
PEER, TARGET = "Greedy's four registrations", "1.33x, under 3 GB"


def rows() -> Iterator[Row]:
    theirs = greedy_cost(STUDY)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        home = {"TUMORSEG_HOME": str(folder / "home")}

        def segment(study: Path) -> Cost:
            return command("segment", study, "-o", folder / "out", "--overwrite", environment=home)

        work = f"Whole run, {STUDY.name}"
        yield Row(f"{work}, first", segment(STUDY), PEER, theirs, note="compiles the networks")
        later = segment(STUDY)
        yield Row(f"{work}, later", later, PEER, theirs, TARGET)
        growth = isolated(_write_finer, STUDY, folder / "finer").value
        finer = segment(folder / "finer")
        note = (
            f"{finer.seconds / later.seconds:.1f} times the time, "
            f"{finer.peak_gb / later.peak_gb:.1f} times the memory"
        )
        yield Row(f"{work}, {growth} times the voxels", finer, target="at most tenfold", note=note)


def _write_finer(study: Path, folder: Path) -> tuple[float, int]:
    import SimpleITK as sitk

    folder.mkdir()
    for path in study.glob("*.nii.gz"):
        sitk.WriteImage(sitk.Expand(sitk.ReadImage(path), (2, 1, 5)), folder / path.name)
    return 0.0, 2 * 5
