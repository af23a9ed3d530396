"""Read an image of any supported format."""

from pathlib import Path

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.study import formats, scanning
from tumorseg.study.geometry import UnreadableError, place
from tumorseg.study.naming import name_file
from tumorseg.study.series import Series


def read_image(path: Path, role: str = "image") -> sitk.Image:
    """A 3D scalar image on its own grid, from a file or from the folder of a DICOM series."""
    return read_series(series_at(Path(path), role), role)


def series_at(path: Path, role: str) -> Series:
    """The one image that a path stands for. A DICOM file stands for its whole series.

    Of a file with several named volumes, a role such as "T1c" picks its own.
    """
    if not path.exists():
        raise InputError(f"{role}: {path} does not exist")
    if path.is_dir():
        found = scanning.scan(path)
    elif formats.is_image_file(path):
        found = scanning.describe_file(path, name_file(formats.stem(path)))
    else:
        beside = (file for file in sorted(path.parent.iterdir()) if not file.name.startswith("."))
        beside = (file for file in beside if not formats.is_image_file(file))
        found = [series for series in scanning.describe(beside) if path in series.files]
    if len(found) > 1 and path.is_file():
        found = [s for s in found if s.sequence == role.lower()] or found
    if len(found) > 1:
        # Beside its volume, a series may hold a planning picture, a phase image or a short echo.
        found = [s for s in found if not s.problem and not s.naming.other] or found
    if not found:
        raise InputError(f"{role}: {path} is not a NIfTI, NRRD, MetaImage or DICOM image")
    if len(found) > 1:
        what = "volumes" if found[0].volume is not None else "images"
        raise InputError(
            f"{role}: {path} holds {len(found)} {what}, where one is needed; "
            "give it as the study, or name one image"
        )
    return found[0]


def read_series(series: Series, role: str) -> sitk.Image:
    """Read the voxels of an image that was found."""
    try:
        if series.problem or series.grid is None:
            raise UnreadableError(series.problem or f"is {series.naming.other}")
        if series.slices:
            from tumorseg.study.dicom import read_voxels

            return place(read_voxels(series.slices, series.grid), series.grid)
        image = place(formats.read_volumes(series.source)[series.volume or 0], series.grid)
        image.SetMetaData("ITK_FileNotes", series.file_notes)
        return image
    except UnreadableError as error:
        raise InputError(f"{role}: {series.title} {error}") from error
