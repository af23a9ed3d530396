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


def bounding_box(mask: np.ndarray) -> Box | None:
    """The smallest box around a 3D mask, or None if it is empty."""
    plane = mask.any(0)
    spans = [np.flatnonzero(line) for line in (mask.any((1, 2)), plane.any(1), plane.any(0))]
    return tuple(slice(int(s[0]), int(s[-1]) + 1) for s in spans) if spans[0].size else None


def grown(box: Box, margin: int, shape: Shape) -> Box:
    """The box with a margin, as far as an array of this shape allows."""
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, limit))
        for side, limit in zip(box, shape, strict=True)
    )


def union(first: Box, second: Box) -> Box:
    pairs = zip(first, second, strict=True)
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)


def intersection(first: Box, second: Box) -> Box:
    pairs = zip(first, second, strict=True)
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def shifted(box: Box, frame: Box) -> Box:
    """A box that was counted from the corner of `frame`, counted from the array's."""
    return box_at((a.start + b.start for a, b in zip(box, frame, strict=True)), shape_of(box))


def relative(box: Box, frame: Box) -> Box:
    """The box, counted from the corner of `frame`."""
    return box_at((a.start - b.start for a, b in zip(box, frame, strict=True)), shape_of(box))
