"""What the predictor needs of a processor."""

from typing import Any

import numpy as np

from tumorseg.models.model import Model

Array = Any
"""A numpy array or a torch tensor. The predictor uses only what both can do."""


class Backend:
    """Runs a model's folds. By default, images and sums are numpy arrays on the host."""

    name: str
    xp: Any = np
    """The module, numpy or torch, whose arrays `put` returns."""
    batch_voxels = 1 << 18
    """Windows go through the network together until they hold this many voxels."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def put(self, array: np.ndarray) -> Array:
        return array

    def get(self, array: Array) -> np.ndarray:
        return array

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape, np.float32)

    def run(self, fold: int, batch: Array) -> Array:
        """Logits in single precision for a batch of windows."""
        raise NotImplementedError

    def release(self) -> None:
        """Give working memory back, so that the next model can have it."""
