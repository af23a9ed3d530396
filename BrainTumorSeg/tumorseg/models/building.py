"""From a description and a file of weights to a network. Only listed classes are ever built."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tumorseg.errors import InputError
from tumorseg.models.checkpoints import UNUSED, Weights, read_weights
from tumorseg.models.extra import published_extra
from tumorseg.models.keymaps import from_biomedia, from_nnunet_v1, mednext_options
from tumorseg.models.networks.mednext import MedNeXt
from tumorseg.models.networks.synthstrip import SynthStrip
from tumorseg.models.networks.unet import UNet
from tumorseg.models.spec import ModelSpec

LARGEST_OPTION = 2048
ACTIVATIONS = {"LeakyReLU": nn.LeakyReLU, "ReLU": nn.ReLU, "GELU": nn.GELU}


def nnunet(
    inputs: int,
    outputs: int,
    strides: list[list[int]],
    residual: bool = False,
    norm: str = "Instance",
    nonlin: str = "LeakyReLU",
    **sizes: Any,
) -> nn.Module:
    """One of nnU-Net's two architectures; `sizes` are further keywords of its constructor."""
    with published_extra():
        from dynamic_network_architectures.architectures import unet

    flat = len(strides[0]) == 2
    norms = {
        "Instance": nn.InstanceNorm2d if flat else nn.InstanceNorm3d,
        "Batch": nn.BatchNorm2d if flat else nn.BatchNorm3d,
    }
    return (unet.ResidualEncoderUNet if residual else unet.PlainConvUNet)(
        input_channels=inputs,
        num_classes=outputs,
        n_stages=len(strides),
        strides=strides,
        conv_op=nn.Conv2d if flat else nn.Conv3d,
        norm_op=norms[norm],
        nonlin=ACTIVATIONS[nonlin],
        **{"conv_bias": True, "norm_op_kwargs": {"affine": True}, "nonlin_kwargs": {}} | sizes,
    )


def segresnet(
    inputs: int,
    outputs: int,
    init_filters: int = 16,
    blocks_down: tuple[int, ...] = (1, 2, 2, 4),
    blocks_up: tuple[int, ...] = (1, 1, 1),
) -> nn.Module:
    """MONAI's SegResNet; by default that of its BraTS bundle."""
    with published_extra():
        from monai.networks.nets import SegResNet

    return SegResNet(3, init_filters, inputs, outputs, blocks_down=blocks_down, blocks_up=blocks_up)


FAMILIES: dict[str, Callable[..., nn.Module]] = {
    "unet": UNet,
    "mednext": MedNeXt,
    "nnunet": nnunet,
    "segresnet": segresnet,
    "synthstrip": SynthStrip,
}


def build_network(spec: ModelSpec, file: Path) -> nn.Module:
    """The network with the file's weights, which must fit it exactly."""
    options = dict(spec.network)
    family, weights = options.pop("family"), read_weights(file)
    try:
        if (
            max(map(int, re.findall(r"(?<![.\d])\d+", json.dumps(options))), default=0)
            > LARGEST_OPTION
        ):
            raise ValueError(f"a size is above {LARGEST_OPTION}")
        if family == "nnunet":
            weights = from_nnunet_v1(weights)
        elif family == "mednext":
            options, weights = mednext_options(weights) | options, from_biomedia(weights)
        # On the meta device a wrong description costs no memory before it is found out.
        with torch.device("meta"):
            network = FAMILIES[family](len(spec.sequences), len(spec.outputs), **options)
    except (AssertionError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"cannot build a {family} network for {file}: {error!r}") from error
    if misfit := _misfit(network, weights):
        raise InputError(f"{file} does not fit the description of {spec.name}: {misfit}")
    singles = {name: tensor.to(torch.float32, copy=True) for name, tensor in weights.items()}
    network.load_state_dict(singles, strict=False, assign=True)
    return network.eval().requires_grad_(False)


def _misfit(network: nn.Module, weights: Weights) -> str | None:
    wanted = {name: t.shape for name, t in network.state_dict().items() if not UNUSED.search(name)}
    for name, shape in wanted.items():
        if name not in weights:
            return f"it lacks {name}"
        if weights[name].shape != shape:
            return f"{name} has the shape {tuple(weights[name].shape)}, not {tuple(shape)}"
    return next((f"the network has no {name}" for name in weights if name not in wanted), None)
