"""Networks in torch: on a GPU with mixed precision, or on a CPU that OpenVINO cannot use."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tumorseg.inference.backend import Array, Backend
from tumorseg.inference.rewrites import for_cuda
from tumorseg.models.model import Model

FULL_BATCH_VOXELS = 4 * 128**3


class Eager(Backend):
    """With `on_host`, only one window at a time is on the device."""

    def __init__(
        self, model: Model, device: str, batched: bool = False, on_host: bool = False
    ) -> None:
        super().__init__(model)
        self._device = device
        self._half = device == "cuda"
        self._on_host = on_host or device == "cpu"
        self.name = f"torch, {device}, {'mixed precision' if self._half else 'float32'}"
        self.xp = np if self._on_host else torch
        self.batch_voxels = FULL_BATCH_VOXELS if batched else 0

    def put(self, array: np.ndarray) -> Array:
        return array if self._on_host else self._send(array)

    def get(self, array: Array) -> np.ndarray:
        return array if self._on_host else array.cpu().numpy()

    def zeros(self, *shape: int) -> Array:
        return super().zeros(*shape) if self._on_host else torch.zeros(shape, device=self._device)

    def run(self, fold: int, batch: Array) -> Array:
        windows = self._send(batch) if self._on_host else batch
        with torch.no_grad(), torch.autocast("cuda", enabled=self._half):
            logits = self._network(fold)(windows)
        logits = logits.to(torch.float32, memory_format=torch.contiguous_format)
        return logits.cpu().numpy() if self._on_host else logits

    def release(self) -> None:
        if self._device != "cpu":
            getattr(torch, self._device).empty_cache()

    def _send(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self._device)

    def _network(self, fold: int) -> nn.Module:
        key: Any = (self._device, fold)
        if key not in self.model.prepared:
            network = self.model.network(fold).to(self._device)
            self.model.prepared[key] = for_cuda(network) if self._half else network
        return self.model.prepared[key]
