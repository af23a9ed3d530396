"""Windows through a network, each with its weight among its neighbours."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tumorseg.boxes import Box, intersection, relative, shape_of, whole
from tumorseg.inference.backend import Array, Backend
from tumorseg.inference.windows import Mirror, Tiling, mirrors
from tumorseg.models.spec import ModelSpec

BRAIN_BORDER_MM = 1

Tick = Callable[[float], None]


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


class Job(NamedTuple):
    """One pass of one window."""

    fold: int
    mirror: Mirror
    window: int
    """Its number in the tiling."""


class Answer(NamedTuple):
    """A job's scores, within the image."""

    box: Box
    scores: Array
    share: Array
    """Its weight at each voxel, where the windows of a whole pass add up to 1."""


class Sweeper:
    """Runs the windows of a tiling over an image."""

    def __init__(self, backend: Backend, image: np.ndarray, tiling: Tiling) -> None:
        self._backend, self._spec, self._tiling = backend, backend.model.spec, tiling
        self._box = whole(image.shape[1:])
        self._image = backend.put(image)
        self._windows = {mirror: tiling.windows(mirror) for mirror in mirrors(self._spec)}
        self.count = len(self._windows[()])
        self._covers: dict[tuple[int, ...], Array] = {}

    def sweep(self, tick: Tick) -> Array:
        """The scores of the first fold, not mirrored. `tick` hears the share that is done."""
        jobs = [Job(0, (), window) for window in range(self.count)]
        if self.count == 1:
            return self._scores(jobs)[0]
        total = self._backend.zeros(len(self._spec.outputs), *shape_of(self._box))
        for box, scores, share in self.answers(jobs, tick):
            total[:, *box] += scores * share
        return total

    def answers(self, jobs: list[Job], tick: Tick) -> Iterator[Answer]:
        """Run the jobs fold by fold, since a change of fold costs time."""
        size = max(self._backend.batch_voxels // math.prod(self._tiling.window), 1)
        done = 0
        for _, group in itertools.groupby(sorted(jobs), lambda job: job.fold):
            while batch := list(itertools.islice(group, size)):
                tick(done / len(jobs))
                for job, scores in zip(batch, self._scores(batch), strict=True):
                    place = job.window, job.mirror
                    yield Answer(self.box(*place), scores, self.share(*place))
                done += len(batch)

    def box(self, window: int, mirror: Mirror = ()) -> Box:
        """The part of the image within a window."""
        return intersection(self._windows[mirror][window], self._box)

    def share(self, window: int, mirror: Mirror = ()) -> Array:
        """The window's weight within its box."""
        layout = self._tiling.layout(mirror)
        if layout not in self._covers:
            self._covers[layout] = self._backend.zeros(*shape_of(self._box))
            for other in range(self.count):
                self._covers[layout][self.box(other, mirror)] += self._weights[self._part(other)]
        return self._weights[self._part(window)] / self._covers[layout][self.box(window, mirror)]

    @cached_property
    def _weights(self) -> Array:
        return self._backend.put(self._tiling.weights())

    def _part(self, window: int, mirror: Mirror = ()) -> Box:
        """Where the image lies in a window that is flipped so. Beyond it there are zeros."""
        part = relative(self.box(window), self._windows[()][window])
        return tuple(
            slice(side - span.stop, side - span.start) if axis in mirror else span
            for axis, (span, side) in enumerate(zip(part, self._tiling.window, strict=True))
        )

    def _scores(self, jobs: list[Job]) -> list[Array]:
        xp, fold = self._backend.xp, jobs[0].fold
        flips = [[1 + axis for axis in job.mirror] for job in jobs]
        batch = self._backend.zeros(len(jobs), len(self._image), *self._tiling.window)
        for job, axes, window in zip(jobs, flips, batch, strict=True):
            part = self._part(job.window, job.mirror)
            window[:, *part] = xp.flip(self._image[:, *self.box(job.window, job.mirror)], axes)
        if len(self._spec.patch) == 2:
            logits = self._backend.run(fold, batch[:, :, 0])[:, :, None]
        else:
            logits = self._backend.run(fold, batch)
        turned = zip(map(xp.flip, logits, flips), jobs, strict=True)
        scores = [one[:, *self._part(job.window)] for one, job in turned]
        if self._spec.blend == "logits":
            return scores
        return [activate(one, self._spec.activation, xp) for one in scores]
