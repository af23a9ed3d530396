from pathlib import Path

from safetensors.torch import load_file
from torch import nn

from tumorseg.models.networks.mednext import MedNeXt
from tumorseg.models.networks.unet import UNet
from tumorseg.models.spec import ModelSpec


def build_network(spec: ModelSpec, file: Path) -> nn.Module:
    options = dict(spec.network)
    family = {"unet": UNet, "mednext": MedNeXt}[options.pop("family")]
    network = family(len(spec.sequences), len(spec.outputs), **options)
    network.load_state_dict(load_file(file))
    return network.eval().requires_grad_(False)
