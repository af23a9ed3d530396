"""Other ways to compute a MedNeXt's layers, where torch's own are slow to train."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv3d, conv_transpose3d, gelu, pad

Convolution = nn.Conv3d | nn.ConvTranspose3d


def use_fast_kernels(network: nn.Module, device: torch.device) -> None:
    """The weights and the answers stay the same."""
    on_cpu = device.type == "cpu"
    for layer in network.modules():
        if isinstance(layer, Convolution) and layer.groups > 1:
            layer.forward = partial(_by_planes if on_cpu else _dense, layer)  # type: ignore[method-assign]
        elif isinstance(layer, nn.GELU) and on_cpu:
            layer.forward = _gelu_along_memory  # type: ignore[method-assign,assignment]


def _dense(conv: Convolution, x: Tensor) -> Tensor:
    """A depthwise convolution as a diagonal dense one, which a GPU's matrix units can take."""
    diagonal = conv.weight * torch.eye(conv.groups, device=x.device)[..., None, None, None]
    convolve = conv_transpose3d if conv.transposed else conv3d
    return convolve(x, diagonal, conv.bias, conv.stride, tuple(map(int, conv.padding)))


def _by_planes(conv: Convolution, x: Tensor) -> Tensor:
    """A depthwise convolution as a sum of 2D ones, for which the CPU has tuned gradients."""
    kernel, stride, x = conv.weight, conv.stride[0], x.movedim(1, -1)
    if conv.transposed:
        spread = x.new_zeros(len(x), *(stride * (n - 1) + 1 for n in x.shape[1:4]), conv.groups)
        spread[:, ::stride, ::stride, ::stride] = x
        kernel, stride, x = kernel.flip(2, 3, 4), 1, spread
    depth, reach = x.shape[1], kernel.shape[2] // 2
    padded = pad(x, (0, 0) * 3 + (reach, reach))

    def plane(tap: int) -> Tensor:
        slices = padded[:, tap : tap + depth : stride].flatten(0, 1).movedim(-1, 1)
        bias = None if tap else conv.bias
        return conv2d(slices, kernel[:, :, tap], bias, stride, reach, groups=conv.groups)

    total = sum(map(plane, range(1, kernel.shape[2])), plane(0)).movedim(1, -1)
    # Flattening gives sides of 1 their usual strides, without which batch normalisation's gradient
    # is wrong.
    return total.flatten().view(len(x), -1, *total.shape[1:]).movedim(-1, 1)


def _gelu_along_memory(x: Tensor) -> Tensor:
    """Its gradient takes six times as long where the axes are not in the order of memory."""
    return gelu(x.movedim(1, -1)).movedim(-1, 1)
