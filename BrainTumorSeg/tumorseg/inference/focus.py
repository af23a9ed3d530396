"""Which windows `balanced` runs, and when it has seen enough of one."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import ndimage

from tumorseg.boxes import Shape, whole
from tumorseg.inference.postprocess import LIMITS, postprocess
from tumorseg.regions import Region

DOUBT = 0.1
"""A voxel whose first probability is above this is a finding."""
SURE = 0.05
"""The doubt that is left at a probability of 1: another fold may differ."""
LEAST_VOXELS = 2000
"""A smaller lesion counts as this large, so that specks do not draw all the passes."""
MARGINS = ((1.5, 0.1), (1.3, 0.06))
"""How near a limit a lesion is a close call, by a factor of its volume or in its probability:
before its passes are doubled, and before it gets all that it needs."""
CLOSE_STAKE = 4
"""The doubt of one such lesion."""
LEAST_STAKE = 0.025
"""The doubt within a window that earns it further passes."""
LEAST_GAIN = 0.006
"""What one more pass must be expected to take off the error, in the unit of the doubt."""
USUAL_WINDOW = 64**3
"""The two limits hold from this many voxels on, and shrink with a smaller window."""


def doubt(regions: Iterable[np.ndarray]) -> np.ndarray:
    """How much each voxel could still change the result, from the regions' first probabilities.

    It is greatest at a probability of a half. A voxel counts as its share of its region and of its
    lesion in equal parts, as it does in Dice and in lesion-wise Dice.
    """
    first, *others = regions
    return _doubled(reduce(np.add, map(_doubt, map(_halved, (first, *others)))), first.shape)


def close_calls(
    regions: Mapping[Region, np.ndarray], voxel_mm3: float, margin: tuple[float, float]
) -> np.ndarray:
    """The doubt of lesions so near a limit of post-processing that a pass could tip them over."""

    def kept(side: int) -> np.ndarray:
        limits = {
            region: replace(
                usual,
                volume_mm3=usual.volume_mm3 * margin[0] ** side,
                confidence=usual.confidence + side * margin[1],
            )
            for region, usual in LIMITS.items()
        }
        sampled = {region: values[::2, ::2, ::2] for region, values in regions.items()}
        return next(iter(postprocess(sampled, 8 * voxel_mm3, limits).masks.values()))

    lesions, _ = ndimage.label(kept(-1) & ~kept(1), np.ones((3, 3, 3)))
    stakes = CLOSE_STAKE / (8 * np.bincount(lesions.ravel())[1:])
    return _doubled(_painted(lesions, stakes), next(iter(regions.values())).shape)


def _painted(lesions: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.append(0, values).astype(np.float32)[lesions]


def _doubled(values: np.ndarray, shape: Shape) -> np.ndarray:
    return values.repeat(2, 2).repeat(2, 1).repeat(2, 0)[whole(shape)]


def _halved(values: np.ndarray) -> np.ndarray:
    even = np.pad(values, [(0, side % 2) for side in values.shape])
    corners = itertools.product((slice(0, None, 2), slice(1, None, 2)), repeat=3)
    return reduce(np.add, (even[corner] for corner in corners)) / 8


def _doubt(halved: np.ndarray) -> np.ndarray:
    lesions, _ = ndimage.label(halved > DOUBT, np.ones((3, 3, 3)))
    sizes = 8 * np.bincount(lesions.ravel(), halved.ravel())[1:]
    shares = (1 / np.maximum(sizes, LEAST_VOXELS) + 1 / max(sizes.sum(), LEAST_VOXELS)) / 2
    return halved * (4 * (1 - halved) + SURE) * _painted(lesions, shares)


def rounds(folds: int, passes: int) -> list[int]:
    """A window's passes at each chance to stop. Every fold is heard before the first."""
    doubling = (max(folds, 2) << turn for turn in itertools.count())
    return [*itertools.takewhile(lambda count: count < passes, doubling), passes]


def worth_a_visit(stake: float, window: Shape) -> bool:
    """`stake` is the doubt of the voxels that the window answers for."""
    return stake > LEAST_STAKE * _cost(window)


def worth_more(spread: float, done: int, wanted: int, passes: int, window: Shape) -> bool:
    """`spread` is the stake, each voxel multiplied by the standard deviation of its passes.

    The mean of n passes lies sqrt(1/n - 1/N) standard deviations from the mean of all N.
    """
    now, then = (math.sqrt(1 / count - 1 / passes) for count in (done, wanted))
    return spread * (now - then) / (wanted - done) > LEAST_GAIN * _cost(window)


def _cost(window: Shape) -> float:
    return min(math.prod(window) / USUAL_WINDOW, 1)
