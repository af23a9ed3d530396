"""The running mean of a model's answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tumorseg.boxes import Box
from tumorseg.inference.backend import Array, Backend
from tumorseg.inference.sweeps import to_probabilities
from tumorseg.models.spec import ModelSpec


@dataclass(frozen=True)
class Tally:
    """Weighted means that change in place, so that a pass touches only its own window."""

    spec: ModelSpec
    scores: Array
    probabilities: Array | None
    """Their mean, where the scores are logits."""
    variance: Array
    """Of the probabilities."""

    @classmethod
    def of(cls, scores: Array, backend: Backend) -> "Tally":
        """One answer for the whole image."""
        spec = backend.model.spec
        mean = to_probabilities(scores, spec, backend.xp) if spec.blend == "logits" else None
        return cls(spec, scores, mean, backend.zeros(*scores.shape))

    def moved(self, move: Callable[[Array], Array]) -> "Tally":
        """The same on another device."""
        mean = None if self.probabilities is None else move(self.probabilities)
        return Tally(self.spec, move(self.scores), mean, move(self.variance))

    def add(self, box: Box, scores: Array, part: Array, xp: Any) -> None:
        """`part` is the share that these scores have, at each voxel, of all its weight so far."""
        step = scores - self.scores[:, *box]
        self.scores[:, *box] += part * step
        if self.probabilities is not None:
            step = to_probabilities(scores, self.spec, xp) - self.probabilities[:, *box]
            self.probabilities[:, *box] += part * step
        step *= step
        step *= part
        step += self.variance[:, *box]
        xp.multiply(step, 1 - part, out=self.variance[:, *box])
