"""Of the images of one study, choose the best for each sequence."""

import math
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from tumorseg.sequences import Sequence
from tumorseg.study.formats import stem
from tumorseg.study.naming import Naming, words
from tumorseg.study.series import Series

Look = Callable[[Series], Sequence | None]
"""Tells the sequence from the voxels; None where it is not sure."""

_T1_WEIGHTED = (Sequence.T1, Sequence.T1C)
_WHOLE_BRAIN_MM = 110
_MOST_LOOKS = 12
_COPY = re.compile(r"( copy| \d\d?)+$")


def rank(found: Iterable[Series], sequence: Sequence) -> list[Series]:
    """The candidates for a sequence, best first and damaged last."""
    candidates = [s for s in found if s.sequence is sequence and not s.naming.other]
    names = {s: words(stem(s.source)) for s in candidates if not s.dicom_files}
    # "t2 (1).nii" may be of another day: the originals stay together, whichever is sharper.
    copies = {s for s, name in names.items() if _COPY.sub("", name) in {*names.values()} - {name}}
    return sorted(candidates, key=lambda s: (bool(s.problem), s in copies, _shortcomings(s)))


def _shortcomings(series: Series) -> tuple[float, ...]:
    spacing = series.spacing_mm or (math.inf,)
    coverage_mm = min(map(math.prod, zip(series.size, spacing, strict=False)), default=0)
    axial = series.grid is not None and abs(series.grid.axes[2, 2]) > 0.7 * spacing[2]
    return (
        coverage_mm < _WHOLE_BRAIN_MM,
        series.derived,
        series.naming.contrast_unknown,
        round(math.log(max(*spacing, 1.0), 1.5)) if series.grid else 0,
        not axial,
        round(math.prod(spacing), 2),
        -series.number,  # a series is repeated because the first attempt failed
        len(series.title),  # "t1.nii" before "t1 copy.nii" and "t1_n4.nii"
    )


def settle_names(
    found: list[Series], look: Look | None, given: Collection[Sequence]
) -> list[Series]:
    """Let the voxels name what the headers leave open, where that could change the choice."""
    found = _plain_t1_files(found, given)
    open_sequences = set(Sequence) - set(given)
    missing = {sequence for sequence in open_sequences if not rank(found, sequence)}
    doubtful = [
        series
        for series in sorted(found, key=_shortcomings)
        if not series.problem
        and (series.naming.contrast_unknown or not series.naming)
        and (open_sequences & {*_T1_WEIGHTED} if series.naming else missing)
    ]
    if look is None:
        return found
    settled = {series: _settled(series, look(series)) for series in doubtful[:_MOST_LOOKS]}
    return [settled.get(series, series) for series in found]


def _plain_t1_files(found: list[Series], given: Collection[Sequence]) -> list[Series]:
    """Beside a "t1c.nii", a lone "t1.nii" is the one without contrast. Scanners are less tidy."""
    unknown = [series for series in found if series.naming.contrast_unknown]
    stated = {series.sequence for series in found if not series.naming.contrast_unknown} | {*given}
    if len(unknown) != 1 or unknown[0].dicom_files or stated & {*_T1_WEIGHTED} != {Sequence.T1C}:
        return found
    return [replace(s, naming=Naming(Sequence.T1)) if s is unknown[0] else s for s in found]


def _settled(series: Series, seen: Sequence | None) -> Series:
    if seen is None or (series.naming and seen not in _T1_WEIGHTED):
        return series
    return replace(series, naming=Naming(seen), named_by_look=seen is not series.sequence)
