"""The optimisers and their schedule."""

import math
from collections import defaultdict
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from tumorseg.training.recipe import Recipe

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NARROWEST = 16


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def orthogonalised(matrices: Tensor) -> Tensor:
    """Bring the singular values of a stack of matrices near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    x = x.bfloat16() if has_fast_bfloat16(x.device) else x
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised steps (Jordan et al. 2024), sized to match AdamW's.

    `torch.optim.Muon` takes matrices only; this one flattens convolution kernels.
    """

    def __init__(self, kernels: list[Tensor], lr: float, weight_decay: float) -> None:
        alike = defaultdict(list)
        for kernel in kernels:
            alike[kernel.shape].append(kernel)
        groups = [{"params": group} for group in alike.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            kernels = group["params"]
            gradients = torch.stack([kernel.grad for kernel in kernels]).flatten(2)
            state = self.state[kernels[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            momentum = state["momentum"].lerp_(gradients, 1 - MOMENTUM)
            steps = orthogonalised(gradients.lerp(momentum, MOMENTUM))
            size = 0.2 * group["lr"] * max(steps.shape[1:]) ** 0.5
            for kernel, step in zip(kernels, steps, strict=True):
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(step.reshape(kernel.shape), alpha=size)


def make_optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """AdamW, and under `muon` Muon for the wide kernels."""
    wide: list[Tensor] = []
    rest: list[Tensor] = []
    for weight in network.parameters():
        is_wide = weight.ndim > 2 and min(weight.shape[:2]) >= NARROWEST
        (wide if is_wide and recipe.optimiser == "muon" else rest).append(weight)
    groups = [
        {"params": [w for w in rest if w.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [w for w in rest if w.ndim <= 1], "weight_decay": 0.0},
    ]
    adam = torch.optim.AdamW(groups, recipe.learning_rate, fused=rest[0].is_cuda)
    return [adam, Muon(wide, recipe.learning_rate, recipe.weight_decay)] if wide else [adam]


def learning_rate(recipe: Recipe, fraction: float) -> float:
    """A linear warm-up, then a cosine."""
    peak, first, last = recipe.learning_rate, 1e-7, 1e-6
    if fraction < recipe.warm_up_share:
        return first + (peak - first) * fraction / recipe.warm_up_share
    cooled = (fraction - recipe.warm_up_share) / (1 - recipe.warm_up_share)
    return last + (peak - last) * (1 + math.cos(math.pi * cooled)) / 2
