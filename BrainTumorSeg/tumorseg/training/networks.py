"""Networks for training: made from a recipe, and started from another's weights."""

from typing import Any

from torch import Tensor
from torch.nn.functional import interpolate

from tumorseg.errors import InputError
from tumorseg.models.networks.mednext import SIZES, MedNeXt
from tumorseg.models.networks.unet import UNet

Network = UNet | MedNeXt


def spelt_out(description: dict[str, Any]) -> dict[str, Any]:
    """The description with a MedNeXt's `size` replaced by what it stands for."""
    rest = dict(description)
    if (size := rest.pop("size", None)) and size not in SIZES:
        raise InputError(f"the recipe's network.size takes {', '.join(SIZES)}")
    return SIZES.get(size, {}) | rest


def build(description: dict[str, Any], inputs: int, outputs: int) -> Network:
    arguments = dict(description)
    family = arguments.pop("family", None)
    if family not in ("unet", "mednext"):
        raise InputError(f"this loop trains the network families unet and mednext, not {family}")
    try:
        if family == "unet":
            return UNet(inputs, outputs, **arguments)
        return MedNeXt(inputs, outputs, **arguments, auxiliary_heads=True)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"the recipe's network cannot be built: {error}") from error


def side_multiple(network: Network) -> int:
    """What the sides of a patch must be a multiple of."""
    if isinstance(network, UNet):
        return 2 ** (len(network.encoder.stages) - 1)
    return network.stem.stride[0] << network.levels


def inherit(network: Network, weights: dict[str, Tensor]) -> None:
    """Start from these weights. Smaller kernels are stretched, which is MedNeXt's UpKern."""
    for name, own in network.state_dict().items():
        if name in weights and weights[name].shape == own.shape:
            own.copy_(weights[name])
        elif name in weights:
            own.copy_(interpolate(weights[name].float(), own.shape[2:], mode="trilinear"))


def for_inference(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Half precision, without MedNeXt's auxiliary heads."""
    return {
        name: (value.half() if value.is_floating_point() else value).contiguous().cpu()
        for name, value in weights.items()
        if not name.startswith("out_") or name.startswith("out_0")
    }
