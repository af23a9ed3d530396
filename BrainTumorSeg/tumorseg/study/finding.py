"""Find the one study in a folder, without reading its voxels."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from tumorseg.errors import InputError
from tumorseg.sequences import Sequence
from tumorseg.study import scanning
from tumorseg.study.choosing import Look, rank, settle_names
from tumorseg.study.grouping import FoundStudy, group
from tumorseg.study.series import Identity, Series

_MOST_LISTED = 8


def inspect_study(folder: Path, look: Look | None = None) -> list[Series]:
    """Every image of the study in a folder. The best for each sequence is marked `chosen`."""
    return mark_chosen(find_study(folder), look)


def mark_chosen(study: FoundStudy, look: Look | None = None) -> list[Series]:
    found = settle_names(list(study.series), look, given=())
    best = [series for sequence in Sequence for series in rank(found, sequence)[:1]]
    return [replace(s, chosen=s in best and not s.problem) for s in found]


def find_study(path: Path, given: Collection[Series] = ()) -> FoundStudy:
    """The study in a folder, or that of a file. Among several, a given image says which."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    folder = path if path.is_dir() else path.parent
    found = scanning.scan(folder)
    studies = group(found, folder)
    if len(studies) > 1 and len(readable := [s for s in studies if not _is_wreck(s)]) == 1:
        # Files that cannot say whose they are must stop the run or be replaced, not be set aside.
        wrecks = tuple(s for study in studies if _is_wreck(study) for s in study.series)
        studies = [replace(readable[0], series=readable[0].series + wrecks)]
    files = {file.resolve() for series in given for file in series.files[:1]}
    if path.is_file():
        studies = _holding(studies, {path.resolve()})
    elif len(studies) > 1:
        studies = _holding(studies, files) or _at_the_top(studies, folder) or studies
    if len(studies) > 1:
        raise InputError(_ask_which(folder, studies))
    if path.is_file() and not studies:
        raise InputError(f"{path} is not an MRI image; give a folder, and unpack an archive first")
    if not found:
        raise InputError(f"{folder} holds no NIfTI, NRRD, MetaImage or DICOM images")
    return studies[0] if studies else FoundStudy(folder.name, folder, tuple(found))


def _is_wreck(study: FoundStudy) -> bool:
    return all(s.dicom_files and s.problem and s.identity == Identity() for s in study.series)


def _holding(studies: list[FoundStudy], files: set[Path]) -> list[FoundStudy]:
    return [
        study
        for study in studies
        if files and any(file.resolve() in files for s in study.series for file in s.files)
    ]


def _at_the_top(studies: list[FoundStudy], folder: Path) -> list[FoundStudy]:
    """Files in the folder itself are what was meant, whatever lies in "old" or "registered"."""
    top = [study for study in studies if study.folder == folder]
    named = {s.sequence for study in top for s in study.series if not s.dicom_files} - {None}
    return top if len(top) == 1 and len(named) > 1 else []


def _ask_which(folder: Path, studies: list[FoundStudy]) -> str:
    folders = [study.folder for study in studies]
    listed = []
    for number, study in enumerate(studies[:_MOST_LISTED], 1):
        first = next((s for s in study.series if s.sequence), study.series[0])
        own = sum(other.is_relative_to(study.folder) for other in folders) == 1
        sequences = [q.label for q in Sequence if rank(study.series, q)] or ["unnamed images"]
        option = f"--{first.sequence} " if first.sequence else ""
        where = study.folder if own else f"{option}{first.source}"
        listed.append(f"({number}) {', '.join(sequences)}: {where}")
    more = f"; and {len(studies) - len(listed)} more" if len(studies) > len(listed) else ""
    return (
        f"{folder} holds {len(studies)} studies, of different patients or dates: "
        f"{'; '.join(listed)}{more}. Which one? Give its folder, or add one of its images as "
        "listed; `tumorseg batch` runs them all"
    )
