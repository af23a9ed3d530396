"""Changes to a torch network that leave its answer alone and make it faster on an NVIDIA card."""

import torch
from torch import Tensor, nn

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d)


class ChannelNorm(nn.Module):
    """Instance normalisation that keeps the channels last in memory.

    torch's own copies them first, and gives each channel one multiprocessor, so that at full
    resolution most of the card idles.
    """

    def __init__(self, norm: nn.InstanceNorm3d | nn.GroupNorm) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = norm.weight, norm.bias, norm.eps

    def forward(self, x: Tensor) -> Tensor:
        # The variance itself could overflow half precision.
        spread, mean = (part.float() for part in torch.std_mean(x, (2, 3, 4), correction=0))
        scale = self.weight * (spread**2 + self.eps).rsqrt()
        shift = self.bias - mean * scale
        with torch.autocast(x.device.type, enabled=False):
            shift, scale = (part.to(x.dtype)[..., None, None, None] for part in (shift, scale))
            return torch.addcmul(shift, x, scale)


def with_channel_norms(network: nn.Module) -> nn.Module:
    """Replace every normalisation that treats each channel of a window apart."""
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            instance = isinstance(child, nn.InstanceNorm3d) and not child.track_running_stats
            singly = isinstance(child, nn.GroupNorm) and child.num_groups == child.num_channels
            if (instance or singly) and child.affine:
                setattr(parent, name, ChannelNorm(child))  # type: ignore[arg-type]
    return network


def for_cuda(network: nn.Module) -> nn.Module:
    """Kernels in half precision with the channels last, as tensor cores take them."""
    for module in network.modules():
        if isinstance(module, CONVOLUTIONS):
            layout = torch.channels_last_3d if module.weight.ndim == 5 else torch.channels_last
            module.to(torch.float16, memory_format=layout)  # type: ignore[call-overload]
    return with_channel_norms(network)
