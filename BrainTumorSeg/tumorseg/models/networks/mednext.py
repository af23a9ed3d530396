"""MedNeXt (Roy et al. 2023), under the parameter names of DKFZ's checkpoints."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor, nn
from torch.nn.functional import pad

Norm = Literal["group", "batch"]

SIZES = {
    "S": {"blocks": (2,) * 9, "expansions": (2,) * 9},
    "B": {"blocks": (2,) * 9, "expansions": (2, 3, 4, 4, 4, 4, 4, 3, 2)},
    "M": {"blocks": (3, 4, 4, 4, 4, 4, 4, 4, 3), "expansions": (2, 3, 4, 4, 4, 4, 4, 3, 2)},
    "L": {"blocks": (3, 4, 8, 8, 8, 8, 8, 4, 3), "expansions": (3, 4, 8, 8, 8, 8, 8, 4, 3)},
}


class Block(nn.Module):
    """Depthwise convolution, normalisation and a pointwise expansion, plus the input."""

    def __init__(self, inputs: int, outputs: int, expansion: int, kernel: int, norm: Norm) -> None:
        super().__init__()
        self.conv1 = self.depthwise(inputs, kernel)
        self.norm = nn.GroupNorm(inputs, inputs) if norm == "group" else nn.BatchNorm3d(inputs)
        self.conv2 = nn.Conv3d(inputs, expansion * inputs, 1)
        self.act = nn.GELU()
        self.conv3 = nn.Conv3d(expansion * inputs, outputs, 1)

    def depthwise(self, width: int, kernel: int) -> nn.Module:
        return nn.Conv3d(width, width, kernel, 1, kernel // 2, groups=width)

    def branch(self, x: Tensor) -> Tensor:
        return self.conv3(self.act(self.conv2(self.norm(self.conv1(x)))))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class Down(Block):
    """Halves the resolution and doubles the width."""

    def __init__(self, inputs: int, expansion: int, kernel: int, norm: Norm) -> None:
        super().__init__(inputs, 2 * inputs, expansion, kernel, norm)
        self.res_conv = nn.Conv3d(inputs, 2 * inputs, 1, 2)

    def depthwise(self, width: int, kernel: int) -> nn.Module:
        return nn.Conv3d(width, width, kernel, 2, kernel // 2, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        return self.res_conv(x) + self.branch(x)


class Up(Block):
    """Doubles the resolution and halves the width."""

    def __init__(self, inputs: int, expansion: int, kernel: int, norm: Norm) -> None:
        super().__init__(inputs, inputs // 2, expansion, kernel, norm)
        self.res_conv = nn.ConvTranspose3d(inputs, inputs // 2, 1, 2)

    def depthwise(self, width: int, kernel: int) -> nn.Module:
        return nn.ConvTranspose3d(width, width, kernel, 2, kernel // 2, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        # Both branches give 2n - 1 voxels; the published weights expect the missing plane first.
        return pad(self.res_conv(x) + self.branch(x), (1, 0) * 3)


class Head(nn.Module):
    """Features to logits."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv_out = nn.ConvTranspose3d(inputs, outputs, stride, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv_out(x)


class MedNeXt(nn.Module):
    """`blocks` and `expansions` list the encoder's stages, the bottleneck and the decoder's.

    The defaults are the published network. With `stride` 2 the stem halves the resolution and the
    last head restores it, for an eighth of the arithmetic. Only training needs `auxiliary_heads`.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        blocks: Sequence[int],
        expansions: Sequence[int],
        kernel: int = 3,
        width: int = 32,
        stride: int = 1,
        norm: Norm = "group",
        auxiliary_heads: bool = False,
    ) -> None:
        super().__init__()
        self.levels = len(blocks) // 2

        def stage(position: int, channels: int) -> nn.Sequential:
            shape = (channels, channels, expansions[position], kernel, norm)
            return nn.Sequential(*(Block(*shape) for _ in range(blocks[position])))

        self.stem = nn.Conv3d(inputs, width, 3 * stride - 2, stride, stride - 1)
        self.bottleneck = stage(self.levels, width << self.levels)
        self.out_0 = Head(width, outputs, stride)
        for level in range(self.levels):
            channels, back = width << level, -1 - level
            self.add_module(f"enc_block_{level}", stage(level, channels))
            self.add_module(f"down_{level}", Down(channels, expansions[level + 1], kernel, norm))
            self.add_module(f"up_{level}", Up(2 * channels, expansions[back], kernel, norm))
            self.add_module(f"dec_block_{level}", stage(back, channels))
            if auxiliary_heads:
                self.add_module(f"out_{level + 1}", Head(2 * channels, outputs))

    def features(self, x: Tensor) -> list[Tensor]:
        """The decoder's features, finest first."""
        part = self.get_submodule
        x = self.stem(x)
        skips = []
        for level in range(self.levels):
            skips.append(part(f"enc_block_{level}")(x))
            x = part(f"down_{level}")(skips[-1])
        decoded = [self.bottleneck(x)]
        for level in reversed(range(self.levels)):
            joined = skips.pop() + part(f"up_{level}")(decoded[-1])
            decoded.append(part(f"dec_block_{level}")(joined))
        return decoded[::-1]

    def forward(self, x: Tensor) -> Tensor:
        return self.out_0(self.features(x)[0])

    def pyramid(self, x: Tensor) -> list[Tensor]:
        """Logits at every resolution, finest first, for deep supervision."""
        return [self.get_submodule(f"out_{i}")(f) for i, f in enumerate(self.features(x))]
