"""Sort DICOM slices into volumes, and read them. pydicom reads headers and GDCM, in ITK, pixels."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from tumorseg.study.dicom_frames import Frame, read_frames, read_tags
from tumorseg.study.formats import explained
from tumorseg.study.geometry import Grid, UnreadableError
from tumorseg.study.naming import Naming, name_from_tags, name_sequence, number
from tumorseg.study.series import Identity, Series, Slice

_WIDEST_BRIDGED_GAP_MM = 3.0
"""A gap up to this is no worse than the slices of a 2D scan; in a wider one a lesion may hide."""


def find_series(paths: Iterable[Path]) -> list[Series]:
    """The volumes that these files hold, whatever their order and their folders."""
    by_series: dict[Any, list[Frame]] = defaultdict(list)
    in_folder: dict[Path, set[str]] = defaultdict(set)
    frames = [frame for path in paths for frame in read_frames(path)]
    for frame in sorted(frames, key=lambda frame: not frame.series):
        neighbours = in_folder[frame.path.parent]
        if frame.series:
            neighbours.add(frame.series)
        # An image cut short before its UID is a lost slice of the one series around it.
        lost = len(neighbours) == 1 and frame.series is not None
        by_series[frame.series or (min(neighbours) if lost else frame.path.parent)].append(frame)
    found = [series for frames in by_series.values() for series in _describe_stacks(frames)]
    sharing = Counter(folder for s in found for folder in {file.parent for file in s.files})
    return [
        replace(s, source=s.source.parent)
        if s.slices
        and {f.parent for f in s.files} == {s.source.parent}
        and sharing[s.source.parent] == 1
        else s
        for s in found
    ]


def _describe_stacks(frames: list[Frame]) -> list[Series]:
    sound = [frame for frame in frames if not frame.problem]
    problem = next((frame.problem for frame in frames if frame.problem), "")
    stacks = [volume for stack in _parallel_stacks(sound) for volume in _repeats(stack)]
    return [_describe(stack, problem) for stack in stacks or [frames]]


def _parallel_stacks(frames: list[Frame]) -> list[list[Frame]]:
    """One series can hold several echoes, a phase image, or a picture of where it was planned."""
    stacks: list[list[Frame]] = []
    # The same slice in two files is a copy.
    for frame in {
        (f.instance, f.index, f.position, f.kind, f.size): f for f in frames[::-1]
    }.values():
        stack = next((stack for stack in stacks if frame.stacks_with(stack[0])), None)
        if stack is None:
            stacks.append(stack := [])
        stack.append(frame)
    return stacks


def _repeats(stack: list[Frame]) -> list[list[Frame]]:
    """Part a stack that was scanned twice in one series, as before and after contrast."""
    at_position = defaultdict(list)
    for frame in sorted(stack, key=lambda frame: (frame.number, frame.index)):
        at_position[frame.position].append(frame)
    if {len(frames) for frames in at_position.values()} != {2}:
        return [stack]
    return [list(repeat) for repeat in zip(*at_position.values(), strict=True)]


def _describe(stack: list[Frame], problem: str) -> Series:
    stack = sorted(stack, key=lambda frame: frame.height_mm)
    first = stack[0]
    tags = read_tags(first)
    series = Series(
        source=first.path,
        description=" ".join(str(tags["SeriesDescription"] or tags["ProtocolName"] or "").split()),
        naming=name_from_tags(tags) or name_sequence(first.path.parent.name),
        dicom_files=tuple(dict.fromkeys(frame.path for frame in stack)),
        modality=str(tags["Modality"] or "MR"),
        number=int(number(tags["SeriesNumber"])),
        derived="DERIVED" in (tags["ImageType"] or ()),
        identity=Identity.from_tags(tags),
        problem=problem,
    )
    if problem or tags["Modality"] == "SEG":
        return series
    try:
        return _with_geometry(series, stack)
    except UnreadableError as error:
        # A stray picture or a time series is no damage: it just is not one of the four.
        stray = len({frame.position for frame in stack}) * 3 <= len(stack) and first.position
        naming = Naming(other="a time series") if stray else series.naming
        return replace(series, problem=str(error), naming=naming)


def _with_geometry(series: Series, stack: list[Frame]) -> Series:
    first, last = stack[0], stack[-1]
    if not first.position:
        raise UnreadableError("states no position and orientation, so left and right are unknown")
    if len(stack) == 1:
        raise UnreadableError("is a single slice, not a volume")
    heights = np.array([frame.height_mm for frame in stack]) - first.height_mm
    count = _even_slice_count(heights)
    step = np.subtract(last.position, first.position) / (count - 1)
    places = heights / heights[-1] * (count - 1)
    astray_mm = [frame.position for frame in stack] - (first.position + np.outer(places, step))
    if np.abs(astray_mm).max() > 0.5:
        raise UnreadableError("has slices that are shifted against each other")
    in_plane = np.reshape(first.orientation, (2, 3)).T * first.spacing_mm
    grid = Grid((*first.size, count), np.column_stack([in_plane, step]), np.array(first.position))
    even = _is_even(heights)
    return replace(
        series,
        grid=grid,
        slices=tuple(
            Slice(frame.path, frame.index, index if even else float(places[index]), frame.rescale)
            for index, frame in enumerate(stack)
        ),
        remark=grid.remark if even else "has missing or uneven slices, which are interpolated",
    )


def _is_even(heights: np.ndarray) -> bool:
    even, step = np.linspace(0, heights[-1], len(heights), retstep=True)
    return bool(np.abs(heights - even).max() <= 0.1 * step)


def _even_slice_count(heights: np.ndarray) -> int:
    gaps = np.diff(heights)
    if gaps.min() < 0.01:
        raise UnreadableError("has several images at one position, so it is not one volume")
    if _is_even(heights):
        return len(heights)
    if gaps.max() > _WIDEST_BRIDGED_GAP_MM + 0.01:
        raise UnreadableError(
            f"has missing or unevenly spaced slices (steps of {gaps.min():.1f} to "
            f"{gaps.max():.1f} mm); export the whole series again"
        )
    return round(heights[-1] / np.median(gaps)) + 1


def read_voxels(slices: tuple[Slice, ...], grid: Grid) -> np.ndarray:
    """The kji voxels of a stack, rescaled as its headers say."""
    with explained():
        pixels = {path: _read_pixels(path) for path in dict.fromkeys(s.path for s in slices)}
        voxels = np.stack([s.rescaled(pixels[s.path][s.frame]) for s in slices])
    if voxels.ndim != 3:
        raise UnreadableError("holds colours, not one intensity per voxel")
    places = [s.place for s in slices]
    if places == list(range(grid.size[2])):
        return voxels
    wanted = np.interp(range(grid.size[2]), places, range(len(slices)))
    below = np.minimum(wanted.astype(int), len(slices) - 2)
    weight = (wanted - below).astype(np.float32)[:, None, None]
    return voxels[below] * (1 - weight) + voxels[below + 1] * weight


def _read_pixels(path: Path) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
