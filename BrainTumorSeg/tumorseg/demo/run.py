"""The synthetic head through the whole pipeline."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from tumorseg import pipeline
from tumorseg.demo.head import write_study
from tumorseg.export.folder import check_writable
from tumorseg.options import Options
from tumorseg.progress import Progress, portion, silent
from tumorseg.result import Result
from tumorseg.study.loading import load_study

SYNTHETIC = "This is a synthetic head, not a patient. Its scores say nothing about accuracy."
STUDY_FOLDER = "synthetic-study"


def run_demo(
    output: Path, device: str = "auto", overwrite: bool = False, progress: Progress = silent
) -> Result:
    """Write a result, and within it the head's images, to open in a viewer or segment again."""
    check_writable(output, overwrite)
    progress("Making a synthetic head", 0.0)
    with tempfile.TemporaryDirectory(prefix="tumorseg-synthetic-") as name:
        folder = Path(name)
        write_study(folder)
        study = replace(load_study(folder), warnings=(SYNTHETIC,))
        options = Options(
            device=device, overwrite=overwrite, reference=folder / "seg.nii.gz", labels="brats2023"
        )
        prepared = pipeline.prepare(study, options, portion(progress, 0.25, 0.5))
        result = pipeline.predict(prepared, options, output, portion(progress, 0.5, 1.0))
        if not (output / STUDY_FOLDER).exists():
            shutil.copytree(folder, output / STUDY_FOLDER)
    return result
