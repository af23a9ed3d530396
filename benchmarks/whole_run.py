"""`tumorseg segment` from process start to report, beside Greedy's registrations alone."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Cost, Row, command, isolated
from benchmarks.registration import STUDIES, greedy_cost
from benchmarks.sizes import GROWTH, write_scaled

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
        yield Row(f"{work}, first", segment(STUDY), PEER, theirs, TARGET, "compiles the networks")
        later = segment(STUDY)
        yield Row(f"{work}, later", later, PEER, theirs, TARGET)
        finer = segment(isolated(write_scaled, STUDY, folder / "finer", GROWTH).value)
        note = (
            f"{finer.seconds / later.seconds:.1f} times the time, "
            f"{finer.peak_gb / later.peak_gb:.1f} times the memory"
        )
        yield Row(f"{work}, {GROWTH} times the voxels", finer, target="at most tenfold", note=note)
