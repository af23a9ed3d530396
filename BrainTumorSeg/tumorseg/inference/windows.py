"""Where the sliding windows lie, and how their voxels are weighted."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from tumorseg.boxes import Box, Shape, box_at, shape_of, shifted
from tumorseg.models.spec import ModelSpec

SIGMA = 1 / 8
OVERLAP = 0.5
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

    def windows(self, mirror: Mirror = ()) -> list[Box]:
        """The windows, in an order that keeps each near its place whatever the mirror."""
        sides = enumerate(zip(shape_of(self.area), self.window, strict=True))
        starts = [self._starts(*side, axis in self.layout(mirror)) for axis, side in sides]
        return [shifted(box_at(at, self.window), self.area) for at in itertools.product(*starts)]

    def layout(self, mirror: Mirror) -> Mirror:
        """The axes along which the windows move: MONAI's users mirror an image, then tile it."""
        return mirror if self.style == "monai" else ()

    def _starts(self, size: int, side: int, mirrored: bool) -> list[int]:
        step, last = max(side * (1 - OVERLAP), 1), size - side
        count = math.ceil(last / step) + 1
        if self.style != "monai":
            return [round(index * (last / max(count - 1, 1))) for index in range(count)]
        starts = [min(index * int(step), last) for index in range(count)]
        return [last - start for start in reversed(starts)] if mirrored else starts

    def weights(self) -> np.ndarray:
        """A Gaussian that trusts the middle of a window more than its rim."""
        monai = self.style == "monai"
        k, j, i = (
            np.exp(-0.5 * ((np.arange(n) - ((n - 1) / 2 if monai else n // 2)) / (n * SIGMA)) ** 2)
            for n in self.window
        )
        weights = (k[:, None, None] * j[:, None]).astype(np.float32) * i.astype(np.float32)
        return np.maximum(weights, 1e-3) if monai else weights


def tile(spec: ModelSpec, shape: Shape, free: bool) -> Tiling:
    """Cover an image. If `free`, a model that takes any window gets one that fits."""
    window = (1, *spec.patch)[-3:]
    if spec.tiling == "whole":
        window = whole_window(shape)
    elif free and spec.any_window and len(spec.patch) == 3:
        sides = zip(shape, spec.strides, strict=True)
        window = tuple(min(_ceil(side, step), LARGEST_FREE_WINDOW) for side, step in sides)
    area = tuple(_around(*axis) for axis in zip(window, shape, strict=True))
    return Tiling(area, window, spec.tiling)


def whole_window(shape: Shape) -> Shape:
    """The one window in which SynthStrip sees an image."""
    least, greatest, step = WHOLE_SIDES
    return tuple(min(max(_ceil(side, step), least), greatest) for side in shape)


def _ceil(side: int, step: int) -> int:
    return -(-side // step) * step


def _around(window: int, size: int) -> slice:
    """An axis of the image, widened on both sides to at least one window."""
    start = -(max(window - size, 0) // 2)
    return slice(start, start + max(window, size))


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
