"""List the images under a folder, from their names and headers."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from tumorseg.errors import InputError
from tumorseg.sequences import Sequence
from tumorseg.study import formats
from tumorseg.study.geometry import UnreadableError
from tumorseg.study.naming import (
    MASK,
    SEGMENTATION,
    Naming,
    name_file,
    name_files,
    name_from_tags,
    name_sequence,
    number,
)
from tumorseg.study.series import Identity, Series

MAX_FILES = 100_000
"""In one study. An examination with perfusion and diffusion has about a tenth of that."""

CHANNEL = re.compile(r"_(00\d\d)$")
"""The end of a file's name in an nnU-Net data set."""

_DECATHLON_ORDER = (Sequence.FLAIR, Sequence.T1, Sequence.T1C, Sequence.T2)
_NOT_IMAGES = {".json", ".txt", ".csv", ".xml", ".html", ".pdf", ".png", ".jpg", ".bval", ".bvec"}
_FOREIGN = re.compile(r"(?i)(?<!\.raw)\.(mg[zh]|mnc|par|zip|gz|bz2|zst|part|crdownload)$")
_NOT_INPUT = {
    "__macosx",
    "@eadir",
    "$recycle.bin",
    "system volume information",
    "lost+found",
    "derivatives",
    "sourcedata",
}


def scan(folder: Path) -> list[Series]:
    """Every image in a folder and below it, damaged ones included."""
    files = list(islice(walk(folder), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(f"{folder} holds more than {MAX_FILES:,} files; give one study's folder")
    return describe(files)


def walk(folder: Path) -> Iterator[Path]:
    """The files that may be input: neither hidden, nor in the folder of an earlier result."""
    visited = set()
    for name, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        parent = Path(name)
        visited.add(parent.resolve())
        folders[:] = sorted(
            child
            for child in folders
            if is_input(parent / child) and (parent / child).resolve() not in visited
        )
        yield from (parent / file for file in sorted(files) if not file.startswith("."))


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot open the folder {error.filename}: {error.strerror}") from error


def is_input(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name.lower() in _NOT_INPUT:
        return False
    return not (_holds_result(folder) and all(map(_is_output, folder.iterdir())))


def _holds_result(folder: Path) -> bool:
    return os.path.exists(folder / "result.json")  # noqa: PTH110  (Path raises without permission)


def _is_output(path: Path) -> bool:
    return not formats.is_image_file(path) or bool(name_file(formats.stem(path)).other)


def describe(files: Iterable[Path]) -> list[Series]:
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    others = []
    for file in files:
        if formats.is_image_file(file) or _is_foreign_sequence(file):
            by_folder[file.parent].append(file)
        elif file.suffix.lower() not in _NOT_IMAGES and file.is_file():
            others.append(file)
    found = [series for images in by_folder.values() for series in _describe_files(images)]
    if others:
        from tumorseg.study import dicom, dicom_frames

        found += dicom.find_series(filter(dicom_frames.is_dicom, others))
    return found


def _is_foreign_sequence(file: Path) -> bool:
    """A "t1c.mgz" or "t1c.nii.gz.part" must stop the run, not leave it without a T1c unseen."""
    return bool(_FOREIGN.search(file.name) and name_file(file.name).sequence)


def _describe_files(files: list[Path]) -> Iterator[Series]:
    stems = [formats.stem(file) for file in files]
    for file, naming in zip(files, name_files(stems), strict=True):
        # Our own output must never be scored against as if it were the truth.
        ours = file.name.startswith("segmentation.") and _holds_result(file.parent)
        yield from describe_file(file, Naming(other=MASK) if ours else naming)


def describe_file(file: Path, naming: Naming) -> list[Series]:
    """One entry for each volume that could be a sequence."""
    stem = formats.stem(file)
    tags = _sidecar(file.with_name(f"{stem}.json"))
    series = Series(
        source=file,
        description=str(tags.get("SeriesDescription") or stem),
        naming=_best_naming(file, naming, name_from_tags(tags)),
        derived="DERIVED" in (tags.get("ImageType") or ()),
        identity=Identity.from_tags(tags),
    )
    try:
        header = formats.read_header(file)
    except UnreadableError as error:
        return [replace(series, problem=str(error))]
    series = replace(series, grid=header.grid, remark=header.grid.remark, file_notes=header.notes)
    if header.volumes == 1:
        return [series]
    if series.naming or header.volumes > len(Sequence):
        return [replace(series, problem=f"holds {header.volumes} volumes, where one is needed")]
    channels = _channels(file)
    if not channels and header.volumes == 4 and re.fullmatch(r"(?i)brats_\d+", stem):
        channels = dict(enumerate(map(Naming, _DECATHLON_ORDER)))
    return [
        replace(series, volume=index, naming=channels.get(index, Naming()))
        for index in range(header.volumes)
    ]


def _best_naming(file: Path, by_name: Naming, by_tags: Naming) -> Naming:
    if re.fullmatch(r"(?i)(labels|masks|segmentations)(t[rs])?", file.parent.name):
        return Naming(other=SEGMENTATION)
    if (channel := CHANNEL.search(formats.stem(file))) and (channels := _channels(file)):
        return channels.get(int(channel[1]), by_name)
    if by_name.contrast_unknown and by_tags.sequence in (Sequence.T1, Sequence.T1C):
        return by_tags
    if by_tags.other and not by_name.other:
        return by_tags
    return by_name or by_tags or _name_folder(file.parent)


def _name_folder(folder: Path) -> Naming:
    """A "T1/image.nii" is a T1, but "GBM-T1-042/image.nii" may be anything."""
    return Naming() if re.search(r"\d{3}$", folder.name) else name_sequence(folder.name)


def _channels(file: Path) -> dict[int, Naming]:
    """The sequences by index, as the dataset.json of nnU-Net or of the Decathlon lists them."""
    for folder in file.absolute().parents[:2]:
        dataset = _read_json(folder / "dataset.json")
        if isinstance(names := dataset.get("channel_names") or dataset.get("modality"), dict):
            return {int(key): name_sequence(str(names[key])) for key in names if key.isdecimal()}
    return {}


def _sidecar(path: Path) -> dict[str, Any]:
    """A BIDS sidecar, with its seconds turned into DICOM's milliseconds."""
    tags = _read_json(path)
    for key in ("RepetitionTime", "EchoTime", "InversionTime"):
        tags[key] = number(tags.get(key)) * 1000
    return tags


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
