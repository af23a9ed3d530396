"""Files that appear whole or not at all."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from tumorseg.errors import InputError

IMAGE_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
NIFTI_HEADER_BYTES = 352


def check_file(path: Path, overwrite: bool) -> None:
    """Refuse, before any work, a file that may not or cannot be written."""
    check_room(path.parent)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; give --overwrite to replace it")


def check_room(folder: Path) -> None:
    """Refuse a folder that cannot be made or written to. Only trying tells, on a network drive."""
    with _explained(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file; name a folder to write to")
        probe = nearest / f".tumorseg-{uuid.uuid4().hex[:8]}"
        probe.mkdir()
        probe.rmdir()


@contextmanager
def whole_file(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Gives a path to write to, which becomes `path` if the block ends well."""
    check_file(path, overwrite)
    with staging(path.parent, path) as stage:
        yield stage / path.name
        flush(stage / path.name)
        (stage / path.name).replace(path)


@contextmanager
def staging(parent: Path, target: Path) -> Iterator[Path]:
    """A hidden folder in which to make `target`. Its name gives no patient's name away."""
    stage = parent / f"{_stage_prefix(target)}{uuid.uuid4().hex[:8]}"
    with _explained(target):
        for abandoned in parent.glob(f"{_stage_prefix(target)}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        try:
            stage.mkdir(parents=True)
            yield stage
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def save_image(image: sitk.Image, path: Path, overwrite: bool = True) -> None:
    """Write one image, whole or not at all."""
    if not path.name.endswith(IMAGE_SUFFIXES):
        raise InputError(f"{path} must end in one of {', '.join(IMAGE_SUFFIXES)}")
    with whole_file(path, overwrite) as staged:
        write_image(image, staged)


def write_image(image: sitk.Image, path: Path) -> None:
    """Write a compressed image, and check it: ITK reports success on a full disk."""
    try:
        sitk.WriteImage(image, path, useCompression=True)
    except RuntimeError as error:
        raise _incomplete(path) from error
    values = image.GetNumberOfPixels() * image.GetNumberOfComponentsPerPixel()
    size = values * image.GetSizeOfPixelComponent() + NIFTI_HEADER_BYTES * _is_nifti(path)
    if path.suffix == ".nii" and path.stat().st_size != size:
        raise _incomplete(path)
    # A gzip stream ends with the length of what it holds.
    if path.suffix in (".gz", ".nrrd") and not path.read_bytes().endswith(
        (size % 2**32).to_bytes(4, "little")
    ):
        raise _incomplete(path)


def write_transform(transform: sitk.Transform, path: Path) -> None:
    """Write an ITK transform, and check it likewise."""
    try:
        sitk.WriteTransform(transform, path)
    except RuntimeError as error:
        raise _incomplete(path) from error
    last_line = b"".join(path.read_bytes().splitlines(keepends=True)[-1:])
    if not (last_line.startswith(b"FixedParameters") and last_line.endswith(b"\n")):
        raise _incomplete(path)


def flush(path: Path) -> None:
    """Put a file on the disk, so that a power cut after its renaming cannot leave it empty."""
    with path.open("r+b") as file:
        os.fsync(file)


def _is_nifti(path: Path) -> bool:
    return path.name.endswith((".nii", ".nii.gz"))


def _incomplete(path: Path) -> OSError:
    return OSError(errno.EIO, f"{path.name} was cut short; is the disk full?")


def _stage_prefix(target: Path) -> str:
    return f".tumorseg-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:8]}-"


@contextmanager
def _explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from error
