"""From a folder, or from files given one by one, to checked images."""

import itertools
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.sequences import Sequence
from tumorseg.study.checks import checked, require_distinct
from tumorseg.study.choosing import Look, rank, settle_names
from tumorseg.study.finding import find_study
from tumorseg.study.grouping import FoundStudy, conflict
from tumorseg.study.reading import read_series, series_at
from tumorseg.study.series import Series

_MOST_LISTED = 8


@dataclass(frozen=True)
class Study:
    """The sequences of one examination, each on its own grid: float32, finite, black at zero."""

    images: dict[Sequence, sitk.Image]
    sources: dict[Sequence, Path]
    warnings: tuple[str, ...] = ()
    reference: Path | None = None
    """A segmentation that lies with the images."""
    dicom_files: dict[Sequence, tuple[Path, ...]] = field(default_factory=dict)
    """For sequences read from DICOM, in the order of their slices."""
    titles: dict[Sequence, str] = field(default_factory=dict)
    """Names for logs and results, free of the folder names that a PACS gives its exports."""


class _Loaded(NamedTuple):
    series: Series
    image: sitk.Image
    warnings: list[str]


def load_study(
    folder: Path | FoundStudy | None,
    given: Mapping[Sequence, Path] | None = None,
    look: Look | None = None,
) -> Study:
    """Read a study. A sequence that is `given` replaces the folder's; `look` names by voxels."""
    stated = {q: series_at(Path(path), q.label) for q, path in (given or {}).items()}
    study = folder if isinstance(folder, FoundStudy | None) else find_study(folder, stated.values())
    found = settle_names(_not_given(study, stated.values()), look, stated) if study else []
    candidates = {q: [stated[q]] if q in stated else rank(found, q) for q in Sequence}
    candidates = {sequence: ranked for sequence, ranked in candidates.items() if ranked}
    if not candidates:
        raise InputError(_nothing_usable(study, found))
    with ThreadPoolExecutor() as pool:
        read = pool.map(_first_sound, candidates, candidates.values())
        loaded = dict(zip(candidates, read, strict=True))
    _require_one_examination({sequence: one.series for sequence, one in loaded.items()})
    images = {sequence: one.image for sequence, one in loaded.items()}
    require_distinct(images)
    warnings = [warning for one in loaded.values() for warning in one.warnings]
    return Study(
        images=images,
        sources={sequence: one.series.source for sequence, one in loaded.items()},
        warnings=(*warnings, *_left_out(found, complete=len(images) == len(Sequence))),
        reference=study.reference if study else None,
        dicom_files={q: one.series.dicom_files for q, one in loaded.items() if one.series.slices},
        titles={sequence: one.series.title for sequence, one in loaded.items()},
    )


def _not_given(study: FoundStudy, given: Iterable[Series]) -> list[Series]:
    """A file given as the T1c is not also the T1, whatever its name."""
    if study.problem:
        raise InputError(study.problem)
    taken = {(series.files[0].resolve(), series.volume) for series in given}
    return [s for s in study.series if (s.files[0].resolve(), s.volume) not in taken]


def _first_sound(sequence: Sequence, candidates: list[Series]) -> _Loaded:
    failures = {s: f"{sequence.label}: {s.title} {s.problem}" for s in candidates if s.problem}
    for series in (s for s in candidates if not s.problem):
        name = f"{sequence.label}: {series.title}"
        try:
            _require_mri_tags(series, name)
            image, warnings = checked(read_series(series, sequence.label), name)
        except InputError as error:
            failures[series] = str(error)
            continue
        if series.remark:
            warnings.append(f"{name} {series.remark}")
        if series.named_by_look:
            warnings.append(f"{name} was recognised from the image, since its name does not say")
        if others := [s.title for s in candidates if s is not series and s not in failures]:
            warnings.append(f"{name} was chosen over {', '.join(others)}")
        warnings += [f"{failure}. Used {series.title} instead" for failure in failures.values()]
        return _Loaded(series, image, warnings)
    raise InputError(failures[candidates[0]])


def _require_mri_tags(series: Series, name: str) -> None:
    if series.modality != "MR":
        raise InputError(f"{name} is {series.naming.other}; an MRI is needed")


def _require_one_examination(chosen: Mapping[Sequence, Series]) -> None:
    for one, other in itertools.combinations(chosen, 2):
        if conflict((chosen[one], chosen[other])):
            raise InputError(
                f"{one.label} and {other.label} are of different patients or dates; "
                "give the sequences of one examination"
            )


def _left_out(found: list[Series], complete: bool) -> list[str]:
    unnamed = [s for s in found if not s.naming and (not complete or (s.dicom_files and s.problem))]
    unfit = [] if complete else [s for s in found if s.sequence and s.naming.other]
    return [f"Left out: {_why_not(series)}" for series in (unfit + unnamed)[:_MOST_LISTED]]


def _why_not(series: Series) -> str:
    if series.naming.other:
        return f"{series.title} is {series.naming.other}"
    return f"{series.title} {series.problem or 'was not recognised as any sequence'}"


def _nothing_usable(study: FoundStudy | None, found: list[Series]) -> str:
    options = "--t1, --t1c, --t2 or --flair"
    if study is None:
        return f"Give a study's folder, or at least one of {options}"
    why = "; ".join(map(_why_not, found[:_MOST_LISTED])) or "it holds no images"
    return f"No T1, T1c, T2 or FLAIR in {study.folder} ({why}). Name them with {options}"
