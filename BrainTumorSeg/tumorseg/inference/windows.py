"""Where the sliding windows lie, and how their voxels are weighted."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from tumorseg.boxes import Box, Shape, box_at, shape_of
from tumorseg.models.spec import ModelSpec

SIGMA = 1 / 8
LARGEST_FREE_WINDOW = 256
WHOLE_SIDES = (192, 320, 64)
"""SynthStrip's least and greatest side, and their step."""

Mirror = tuple[int, ...]


@dataclass(frozen=True)
class Tiling:
    """Windows of one shape that cover `area`, which may reach beyond the image."""

    area: Box
    window: Shape
    style: str
    overlap: float = 0.5

    def windows(self, mirror: Mirror = ()) -> list[Box]:
        """The windows, counted from the corner of `area`."""
        sides = zip(shape_of(self.area), self.window, strict=True)
        starts = [self._starts(*side, axis in mirror) for axis, side in enumerate(sides)]
        return [box_at(origin, self.window) for origin in itertools.product(*starts)]

    def _starts(self, size: int, side: int, mirrored: bool) -> list[int]:
        step, last = max(side * (1 - self.overlap), 1), size - side
        count = math.ceil(last / step) + 1
        if self.style != "monai":
            return [round(index * (last / max(count - 1, 1))) for index in range(count)]
        # MONAI steps from the first voxel, and its users mirror the image before they tile it.
        starts = [min(index * int(step), last) for index in range(count)]
        return [last - start for start in starts] if mirrored else starts

    def weights(self) -> np.ndarray:
        """A Gaussian that trusts the middle of a window more than its rim."""
        monai = self.style == "monai"
        k, j, i = (
            np.exp(-0.5 * ((np.arange(n) - ((n - 1) / 2 if monai else n // 2)) / (n * SIGMA)) ** 2)
            for n in self.window
        )
        weights = (k[:, None, None] * j[:, None]).astype(np.float32) * i.astype(np.float32)
        return np.maximum(weights, 1e-3) if monai else weights

    @property
    def voxels(self) -> int:
        """How many voxels go through the network in one pass."""
        return len(self.windows()) * math.prod(self.window)


def tile(spec: ModelSpec, box: Box, shape: Shape, free: bool) -> Tiling:
    """Cover a box of an image. If `free`, a model that takes any window gets one that fits."""
    window = (1, *spec.patch)[-3:]
    if spec.tiling == "whole":
        window = whole_window(shape)
    elif free and spec.any_window and len(spec.patch) == 3:
        sides = zip(shape_of(box), spec.strides, strict=True)
        window = tuple(min(_ceil(side, step), LARGEST_FREE_WINDOW) for side, step in sides)
    area = tuple(_around(*axis) for axis in zip(box, window, shape, strict=True))
    return Tiling(area, window, spec.tiling)


def whole_window(shape: Shape) -> Shape:
    """The one window in which SynthStrip sees an image."""
    least, greatest, step = WHOLE_SIDES
    return tuple(min(max(_ceil(side, step), least), greatest) for side in shape)


def _ceil(side: int, step: int) -> int:
    return -(-side // step) * step


def _around(span: slice, window: int, size: int) -> slice:
    """Widen a span to at least one window: into the image if there is room, else on both sides."""
    length = max(span.stop - span.start, window)
    if length > size:
        start = -((length - size) // 2)
    else:
        start = min(max((span.start + span.stop - length) // 2, 0), size - length)
    return slice(start, start + length)


def mirrors(spec: ModelSpec) -> list[Mirror]:
    """Every allowed flip, each followed by its opposite, so that any first few are unlike."""
    axes = [axis + 3 - len(spec.patch) for axis in spec.mirror_axes]
    subsets = (s for size in range(len(axes) + 1) for s in itertools.combinations(axes, size))
    pairs = ((subset, tuple(axis for axis in axes if axis not in subset)) for subset in subsets)
    return list(dict.fromkeys(itertools.chain.from_iterable(pairs)))


def passes(spec: ModelSpec) -> list[tuple[int, Mirror]]:
    """Every fold with every mirror, in an order that changes both at each step."""
    folds, flips = len(spec.weights), mirrors(spec)
    return [
        (fold, flips[(turn + fold) % len(flips)])
        for turn in range(len(flips))
        for fold in range(folds)
    ]
