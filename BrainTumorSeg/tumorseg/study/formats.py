"""NIfTI, NRRD and MetaImage files: the header alone, or the voxels."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from tumorseg.study.geometry import Grid, UnreadableError, require_within_limit

# A browser saves a second "t1.nii.gz" as "t1.nii (1).gz".
_EXTENSION = re.compile(r"\.(nii)(?:[^.]*\.gz)*$|\.(hdr|nrrd|nhdr|mha|mhd)$", re.IGNORECASE)
_NO_ORIENTATION = (
    "states no orientation, so left and right are unknown; convert it again from DICOM"
)
_NIFTI = ("nii", "hdr")
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])
_MM_PER_NIFTI_UNIT = {1: 1000.0, 3: 0.001}


@dataclass(frozen=True)
class Header:
    grid: Grid
    volumes: int
    notes: str = ""


def is_image_file(path: Path) -> bool:
    return bool(_EXTENSION.search(path.name))


def stem(path: Path) -> str:
    """The file's name without an image extension."""
    return _EXTENSION.sub("", path.name)


def read_header(path: Path) -> Header:
    with explained():
        if _format(path) not in _NIFTI:
            return _itk_header(_itk_reader(path))
        with _open_nifti(path) as stream:
            return _nifti_header(_nifti_fields(stream))


def read_volumes(path: Path) -> np.ndarray:
    """All volumes of a file, as (volume, k, j, i), in the stored type unless the file scales it."""
    header = read_header(path)
    with explained():
        voxels = _nifti_voxels(path) if _format(path) in _NIFTI else _itk_voxels(path)
    if voxels.dtype.kind not in "iuf":
        raise UnreadableError("holds colours or complex numbers, not one intensity per voxel")
    return voxels.reshape(header.volumes, *header.grid.size[::-1])


@contextmanager
def explained() -> Iterator[None]:
    """Turn the many ways in which libraries fail on a bad file into one."""
    from isal.igzip_lib import IsalError

    try:
        yield
    except PermissionError:
        raise UnreadableError("cannot be opened: permission denied") from None
    except FileNotFoundError:
        raise UnreadableError("does not exist, or is a link to a file that does not") from None
    except (OSError, EOFError, ValueError, KeyError, RuntimeError, IsalError) as error:  # type: ignore[misc]
        raise UnreadableError("is damaged or truncated; copy or export it again") from error


def _format(path: Path) -> str:
    found = _EXTENSION.search(path.name)
    if not found:
        raise UnreadableError(
            "is not a NIfTI, NRRD, MetaImage or DICOM image; unpack or convert it"
        )
    if not path.stat().st_size:
        raise UnreadableError("is an empty file")
    return (found[1] or found[2]).lower()


def _open_nifti(path: Path) -> io.BufferedIOBase:
    from isal import igzip

    # Unpacking and renaming by hand leave ".gz" on plain files, and take it off packed ones.
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return igzip.open(path) if packed else path.open("rb")


def _nifti_fields(stream: io.BufferedIOBase) -> Any:
    # ITK reads neither NIfTI-2 nor shear, and fills a truncated file with zeros.
    from nibabel import AnalyzeHeader, Nifti1Header, Nifti2Header

    block = stream.read(Nifti2Header.sizeof_hdr)
    for kind in (Nifti1Header, Nifti2Header):
        if kind.may_contain_header(block):
            return kind(block[: kind.sizeof_hdr], check=False)
    if AnalyzeHeader.may_contain_header(block):
        raise UnreadableError(_NO_ORIENTATION)
    raise UnreadableError("is damaged: it does not begin with a NIfTI header")


def _nifti_header(fields: Any) -> Header:
    shape = tuple(int(side) for side in fields.get_data_shape())
    require_within_limit(shape)
    if len(shape) < 3:
        raise UnreadableError("is a single slice, not a volume")
    fields["pixdim"][0] = -1 if fields["pixdim"][0] < 0 else 1
    fields["pixdim"][1:4] = np.abs(fields["pixdim"][1:4])
    sform = fields.get_sform(coded=True)[0]
    if sform is None and not fields["qform_code"]:
        raise UnreadableError(_NO_ORIENTATION)
    # A qform is a rotation, so its handedness is the sign in pixdim[0].
    if (
        sform is not None
        and fields["qform_code"]
        and np.linalg.det(sform) * fields["pixdim"][0] < 0
    ):
        raise UnreadableError(
            "has a qform and an sform that disagree about left and right; "
            "convert it again from DICOM"
        )
    unit_mm = _MM_PER_NIFTI_UNIT.get(int(fields["xyzt_units"]) % 8, 1.0)
    matrix = _RAS_TO_LPS @ fields.get_best_affine()[:3] * unit_mm
    notes = fields["descrip"].item().partition(b"\0")[0].decode(errors="replace")
    return Header(Grid(shape[:3], matrix[:, :3], matrix[:, 3]), math.prod(shape[3:]), notes)


def _nifti_voxels(path: Path) -> np.ndarray:
    with _open_nifti(path) as stream:
        fields = _nifti_fields(stream)
    stored, count = fields.get_data_dtype(), math.prod(map(int, fields.get_data_shape()))
    paired = _format(path) == "hdr"
    with _open_nifti(
        path.with_suffix(".IMG" if path.suffix.isupper() else ".img") if paired else path
    ) as stream:
        stream.seek(max(fields.get_data_offset(), 0 if paired else fields.single_vox_offset))
        voxels = np.frombuffer(stream.read(count * stored.itemsize), stored, count)
        stream.read(1)  # gzip checks its CRC on reaching the end
    slope, intercept = float(fields["scl_slope"]), float(fields["scl_inter"])
    if math.isfinite(slope) and slope and (slope, intercept) != (1, 0):
        return voxels.astype(np.float32) * slope + (intercept if math.isfinite(intercept) else 0)
    return voxels.astype(stored.newbyteorder("="), copy=False)


def _itk_reader(path: Path) -> sitk.ImageFileReader:
    nrrd = _format(path).startswith("n")
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if nrrd else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    if reader.GetDimension() < 3:
        raise UnreadableError("is a single slice, not a volume")
    # ITK takes a header that is silent on orientation for LPS.
    with path.open("rb") as file:
        text = file.read(2**16)
    stated = (
        rb"(?mi)^space: *(right-anterior-superior|left-(anterior|posterior)-superior|RAS|LAS|LPS)\b"
        if nrrd
        else rb"(?m)^(TransformMatrix|Orientation|Rotation) *="
    )
    if not re.search(stated, text):
        raise UnreadableError(_NO_ORIENTATION)
    return reader


def _itk_header(reader: sitk.ImageFileReader) -> Header:
    size, dimension = reader.GetSize(), reader.GetDimension()
    volumes = math.prod(size[3:]) * reader.GetNumberOfComponents()
    require_within_limit((*size, reader.GetNumberOfComponents()) if volumes > 1 else size)
    axes = np.reshape(reader.GetDirection(), (dimension, dimension)) * reader.GetSpacing()
    return Header(Grid(size[:3], axes[:3, :3], np.array(reader.GetOrigin()[:3])), volumes)


def _itk_voxels(path: Path) -> np.ndarray:
    image = _itk_reader(path).Execute()
    voxels = sitk.GetArrayFromImage(image)
    return np.moveaxis(voxels, -1, 0) if image.GetNumberOfComponentsPerPixel() > 1 else voxels
