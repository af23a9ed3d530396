"""The estimates of several models as one probability for each region."""

from collections.abc import Collection, Mapping
from functools import reduce

import numpy as np

from tumorseg.boxes import enclosing, relative, shape_of
from tumorseg.inference.predictor import Estimate
from tumorseg.models.model import Model
from tumorseg.regions import Region


class Pool:
    """`means` holds each region that has voters, within `box`, and is 0 outside any `brain`."""

    def __init__(
        self,
        estimates: Mapping[Model, Estimate],
        voters: Mapping[Region, list[Model]],
        brain: np.ndarray | None,
    ) -> None:
        self._voters = voters
        self.box = enclosing(estimate.box for estimate in estimates.values())
        self._kept = True if brain is None else brain[self.box]
        self.renew(estimates)

    def renew(self, estimates: Mapping[Model, Estimate]) -> None:
        """Take later estimates of the same models."""
        self.estimates = estimates
        self.means = {region: self._mean(region) for region in self._voters}

    def uncertainty(self) -> np.ndarray:
        """Twice the standard deviation within and between the models, where it is greatest."""
        variance = np.zeros(shape_of(self.box), np.float32)
        for region, mean in self.means.items():
            np.maximum(variance, self._mean_square(region) - mean**2, out=variance)
        return np.minimum(2 * np.sqrt(variance), 1) * self._kept

    def _mean(self, region: Region) -> np.ndarray:
        total = np.zeros(shape_of(self.box), np.float32)
        for model in self._voters[region]:
            estimate, outputs = self.estimates[model], model.spec.regions[region]
            total[relative(estimate.box, self.box)] += _sum(estimate.probabilities, outputs)
        total /= len(self._voters[region])
        total *= self._kept
        return total

    def _mean_square(self, region: Region) -> np.ndarray:
        total = np.zeros(shape_of(self.box), np.float32)
        for model in self._voters[region]:
            estimate, outputs = self.estimates[model], model.spec.regions[region]
            place = relative(estimate.box, self.box)
            total[place] += _sum(estimate.probabilities, outputs) ** 2
            if estimate.variance is not None:
                # Classes that trade voxels leave their sum alone, so take the variance of the rest.
                others = [i for i in range(len(model.spec.outputs)) if i not in outputs]
                total[place] += _sum(estimate.variance, outputs if len(outputs) == 1 else others)
        return total / len(self._voters[region])


def _sum(channels: np.ndarray, indices: Collection[int]) -> np.ndarray:
    return reduce(np.add, (channels[index] for index in indices))
