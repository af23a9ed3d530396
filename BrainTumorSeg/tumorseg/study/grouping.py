"""Part images into studies, so that patients and dates are never mixed."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

from tumorseg.study.formats import stem
from tumorseg.study.naming import SEGMENTATION, lead_in, name_file, name_sequence, words
from tumorseg.study.scanning import CHANNEL
from tumorseg.study.series import Identity, Series

_PLAIN_FOLDER = re.compile(
    r"anat|nifti|nii|nrrd|(images|labels|masks|segmentations)( ?t[rs])?|(series|scan|se) ?\d+"
)
_PLAIN_WORD = re.compile(
    r"ax(ial|i)?|tra(ns)?|sag(ittal)?|cor(onal)?|obl|[23]d|brain|head|mri?|anat|wip|reg|c"
    r"|[ft]?se|fs|ir|pre|post|gd|gado?|ce|contrast|stealth|nav|copy|of|new|old|raw|n4|repeat|rpt"
    r"|(image|img|im|series|scan|vol|volume)\d*|\W.*"
)
_STATED_VISIT = re.compile(
    r"\b(?:sub|ses|patient|pat|pt|subject|subj|case|visit|tp|timepoint) ?\d+\b"
    r"|\b(?:baseline|follow ?up|pre ?op|post ?op)\b"
)
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d) ?(0[1-9]|1[0-2]) ?([0-3]\d)(?:\d{6})?(?!\d)")
_BIDS = re.compile(r"(?:^|_)(sub|ses)-([a-zA-Z0-9]+)")


@dataclass(frozen=True)
class FoundStudy:
    """The images of one patient's one examination."""

    name: str
    folder: Path
    series: tuple[Series, ...]
    reference: Path | None = None
    """Its segmentation, where it has exactly one."""


def group(found: list[Series], root: Path) -> list[FoundStudy]:
    """The studies among the images found under `root`, in the order of their names."""
    images = [s for s in found if s.sequence or not s.naming.other]
    others = [s for s in found if s.naming.other and not s.sequence]
    folders = _split([s for s in images if not s.dicom_files], lambda s: _home(s, root))
    files = [part for folder in folders for part in _split_files(folder)]
    parts = _join_formats(_split_dicom([s for s in images if s.dicom_files]), files, root)
    folder_of = [_folder(part, root) for part in parts]
    studies = [
        _study(part, folder, others, root, alone=folder_of.count(folder) == 1)
        for part, folder in zip(parts, folder_of, strict=True)
    ]
    return sorted(studies, key=lambda study: study.name)


def stated_identity(series: Series) -> tuple[str, ...]:
    """Patient and date from the tags, subject and session from a BIDS name; "" where unknown."""
    entities = dict(_BIDS.findall("" if series.dicom_files else series.source.name))
    who = series.identity
    return who.patient, who.date, entities.get("sub", ""), entities.get("ses", "")


def _split(found: Iterable[Series], key: Callable[[Series], Hashable]) -> list[list[Series]]:
    parts = defaultdict(list)
    for series in found:
        parts[key(series)].append(series)
    return list(parts.values())


def _split_dicom(found: list[Series]) -> list[list[Series]]:
    """By tags. Files too damaged to have any count with the study that they lie in."""
    parts = _split((s for s in found if s.identity != Identity()), lambda s: s.identity)
    homes = [_common_folder(part) for part in parts]
    strays = []
    for series in (s for s in found if s.identity == Identity()):
        near = [
            part
            for part, home in zip(parts, homes, strict=True)
            if len(parts) == 1 or series.source.is_relative_to(home)
        ]
        (near[0] if len(near) == 1 and series.problem else strays).append(series)
    return parts + _split(strays, lambda s: s.files[0].parent.parent)


def _split_files(found: list[Series]) -> list[list[Series]]:
    """Part one folder's files by each sign of a patient or a date on which they disagree."""
    signs: list[Callable[[Series], str]] = [
        *(lambda s, index=index: stated_identity(s)[index] for index in range(4)),  # type: ignore[misc]
        lambda s: s.identity.examination,
        lambda s: _visit(words(_case(s))),
        lambda s: _own_words(lead_in(_case(s)), numbers=False) if s.sequence else "",
        lambda s: stem(s.source) if s.volume is not None else "",
        lambda s: _case(s) if CHANNEL.search(stem(s.source)) else "",
    ]
    parts = [found]
    for sign in signs:
        parts = [
            piece
            for part in parts
            for piece in (_split(part, sign) if len({*map(sign, part)} - {""}) > 1 else [part])
        ]
    return [piece for part in parts for piece in _split_by_remainder(part)]


