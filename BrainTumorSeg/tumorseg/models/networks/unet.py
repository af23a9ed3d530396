"""nnU-Net v2's plain U-Net, under the same parameter names, without importing nnunetv2."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Unit(nn.Module):
    """Convolution, batch normalisation and leaky ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm3d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.leaky_relu(self.norm(self.conv(x)), inplace=True)


class Stage(nn.Module):
    """The units at one resolution. The first carries the stride."""

    def __init__(self, inputs: int, outputs: int, kernel: int, depth: int, stride: int = 1) -> None:
        super().__init__()
        rest = (Unit(outputs, outputs, kernel) for _ in range(depth - 1))
        self.convs = nn.Sequential(Unit(inputs, outputs, kernel, stride), *rest)

    def forward(self, x: Tensor) -> Tensor:
        return self.convs(x)


class Encoder(nn.Module):
    """Halves the resolution at every stage but the first."""

    def __init__(
        self, inputs: int, widths: Sequence[int], kernels: Sequence[int], depths: Sequence[int]
    ) -> None:
        super().__init__()
        before = [inputs, *widths]
        self.stages = nn.ModuleList(
            nn.Sequential(Stage(before[s], widths[s], kernels[s], depths[s], 2 if s else 1))
            for s in range(len(widths))
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := stage(x) for stage in self.stages]


class Decoder(nn.Module):
    """Climbs back to full resolution, with a head at every stage. Lists run deepest first."""

    def __init__(
        self, outputs: int, widths: Sequence[int], kernels: Sequence[int], depths: Sequence[int]
    ) -> None:
        super().__init__()
        levels = range(len(widths) - 2, -1, -1)
        self.transpconvs = nn.ModuleList(
            nn.ConvTranspose3d(widths[s + 1], widths[s], 2, 2, bias=False) for s in levels
        )
        self.stages = nn.ModuleList(
            Stage(2 * widths[s], widths[s], kernels[s], depth)
            for s, depth in zip(levels, depths, strict=True)
        )
        self.seg_layers = nn.ModuleList(nn.Conv3d(widths[s], outputs, 1) for s in levels)

    def forward(self, skips: list[Tensor]) -> list[Tensor]:
        x = skips[-1]
        return [
            x := stage(torch.cat([up(x), skip], 1))
            for up, stage, skip in zip(self.transpconvs, self.stages, skips[-2::-1], strict=True)
        ]


class UNet(nn.Module):
    """A 3D `PlainConvUNet` with batch normalisation, which folds into the convolutions."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        widths: Sequence[int],
        kernels: Sequence[int],
        encoder_depths: Sequence[int],
        decoder_depths: Sequence[int],
    ) -> None:
        super().__init__()
        self.encoder = Encoder(inputs, widths, kernels, encoder_depths)
        self.decoder = Decoder(outputs, widths, kernels, decoder_depths)

    def forward(self, x: Tensor) -> Tensor:
        return self.decoder.seg_layers[-1](self.decoder(self.encoder(x))[-1])

    def pyramid(self, x: Tensor) -> list[Tensor]:
        """Logits at every resolution, finest first, for deep supervision."""
        features = self.decoder(self.encoder(x))
        return [head(f) for head, f in zip(self.decoder.seg_layers, features, strict=True)][::-1]
