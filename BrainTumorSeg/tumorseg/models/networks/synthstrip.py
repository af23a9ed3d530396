"""SynthStrip's U-Net (Hoopes et al. 2022), under the parameter names of its checkpoint."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, leaky_relu, max_pool3d

SLOPE = 0.2


class Unit(nn.Module):
    """A convolution and, unless it is the last, a leaky ReLU."""

    def __init__(self, inputs: int, outputs: int, last: bool = False) -> None:
        super().__init__()
        self.conv = nn.Conv3d(inputs, outputs, 3, padding=1)
        self.last = last

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x) if self.last else leaky_relu(self.conv(x), SLOPE)


def _level(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(Unit(inputs, width), Unit(width, width))


class SynthStrip(nn.Module):
    """Gives the signed distance to the brain's border in millimetres, negative inside."""

    def __init__(
        self, inputs: int, outputs: int, widths: Sequence[int] = (16, 32, 64, 64, 64, 64, 64)
    ) -> None:
        super().__init__()
        down, up = widths[:-1], widths[::-1]
        joined = [down[-1], *(a + b for a, b in pairwise(up))]
        self.encoder = nn.ModuleList(map(_level, [inputs, *down], down))
        self.decoder = nn.ModuleList(map(_level, joined, up[:-1]))
        self.remaining = _level(joined[-1], widths[0]).append(Unit(widths[0], outputs, last=True))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level in self.encoder:
            skips.append(level(x))
            x = max_pool3d(skips[-1], 2)
        for level in self.decoder:
            x = torch.cat([interpolate(level(x), scale_factor=2.0), skips.pop()], 1)
        return self.remaining(x)