def _split_by_remainder(found: list[Series]) -> list[list[Series]]:
    """A number is a series' or a patient's. It is a patient's if several sequences share it."""
    for key, needed in ((lambda s: lead_in(_case(s)), 1), (_case, 2)):
        parts = _split(found, lambda s, key=key: _own_words(key(s)))  # type: ignore[misc]
        marked = [part for part in parts if _own_words(key(part[0])) and part[0].sequence]
        rich = [part for part in marked if len({s.sequence for s in part} - {None}) > 1]
        if len(marked) > 1 and len(rich) >= needed:
            return parts
    return [found]


def _case(series: Series) -> str:
    """A file's name without what the converter or nnU-Net added to tell the sequence."""
    name = stem(series.source)
    if series.description != name:
        name = words(name).replace(words(series.description), series.sequence or "")
    return CHANNEL.sub("", name)


def _own_words(text: str, numbers: bool = True) -> str:
    """The words that do not describe an image, and so may stand for a patient."""
    kept = (w for w in words(text).split() if not (_PLAIN_WORD.fullmatch(w) or name_file(w)))
    return " ".join(word for word in kept if numbers or not re.fullmatch(r"\d{1,4}", word))


def _visit(text: str) -> str:
    dates = ("".join(date) for date in _DATE.findall(text))
    return " ".join((*_STATED_VISIT.findall(text), *dates))


def _home(series: Series, root: Path) -> Path:
    """The folder of a file's study: above "anat", "T1" and the like."""
    folder = series.source.parent
    while folder != root and folder.is_relative_to(root) and _is_plain(folder.name):
        folder = folder.parent
    return folder


def _is_plain(name: str) -> bool:
    text = words(name)
    if _PLAIN_FOLDER.fullmatch(text):
        return True
    personal = (
        _own_words(lead_in(name), numbers=False) or _visit(text) or re.search(r"\d{3}$", text)
    )
    return bool(name_sequence(name)) and not personal


def _common_folder(part: list[Series]) -> Path:
    return Path(commonpath([series.files[0].parent for series in part]))


def _folder(part: list[Series], root: Path) -> Path:
    files = [series for series in part if not series.dicom_files]
    return _home(files[0], root) if files else _common_folder(part)


def _join_formats(
    dicom: list[list[Series]], files: list[list[Series]], root: Path
) -> list[list[Series]]:
    """Files that lie with the DICOM of one study, and name no other patient or date, are its."""
    homes = [_folder(part, root) for part in files]
    parts = {index: (part, _common_folder(part)) for index, part in enumerate(dicom)}
    for part, home in zip(files, homes, strict=True):
        below = [index for index, (_, folder) in parts.items() if folder.is_relative_to(home)]
        only = len(below) == 1 and sum(other.is_relative_to(home) for other in homes) == 1
        if only and not conflict(part + parts[below[0]][0]):
            part += parts.pop(below[0])[0]
    return files + [part for part, _ in parts.values()]


def conflict(found: Iterable[Series]) -> bool:
    """Whether these images state different patients or dates."""
    return any(
        len({*values} - {""}) > 1 for values in zip(*map(stated_identity, found), strict=True)
    )


def _study(
    part: list[Series], folder: Path, others: list[Series], root: Path, alone: bool
) -> FoundStudy:
    case = "" if alone or part[0].dicom_files else _case_name(part)
    identities = {series.identity for series in part if series.dicom_files}
    own = [
        other
        for other in others
        if (other.identity in identities and other.dicom_files)
        or (not other.dicom_files and _home(other, root) == folder and _is_of(other, case))
    ]
    labels = [s for s in own if s.naming.other == SEGMENTATION]
    name = "_".join(filter(None, (*folder.relative_to(root).parts, case))) or root.resolve().name
    return FoundStudy(name, folder, (*part, *own), labels[0].source if len(labels) == 1 else None)


def _case_name(part: list[Series]) -> str:
    """What the files of a study share, for one that has no folder of its own."""
    names = [re.split(r"(?<=[-_ .])", f"{CHANNEL.sub('', stem(s.source))}_") for s in part]
    pieces = [piece for piece in names[0] if all(piece in name for name in names)]
    return "".join(piece for piece in pieces if not name_file(piece)).strip("-_ .") or "study"


def _is_of(other: Series, case: str) -> bool:
    return not case or f" {words(case)} " in f" {words(stem(other.source))} "
