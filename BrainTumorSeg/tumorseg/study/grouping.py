"""Part images into studies, so that patients and dates are never mixed."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

from tumorseg.study.file_sets import homes, shared_name, split, split_folder, stated_identity
from tumorseg.study.formats import stem
from tumorseg.study.naming import SEGMENTATION, words
from tumorseg.study.series import Identity, Series


@dataclass(frozen=True)
class FoundStudy:
    """The images of one patient's one examination, known from their headers."""

    name: str
    folder: Path
    series: tuple[Series, ...]
    reference: Path | None = None
    """Its segmentation, where it has exactly one."""
    problem: str = ""
    """Why its images could not be listed."""


_Part = tuple[Path, list[Series]]


def group(found: list[Series], root: Path) -> list[FoundStudy]:
    """The studies among the images found under `root`, in the order of their names."""
    home = homes((series for series in found if not series.dicom_files), root)
    files, dicom = defaultdict(list), []
    others: dict[Path | Identity, list[Series]] = defaultdict(list)
    for series in found:
        if series.naming.other and not series.sequence:
            key = series.identity if series.dicom_files else home[series.source.parent]
            others[key].append(series)
        elif series.dicom_files:
            dicom.append(series)
        else:
            files[home[series.source.parent]].append(series)
    file_parts = [(folder, part) for folder in files for part in split_folder(files[folder])]
    parts = _join_formats(_split_dicom(dicom), file_parts)
    in_folder = Counter(folder for folder, _ in parts)
    studies = [_study(part, others, root, alone=in_folder[part[0]] == 1) for part in parts]
    return sorted(studies, key=lambda study: study.name)


def conflict(found: Iterable[Series]) -> bool:
    """Whether these images state different patients or dates."""
    stated = zip(*map(stated_identity, found), strict=True)
    return any(len({*values} - {""}) > 1 for values in stated)


def _split_dicom(found: list[Series]) -> list[_Part]:
    """By tags. Files too damaged to have any count with the study that they lie in."""
    tagged = split((s for s in found if s.identity != Identity()), lambda s: s.identity)
    parts = [(_common_folder(part), part) for part in tagged]
    strays: list[Series] = []
    for series in (s for s in found if s.identity == Identity()):
        near = [part for folder, part in parts if series.files[0].is_relative_to(folder)]
        (near[0] if len(near) == 1 and series.problem else strays).append(series)
    untagged = split(strays, lambda s: s.files[0].parent if s.problem else s.files[0].parent.parent)
    return parts + [(_common_folder(part), part) for part in untagged]


def _common_folder(part: list[Series]) -> Path:
    return Path(commonpath([series.files[0].parent for series in part]))


def _join_formats(dicom: list[_Part], files: list[_Part]) -> list[_Part]:
    """Files that lie with the DICOM of one study, and name no other patient or date, are its."""
    for home, part in files:
        below = [other for other in dicom if other[0].is_relative_to(home)]
        only = len(below) == 1 and sum(folder.is_relative_to(home) for folder, _ in files) == 1
        if only and not conflict(part + below[0][1]):
            part.extend(below[0][1])
            dicom.remove(below[0])
    return files + dicom


def _study(
    part: _Part, others: dict[Path | Identity, list[Series]], root: Path, alone: bool
) -> FoundStudy:
    folder, images = part
    case = "" if alone or images[0].dicom_files else shared_name(images)
    own = [s for s in others[folder] if alone or (case and _mentions(s, case))]
    own += [s for who in {s.identity for s in images if s.dicom_files} for s in others[who]]
    labels = [series.source for series in own if series.naming.other == SEGMENTATION]
    name = "_".join(filter(None, (*folder.relative_to(root).parts, case))) or root.resolve().name
    return FoundStudy(name, folder, (*images, *own), labels[0] if len(labels) == 1 else None)


def _mentions(series: Series, case: str) -> bool:
    return f" {words(case)} " in f" {words(stem(series.source))} "
