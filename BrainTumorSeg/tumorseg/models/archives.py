"""Unpacking a stranger's zip archive."""

import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from tumorseg.errors import InputError

LARGEST_GB = 50


def unpack(archive: Path, folder: Path, nested: bool = True) -> None:
    """Unpack into the folder, and any zip found inside beside itself. Nothing lands outside."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with zipfile.ZipFile(archive) as content:
            _check(content, archive, folder)
            content.extractall(folder, [n for n in content.namelist() if "__MACOSX" not in n])
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"cannot unpack {archive.name}: {error}") from error
    for inner in list(folder.rglob("*.zip")) if nested else []:
        unpack(inner, inner.with_suffix(""), nested=False)
        inner.unlink()


def _check(content: zipfile.ZipFile, archive: Path, folder: Path) -> None:
    for name in content.namelist():
        # Read as Windows would, which knows both kinds of slash, and drives.
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
            raise InputError(f"{archive.name} was refused: its member {name!r} leaves the folder")
    size_gb = sum(member.file_size for member in content.infolist()) / 1e9
    room_gb = min(shutil.disk_usage(folder).free / 1e9, LARGEST_GB)
    if size_gb > room_gb:
        raise InputError(
            f"{archive.name} unpacks to {size_gb:.1f} GB, and there is room for {room_gb:.1f} GB"
        )
