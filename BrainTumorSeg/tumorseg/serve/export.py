"""Export a result that lives in Slicer's scene, and has no folder."""

import re
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.evaluation import scored
from tumorseg.export.contents import Contents
from tumorseg.export.folder import write_result
from tumorseg.exporting import revised
from tumorseg.measure.grid import Grid
from tumorseg.measure.placement import Placement
from tumorseg.progress import Progress
from tumorseg.protocol import segmentation_from_json, transforms_from_json
from tumorseg.result import Result
from tumorseg.sequences import Sequence
from tumorseg.study.reading import read_image

LONGEST_NAME = 60


def export(
    progress: Progress, folder: str, name: str, formats: list[str], **scene: Any
) -> dict[str, Any]:
    """Write a new folder within `folder`. Gives its path, and notes on what was left out."""
    progress("Measuring", 0.0)
    result, contents = _gather(**scene)
    notes = []
    if "dicom" in formats and (reason := _why_no_seg(contents)):
        formats = [other for other in formats if other != "dicom"]
        notes.append(f"No DICOM SEG was written: {reason}.")
    progress("Writing", 0.3)
    target = _unused(Path(folder), name)
    write_result(target, result, contents, formats=formats)
    return {"folder": target, "notes": notes}


def _gather(
    run: dict[str, Any],
    transforms: dict[str, list[float]],
    images: dict[str, str],
    dicom_files: list[str],
    edited: dict[str, Any],
    automatic: dict[str, Any] | None,
    reference: dict[str, Any] | None,
) -> tuple[Result, Contents]:
    result = Result.from_json(run)
    placement = Placement(result.grids, transforms_from_json(transforms))
    read = {name: sitk.ReadImage(file) for name, file in images.items()}
    contents = Contents(
        segmentation_from_json(edited),
        placement,
        {sequence: read[sequence] for sequence in Sequence if sequence in read},
        brain_mask=read.get("brain"),
        dicom_files={placement.home: tuple(map(Path, dicom_files))} if dicom_files else {},
    )
    original = segmentation_from_json(automatic) if automatic else None
    result, contents = revised(result, contents, original)
    if reference:
        placed = segmentation_from_json(reference)
        result = scored(
            result, contents.segmentation, placed, reference["name"], reference["space"]
        )
        contents = replace(contents, reference=placed)
    return result, contents


def _why_no_seg(contents: Contents) -> str:
    """A SEG would lie in the wrong place on a series whose volume was moved in Slicer."""
    home = contents.placement.home
    if home not in contents.dicom_files:
        return f"the {home.label} was not read from DICOM"
    try:
        source = Grid.of(read_image(contents.dicom_files[home][0], home.label))
    except InputError as error:
        return str(error)
    if not source.shares_voxels(contents.segmentation.grid):
        return f"the {home.label} was moved or resampled after it was read"
    return ""


def _unused(folder: Path, name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "_", name)[:LONGEST_NAME] + "-tumour"
    paths = (folder / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())
