"""Where `balanced` looks again, and when it has seen enough."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from tumorseg.boxes import Box, Shape, enclosing, grown
from tumorseg.inference.backend import Array

DOUBT = 0.2
"""A voxel whose first probability of tumour is above this is worth further passes."""
SAMPLING = 2
"""Findings are sought in every second voxel of each axis."""
LEAST_SAMPLES = 4
"""32 voxels: a third of the smallest component that post-processing keeps."""
MOST_FINDINGS = 40
CORE_MARGIN = 4
"""Voxels around a finding that further passes may change."""
CONTEXT_MARGIN = 4
"""Voxels beyond those, which the network sees but whose answers are not used."""
OVERLAP = 0.25
"""Of the windows of those passes: half of the usual, which needs fewer of them."""
TOLERANCE = 0.04
"""The share of a region's voxels that may change as the passes double: a Dice of 0.98."""
FEW_VOXELS = 50


def find_cores(doubtful: np.ndarray, shape: Shape, cost: Callable[[Box], int]) -> list[Box]:
    """Boxes around the findings in a sampled mask, joined where one costs no more than two."""
    labels, _ = ndimage.label(doubtful, np.ones((3, 3, 3)))
    sizes = np.bincount(labels[doubtful])[1:]
    cores = [
        grown(tuple(slice(s.start * SAMPLING, s.stop * SAMPLING) for s in box), CORE_MARGIN, shape)
        for box, size in zip(ndimage.find_objects(labels), sizes, strict=True)
        if size >= LEAST_SAMPLES
    ]
    if len(cores) > MOST_FINDINGS:
        return [enclosing(cores)]
    while pair := _cheaper_together(cores, cost):
        cores = [core for core in cores if core not in pair] + [enclosing(pair)]
    if len(cores) > 2 and cost(enclosing(cores)) <= sum(map(cost, cores)):
        return [enclosing(cores)]
    return cores


def _cheaper_together(cores: list[Box], cost: Callable[[Box], int]) -> tuple[Box, Box] | None:
    pairs = itertools.combinations([(core, cost(core)) for core in cores], 2)
    return next(
        ((a, b) for (a, one), (b, other) in pairs if cost(enclosing([a, b])) <= one + other), None
    )


def settled(before: Array, after: Array) -> bool:
    """Whether doubling the passes left each output's mask as it was.

    The mean of n passes lies as far from the mean of their first half as from the mean of
    infinitely many, so this change estimates what all further passes would change.
    """
    return all(
        int((old != new).sum()) <= max(TOLERANCE * int(new.sum()), FEW_VOXELS)
        for old, new in zip(before, after, strict=True)
    )
