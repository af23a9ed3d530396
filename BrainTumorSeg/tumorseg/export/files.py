"""Which files a result has, and what writes each."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.export.atomic import write_image, write_transform
from tumorseg.export.contents import FORMATS, Contents
from tumorseg.export.nifti import label_image
from tumorseg.export.segments import segments_image
from tumorseg.export.tables import write_measurements
from tumorseg.options import ATLAS_SPACE
from tumorseg.result import Result, transform_name
from tumorseg.sequences import Sequence

LABELS_FILE = "segmentation.nii.gz"
ATLAS_FILE = "segmentation_atlas.nii.gz"
SEGMENTS_FILE = "segmentation.seg.nrrd"
MAPS = ("brain_mask", "uncertainty", "candidates")
"""The images of `Contents` that are written as they are."""
CAVITY_FILE = "cavity.nii.gz"
"""Apart from the labels, since many tools take a 4 among them for enhancing tumour."""


def _nifti(result: Result, contents: Contents, path: Path) -> None:
    write_image(label_image(contents.segmentation), path)


def _nifti_in_atlas(result: Result, contents: Contents, path: Path) -> None:
    placement = contents.placement
    moved = contents.segmentation.moved(placement.between(placement.home, ATLAS_SPACE))
    write_image(label_image(moved.on(placement.grids[ATLAS_SPACE])), path)


def _nrrd(result: Result, contents: Contents, path: Path) -> None:
    write_image(segments_image(contents.segmentation), path)


def _dicom(result: Result, contents: Contents, path: Path) -> None:
    from tumorseg.export.dicom import write_seg

    home = contents.placement.home
    if not contents.dicom_files.get(home):
        raise InputError(
            f"a DICOM SEG refers to its source series, and the {home.label} is not DICOM"
        )
    write_seg(contents.segmentation, contents.dicom_files[home], result, path)


def _csv(result: Result, contents: Contents, path: Path) -> None:
    write_measurements(result, path)


def _report(result: Result, contents: Contents, path: Path) -> None:
    from tumorseg.export.report import write_report

    write_report(result, contents, path)


def _thumbnail(result: Result, contents: Contents, path: Path) -> None:
    from tumorseg.export.pictures import thumbnail

    thumbnail(contents).save(path, quality=88)


WRITERS = {
    "nifti": (LABELS_FILE, _nifti),
    "nifti-atlas": (ATLAS_FILE, _nifti_in_atlas),
    "nrrd": (SEGMENTS_FILE, _nrrd),
    "dicom": ("segmentation.dcm", _dicom),
    "csv": ("measurements.csv", _csv),
    "report": ("report.html", _report),
    "thumbnail": ("thumbnail.jpg", _thumbnail),
}


def file_names(formats: Collection[str]) -> list[str]:
    """Every file that a result in these formats may have, apart from its record."""
    if unknown := sorted(set(formats) - set(FORMATS)):
        raise InputError(f"a format must be one of {', '.join(FORMATS)}, not {unknown[0]!r}")
    return [
        *(WRITERS[name][0] for name in formats),
        *(f"{name}.nii.gz" for name in MAPS),
        CAVITY_FILE,
        *map(transform_name, Sequence),
    ]


def writers(
    result: Result, contents: Contents, formats: Collection[str]
) -> dict[str, Callable[[Path], object]]:
    """The files of this result, each with the function that writes it to a given path."""
    files: dict[str, Callable[[Path], object]] = {
        file: partial(write, result, contents)
        for name, (file, write) in WRITERS.items()
        if name in formats
    }
    for name in MAPS:
        if (image := getattr(contents, name)) is not None:
            # A handle of its own: a view that the report takes meanwhile may replace the buffer.
            files[f"{name}.nii.gz"] = partial(write_image, sitk.Image(image))
    if (cavity := contents.segmentation.cavity) is not None:
        files[CAVITY_FILE] = partial(write_image, contents.segmentation.grid.image(cavity))
    for sequence, transform in contents.placement.transforms.items():
        files[transform_name(sequence)] = partial(write_transform, transform)
    return files
