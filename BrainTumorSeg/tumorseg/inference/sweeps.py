"""One pass of one fold over part of an image, and the running mean of such passes."""

import math
from collections.abc import Callable
from typing import Any

from tumorseg.boxes import Box, intersection, relative, shape_of, whole
from tumorseg.inference.backend import Array, Backend
from tumorseg.inference.windows import Mirror, Tiling
from tumorseg.models.spec import ModelSpec

BRAIN_BORDER_MM = 1


def activate(logits: Array, activation: str, xp: Any) -> Array:
    """Probabilities from logits whose first axis is the outputs."""
    if activation == "softmax":
        powers = xp.exp(logits - xp.amax(logits, 0))
        return powers / powers.sum(0)
    if activation == "distance":
        logits = BRAIN_BORDER_MM - logits
    # The sigmoid, in a form that cannot overflow, and with no more copies than one.
    values = 0.5 * logits
    xp.tanh(values, out=values)
    values += 1
    values *= 0.5
    return values


def to_probabilities(scores: Array, spec: ModelSpec, xp: Any) -> Array:
    """Scores are what the model's maker averages: logits, or probabilities already."""
    return activate(scores, spec.activation, xp) if spec.blend == "logits" else scores


class Sweeper:
    """Blends the windows of a tiling into scores for `core`, a box of the image that they cover."""

    def __init__(self, backend: Backend, image: Array, tiling: Tiling, core: Box) -> None:
        self._backend, self._spec, self._tiling = backend, backend.model.spec, tiling
        self._core = relative(core, tiling.area)
        inside = intersection(tiling.area, whole(image.shape[1:]))
        self._image = backend.zeros(len(image), *shape_of(tiling.area))
        self._image[:, *relative(inside, tiling.area)] = image[:, *inside]
        self._weights = backend.put(tiling.weights()) if len(tiling.windows()) > 1 else None

    def sweep(self, fold: int, mirror: Mirror, tick: Callable[[float], None]) -> Array:
        """One pass. `tick` hears the share of it that is done."""
        windows = self._tiling.windows(mirror)
        if self._weights is None:
            return self._scores(fold, mirror, windows)[0][:, *self._core]
        total = self._backend.zeros(len(self._spec.outputs), *self._image.shape[1:])
        weight = self._backend.zeros(*self._image.shape[1:])
        batch = max(self._backend.batch_voxels // math.prod(self._tiling.window), 1)
        for start in range(0, len(windows), batch):
            tick(start / len(windows))
            some = windows[start : start + batch]
            for window, scores in zip(some, self._scores(fold, mirror, some), strict=True):
                total[:, *window] += scores * self._weights
                weight[window] += self._weights
        return total[:, *self._core] / weight[self._core]

    def _scores(self, fold: int, mirror: Mirror, windows: list[Box]) -> list[Array]:
        xp, axes = self._backend.xp, [1 + axis for axis in mirror]
        batch = xp.stack([xp.flip(self._image[:, *window], axes) for window in windows])
        if len(self._spec.patch) == 2:
            logits = self._backend.run(fold, batch[:, :, 0])[:, :, None]
        else:
            logits = self._backend.run(fold, batch)
        scores = [xp.flip(one, axes) for one in logits]
        if self._spec.blend == "logits":
            return scores
        return [activate(one, self._spec.activation, xp) for one in scores]


class Tally:
    """The mean of passes over one box, and how far their probabilities lie apart."""

    def __init__(self, backend: Backend, first: Array) -> None:
        self._spec, self._xp = backend.model.spec, backend.xp
        self.count = 0
        self._scores, self._sum, self._squares = backend.zeros(3, *first.shape)
        self.add(first)

    def add(self, scores: Array) -> None:
        probabilities = to_probabilities(scores, self._spec, self._xp)
        self.count += 1
        self._scores += scores
        self._sum += probabilities
        self._squares += probabilities**2

    @property
    def scores(self) -> Array:
        return self._scores / self.count

    @property
    def variance(self) -> Array:
        return abs(self._squares / self.count - (self._sum / self.count) ** 2)
