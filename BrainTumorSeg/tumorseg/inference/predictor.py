"""The one predictor: any model, at any quality, on any back end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from tumorseg.boxes import Box
from tumorseg.devices import CPU, Device
from tumorseg.errors import InputError
from tumorseg.inference.backend import Backend
from tumorseg.inference.fallback import on_best_backend
from tumorseg.inference.framing import Frame, Scan
from tumorseg.inference.looks import Look, every_pass, one_pass, passes_in_doubt
from tumorseg.inference.sweeps import Tick, to_probabilities
from tumorseg.models.model import Model
from tumorseg.progress import Progress, silent

SingleLook = Literal["fast", "exhaustive"]
"""`balanced` follows the doubt of tumour regions, which is the ensemble's to find."""


@dataclass(frozen=True)
class Estimate:
    """One model's answer for `box` of the scan, outputs first. All outside it is background."""

    box: Box
    probabilities: np.ndarray
    variance: np.ndarray | None
    """Of each probability, between the folds, mirrors and windows of several passes."""
    passes: int
    """The most pairs of fold and mirror that any voxel got."""
    backend: str
    warnings: tuple[str, ...] = ()


def predict(
    model: Model,
    scan: Scan,
    quality: SingleLook = "fast",
    device: Device = CPU,
    progress: Progress = silent,
) -> Estimate:
    """Predict with one model: in one pass, or with every fold and every mirror."""
    return Predictor(model, Frame(model.spec, scan), quality, device).look(progress)


class Predictor:
    """One model on one scan. Between its looks, an ensemble can pool what is in doubt."""

    def __init__(self, model: Model, frame: Frame, quality: str, device: Device) -> None:
        self._model, self._device, self._exact = model, device, quality == "exhaustive"
        self._frame = frame
        self._warnings: dict[str, None] = {}

    def look(self, progress: Progress) -> Estimate:
        """All of `fast` or `exhaustive`, and the first pass of `balanced`."""
        return self._estimate(every_pass if self._exact else one_pass, progress)

    def look_again(self, doubt: np.ndarray, progress: Progress, once: bool = False) -> Estimate:
        """Further passes of `balanced`, for the doubt in its box. They spoil earlier estimates.

        With `once`, no window more than doubles its passes.
        """
        further = partial(passes_in_doubt, self._look, self._frame.spread(doubt), once)
        return self._estimate(further, progress)

    def _estimate(
        self, work: Callable[[Backend, np.ndarray, Tick], Look], progress: Progress
    ) -> Estimate:
        frame, spec = self._frame, self._model.spec
        tick = partial(progress, f"Predicting with {spec.name}")

        def attempt(backend: Backend) -> tuple[Look, str]:
            tick(0)
            return work(backend, frame.image, tick), backend.name

        (look, name), warnings = on_best_backend(self._model, self._device, self._exact, attempt)
        self._look = look
        self._warnings |= dict.fromkeys(warnings)
        probabilities = to_probabilities(frame.restore(look.scores), spec, np)
        if not np.isfinite(probabilities.sum()):
            raise InputError(f"the model {spec.name} gave values that are not numbers")
        tick(1)
        variance = frame.restore(look.tally.variance) if look.tally else None
        passes = max(*look.counts, 1)
        return Estimate(frame.box, probabilities, variance, passes, name, (*self._warnings,))
