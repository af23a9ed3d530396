"""Which image files belong together. Unlike DICOM, they have little but their paths to say so."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from tumorseg.sequences import Sequence
from tumorseg.study.formats import stem
from tumorseg.study.naming import lead_in, name_file, name_sequence, words
from tumorseg.study.scanning import CHANNEL
from tumorseg.study.series import Series

_PLAIN_FOLDER = re.compile(
    r"anat|nifti|nii|nrrd|scans|resources|files|(series|se) ?\d+"
    r"|(images|labels|masks|segmentations)( ?t[rs])?"
)
_PLAIN_WORD = re.compile(
    r"ax(ial|i)?|tra(ns)?|sag(ittal)?|cor(onal)?|obl|[23]d|brain|head|mri?|anat|wip|reg|iso|\d+mm"
    r"|[ft]?se|fs|ir|pre|post|gd|gado?|ce?|contrast|stealth|nav|copy|of|new|old|raw|n4|repeat|rpt"
    r"|image|img|im|series|scan|vol|volume|\W.*"
)
_VISIT = re.compile(
    r"\b(?:sub|ses|patient|pat|pt|subject|subj|case|visit|tp|timepoint) ?\d+\b"
    r"|\b(?:baseline|follow ?up|pre ?op|post ?op)\b"
    r"|(?<!\d)(?:19|20)\d\d ?(?:0[1-9]|1[0-2]) ?[0-3]\d(?=\d{6}\b|\b)"
)
_SERIES_NUMBER = re.compile(r"^(?:image|img|im|series|scan)? ?\d{1,4}\b")
_BIDS_DETAIL = re.compile(r"_(?:acq|run|ce|rec|echo|part|space|desc|res)-[a-zA-Z0-9]+")
_STAGE = re.compile(r"\b(?:pre|post|old|new)$")
_NUMBERED = re.compile(r"(?:\d{3}|0\d)$")
_BIDS = re.compile(r"(?:^|_)(sub|ses)-([a-zA-Z0-9]+)")


def split(found: Iterable[Series], key: Callable[[Series], Hashable]) -> list[list[Series]]:
    parts = defaultdict(list)
    for series in found:
        parts[key(series)].append(series)
    return list(parts.values())


def homes(found: Iterable[Series], root: Path) -> dict[Path, Path]:
    """For each folder of files, the folder of their study: above "anat", "T1" and the like."""
    home = {}
    for part in split(found, lambda series: series.source.parent):
        folder = part[0].source.parent
        while folder != root and _is_plain(folder.name, part):
            folder = folder.parent
        home[part[0].source.parent] = folder
    return home


def _is_plain(name: str, inside: list[Series]) -> bool:
    if _PLAIN_FOLDER.fullmatch(words(name)):
        return True
    if _own_words(lead_in(name), numbers=False) or _visit(name) or _NUMBERED.search(name):
        return False
    # A folder "t1" with a FLAIR in it is a time point.
    said = name_sequence(name)
    named = {said.sequence, *(series.sequence for series in inside)} - {None}
    return bool(said) and (len(named) <= 1 or named == {Sequence.T1, Sequence.T1C})


def stated_identity(series: Series) -> tuple[str, ...]:
    """Patient and date from the tags, subject and session from a BIDS name; "" where unknown."""
    entities = dict(_BIDS.findall("" if series.dicom_files else series.source.name))
    who = series.identity
    return who.patient, who.date, entities.get("sub", ""), entities.get("ses", "")


def split_folder(found: list[Series]) -> list[list[Series]]:
    """Part one folder's files by each sign of a patient or a date on which they disagree."""
    parts = [found]
    leads = _leads(found)
    signs = {series: _signs(series, leads[series]) for series in found}
    for index in range(len(signs[found[0]])):
        sign = {series: values[index] for series, values in signs.items()}.__getitem__
        parts = [
            piece
            for part in parts
            for piece in (split(part, sign) if len({*map(sign, part)} - {""}) > 1 else [part])
        ]
    return [piece for part in parts for piece in _split_by_shared_marks(part, leads)]


def _leads(found: list[Series]) -> dict[Series, str]:
    """What comes before the sequence in each name. Beside "gbm7_t2", "gbm7_hires_t1" is gbm7's."""
    leads = {s: _own_words(lead_in(_case(s))) if s.sequence else "" for s in found}
    shortest = min(filter(None, leads.values()), key=len, default="")
    described = re.compile(rf"{re.escape(shortest)}( [^\W\d]{{3,}})+")
    return {s: shortest if described.fullmatch(lead) else lead for s, lead in leads.items()}


def _signs(series: Series, lead: str) -> tuple[str, ...]:
    name, case = stem(series.source), _case(series)
    # A number at the very start, or in a converter's name, may be the series'.
    lead = _own_words(_SERIES_NUMBER.sub("", lead), numbers=series.description == name)
    return (
        *stated_identity(series),
        series.identity.examination,
        _visit(case),
        lead,
        case if series.volume is not None or CHANNEL.search(name) else "",
    )


def _split_by_shared_marks(found: list[Series], leads: dict[Series, str]) -> list[list[Series]]:
    """A number is a series' or a patient's. It is a patient's if several sequences share it.

    After the sequence, "512" may be a matrix: there it takes leading zeros, or two such sets.
    """
    marks: tuple[tuple[Callable[[Series], str], int], ...] = (
        (leads.__getitem__, 1),
        (lambda series: lead_in(_case(series)) if _STAGE.search(lead_in(_case(series))) else "", 2),
        (lambda series: " ".join(re.findall(r"\b0\d+\b", words(_case(series)))), 1),
        (lambda series: _own_words(_case(series)), 2),
    )
    for mark, sets_needed in marks:
        parts = split(found, mark)
        marked = [part for part in parts if mark(part[0]) and any(s.sequence for s in part)]
        sets = sum(len({series.sequence for series in part} - {None}) > 1 for part in marked)
        if len(marked) > 1 and sets >= sets_needed:
            return parts
    return [found]


def _case(series: Series) -> str:
    """A file's name without what the converter or nnU-Net added to tell the sequence."""
    name = _BIDS_DETAIL.sub("", stem(series.source))
    if series.description != stem(series.source):
        name = words(name).replace(words(series.description), series.sequence or "")
    return CHANNEL.sub("", name)


def _own_words(text: str, numbers: bool = True) -> str:
    """The words that do not describe an image, and so may stand for a patient."""
    kept = (w for w in words(text).split() if not (_PLAIN_WORD.fullmatch(w) or name_file(w)))
    return " ".join(word for word in kept if numbers or not re.fullmatch(r"\d{1,4}", word))


def _visit(name: str) -> str:
    return "".join(_VISIT.findall(words(name))).replace(" ", "")


def shared_name(part: list[Series]) -> str:
    """What the files of a study have in common, to name one that has no folder of its own."""
    names = [re.split(r"(?<=[-_ .])", f"{CHANNEL.sub('', stem(s.source))}_") for s in part]
    pieces = [piece for piece in names[0] if all(piece in name for name in names)]
    return "".join(piece for piece in pieces if not name_file(piece)).strip("-_ .") or "study"
