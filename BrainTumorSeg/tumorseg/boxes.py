"""Boxes in an array, as tuples of slices."""

from collections.abc import Iterable

import numpy as np

Box = tuple[slice, ...]
Shape = tuple[int, ...]


def box_at(origin: Iterable[int], shape: Iterable[int]) -> Box:
    return tuple(slice(start, start + side) for start, side in zip(origin, shape, strict=True))


def whole(shape: Iterable[int]) -> Box:
    return tuple(slice(0, side) for side in shape)


def shape_of(box: Box) -> Shape:
    return tuple(side.stop - side.start for side in box)


def corner(box: Box) -> np.ndarray:
    """The index of the box's first voxel."""
    return np.array([side.start for side in box])


def bounding_box(mask: np.ndarray) -> Box:
    """The smallest box around the set voxels of a 3D mask; an empty box if there are none."""
    slices = _span(mask, (1, 2))
    shadow = np.asarray(mask[slices].any(axis=0))
    return slices, _span(shadow, (1,)), _span(shadow, (0,))


def _span(mask: np.ndarray, across: tuple[int, ...]) -> slice:
    found = np.flatnonzero(mask.any(axis=across))
    return slice(int(found[0]), int(found[-1]) + 1) if found.size else slice(0, 0)


def grown(box: Box, margin: int, shape: Shape) -> Box:
    """The box with a margin, as far as an array of this shape allows."""
    return tuple(
        slice(*(min(max(end, 0), limit) for end in (side.start - margin, side.stop + margin)))
        for side, limit in zip(box, shape, strict=True)
    )


def enclosing(boxes: Iterable[Box]) -> Box:
    return tuple(
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*boxes, strict=True)
    )


def intersection(first: Box, second: Box) -> Box:
    pairs = zip(first, second, strict=True)
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def shifted(box: Box, frame: Box) -> Box:
    """A box that was counted from the corner of `frame`, counted from the array's."""
    return box_at((a.start + b.start for a, b in zip(box, frame, strict=True)), shape_of(box))


def relative(box: Box, frame: Box) -> Box:
    """The box, counted from the corner of `frame`."""
    return box_at((a.start - b.start for a, b in zip(box, frame, strict=True)), shape_of(box))
