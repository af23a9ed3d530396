"""`tumorseg segment` and `tumorseg strip` as Python functions."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from tumorseg import pipeline
from tumorseg.devices import choose_device
from tumorseg.errors import InputError
from tumorseg.evaluation import read_regions
from tumorseg.export.atomic import check_file, save_image
from tumorseg.export.folder import check_writable
from tumorseg.options import Options
from tumorseg.preprocess import grids
from tumorseg.preprocess.brain import image_brain
from tumorseg.preprocess.contrast import looker
from tumorseg.progress import Progress, portion, silent
from tumorseg.result import Result
from tumorseg.sequences import Sequence
from tumorseg.stages import Stages
from tumorseg.study.checks import checked
from tumorseg.study.grouping import FoundStudy
from tumorseg.study.loading import load_study
from tumorseg.study.reading import read_image

AnyPath = str | Path

_IN_TURN = threading.RLock()
"""Threads would share the loaded networks and the atlas, and one call uses all cores already."""


def segment(
    study: AnyPath | FoundStudy | None = None,
    *,
    output: AnyPath,
    t1: AnyPath | None = None,
    t1c: AnyPath | None = None,
    t2: AnyPath | None = None,
    flair: AnyPath | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Segment a study, write the folder `output`, and give what its `result.json` holds.

    `options` are the fields of `Options`. Bad input raises `InputError`. The models stay loaded, so
    later calls are quicker than the first.
    """
    chosen, folder = Options.of(**options), Path(output)
    check_writable(folder, chosen.overwrite)
    given = {s: Path(path) for s, path in zip(Sequence, (t1, t1c, t2, flair), strict=True) if path}
    stage = Stages(progress)
    with _IN_TURN:
        with stage("reading", "Reading", 0.0):
            if chosen.reference:  # a wrong file is refused before the work
                read_regions(chosen.reference, chosen.labels)
            source = Path(study) if isinstance(study, str) else study
            loaded = load_study(source, given, looker(choose_device(chosen.device)))
        prepared = pipeline.prepare(loaded, chosen, portion(progress, 0.08, 0.35))
        prepared = replace(prepared, timings_s=stage.added_to(prepared.timings_s))
        result = pipeline.predict(prepared, chosen, folder, portion(progress, 0.35, 1.0))
    progress("Done", 1.0)
    return result


def strip(
    image: AnyPath,
    output: AnyPath,
    *,
    method: str = "auto",
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
) -> float:
    """Write a 0/1 brain mask on the image's grid, and give the brain's volume in ml."""
    source, target = Path(image), Path(output)
    options = Options(brain_extraction=method, device=device)
    check_file(target, overwrite)
    if target.exists() and source.exists() and target.samefile(source):
        raise InputError(f"{target} is the image itself; name another file for the mask")
    progress("Reading", 0.0)
    head, _ = checked(read_image(source), str(source))
    progress("Extracting the brain", 0.2)
    with _IN_TURN:
        mask = image_brain(head, options.brain_extraction, choose_device(options.device))
    save_image(mask, target, overwrite)
    progress("Done", 1.0)
    return grids.volume_ml(mask)
