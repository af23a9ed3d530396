"""The one predictor: any model, at any quality, on any back end."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tumorseg.boxes import Box, grown, whole
from tumorseg.devices import CPU, Device
from tumorseg.errors import InputError
from tumorseg.inference import focus
from tumorseg.inference.backend import Array, Backend
from tumorseg.inference.fallback import on_best_backend
from tumorseg.inference.framing import Frame, Scan
from tumorseg.inference.sweeps import Sweeper, Tally, to_probabilities
from tumorseg.inference.windows import Tiling, passes, tile
from tumorseg.models.model import Model
from tumorseg.models.spec import BACKGROUND
from tumorseg.progress import Progress, portion, silent

FIRST_LOOK_SHARE = 0.4


@dataclass(frozen=True)
class Estimate:
    """One model's answer for `box` of the scan, outputs first. All outside it is background."""

    box: Box
    probabilities: np.ndarray
    variance: np.ndarray
    """Of each probability, between the folds and mirrors that were run."""
    passes: int
    """The most pairs of fold and mirror that any voxel got."""
    backend: str
    warnings: tuple[str, ...] = ()


def predict(
    model: Model,
    scan: Scan,
    quality: str = "balanced",
    device: Device = CPU,
    progress: Progress = silent,
) -> Estimate:
    """Predict with one model.

    `fast` is one pass and `exhaustive` every fold with every mirror. `balanced` follows one pass
    with further ones around what it found, until the masks stop changing.
    """
    frame = Frame(model.spec, scan)

    def attempt(backend: Backend) -> Estimate:
        run = Run(backend, frame.image, quality, progress)
        if frame.resampled:
            probabilities = to_probabilities(frame.restore(backend.get(run.scores)), model.spec, np)
        else:
            probabilities = to_probabilities(run.scores, model.spec, backend.xp)
            probabilities = frame.restore(backend.get(probabilities))
        variance = frame.restore(backend.get(run.variance))
        return Estimate(frame.box, probabilities, variance, run.passes, backend.name)

    estimate, warnings = on_best_backend(model, device, quality == "exhaustive", attempt)
    if not np.isfinite(estimate.probabilities.sum()):
        raise InputError(f"the model {model.name} gave values that are not numbers")
    return replace(estimate, warnings=warnings)


class Run:
    """The passes of one model over one image, which are made on construction."""

    def __init__(
        self, backend: Backend, image: np.ndarray, quality: str, progress: Progress
    ) -> None:
        self._backend, self._spec = backend, backend.model.spec
        self._image, self._shape = backend.put(image), image.shape[1:]
        self._exhaustive = quality == "exhaustive"
        self._plan = passes(self._spec)[: 1 if quality == "fast" else None]
        if self._exhaustive:
            self._plan.sort()  # A change of fold costs time, and here the order changes nothing.
        self._stage = f"Predicting with {self._spec.name}"
        share = 1 / len(self._plan) if quality != "balanced" else FIRST_LOOK_SHARE
        self.passes = 1
        self.scores = self._first_look(portion(progress, 0, share))
        self.variance = backend.zeros(*self.scores.shape)
        if len(self._plan) > 1:
            cores = [whole(self._shape)] if self._exhaustive else self._findings()
            ends = np.linspace(share, 1, len(cores) + 1).tolist()
            for core, start, end in zip(cores, ends, ends[1:], strict=False):
                self._look_again(core, portion(progress, start, end))
        progress(self._stage, 1)

    def _tiling(self, core: Box) -> Tiling:
        """Further passes use the window of the training, in which a network answers best."""
        seen = grown(core, focus.CONTEXT_MARGIN, self._shape)
        tiling = tile(self._spec, seen, self._shape, free=False)
        return tiling if self._exhaustive else replace(tiling, overlap=focus.OVERLAP)

    def _first_look(self, progress: Progress) -> Array:
        progress(self._stage, 0)
        box = whole(self._shape)
        tiling = tile(self._spec, box, self._shape, free=not self._exhaustive)
        sweeper = Sweeper(self._backend, self._image, tiling, box)
        return sweeper.sweep(*self._plan[0], lambda done: progress(self._stage, done))

    def _foreground(self, scores: Array) -> Array:
        """The probabilities of all outputs but the background."""
        kept = [index for index, name in enumerate(self._spec.outputs) if name != BACKGROUND]
        return to_probabilities(scores, self._spec, self._backend.xp)[kept]

    def _findings(self) -> list[Box]:
        step = focus.SAMPLING
        doubtful = (self._foreground(self.scores[:, ::step, ::step, ::step]) > focus.DOUBT).any(0)
        return focus.find_cores(
            self._backend.get(doubtful), self._shape, lambda core: self._tiling(core).voxels
        )

    def _look_again(self, core: Box, progress: Progress) -> None:
        sweeper = Sweeper(self._backend, self._image, self._tiling(core), core)
        tally = Tally(self._backend, self.scores[:, *core])
        # Every fold is heard before the first chance to stop.
        check_at = max(len(self._spec.weights), 2)
        before = None
        for index, (fold, mirror) in enumerate(self._plan[1:]):
            if tally.count == check_at // 2:
                before = self._foreground(tally.scores) > 0.5
            part = portion(progress, *(n / (len(self._plan) - 1) for n in (index, index + 1)))
            part(self._stage, 0)
            tally.add(sweeper.sweep(fold, mirror, partial(part, self._stage)))
            if tally.count == check_at and not self._exhaustive:
                if focus.settled(before, self._foreground(tally.scores) > 0.5):
                    break
                check_at *= 2
        self.scores[:, *core], self.variance[:, *core] = tally.scores, tally.variance
        self.passes = max(self.passes, tally.count)
