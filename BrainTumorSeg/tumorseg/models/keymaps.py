"""Other makers' parameter names and shapes, read as those of the networks that we build."""

import re
from typing import Any

from tumorseg.models.checkpoints import Weights

V1_NAMES = (
    (r"^conv_blocks_context\.(\d+)\.blocks\.(\d+)\.", r"encoder.stages.\1.0.convs.\2."),
    (r"^conv_blocks_context\.(\d+)\.(\d+)\.blocks\.0\.", r"encoder.stages.\1.0.convs.\2."),
    (r"^conv_blocks_localization\.(\d+)\.(\d+)\.blocks\.0\.", r"decoder.stages.\1.convs.\2."),
    (r"^tu\.", "decoder.transpconvs."),
    (r"^seg_outputs\.", "decoder.seg_layers."),
    (r"\.instnorm\.", ".norm."),
)


def from_nnunet_v1(weights: Weights) -> Weights:
    """Version 1's `Generic_UNet` as a `PlainConvUNet`. Version 2's weights pass unchanged."""
    mapped = {}
    for old, tensor in weights.items():
        name = old
        for pattern, replacement in V1_NAMES:
            name = re.sub(pattern, replacement, name)
        mapped[name] = tensor
        if old.startswith(("tu.", "seg_outputs.")) and old.endswith(".weight"):
            width = tensor.shape[1 if old.startswith("tu.") else 0]
            mapped.setdefault(name.removesuffix("weight") + "bias", tensor.new_zeros(width))
    return mapped


def from_biomedia(weights: Weights) -> Weights:
    """BioMedIA's MedNeXt ends in a plain convolution, where DKFZ's has a transposed one."""
    head = weights["out_0.conv_out.weight"]
    if len(head) == len(weights["stem.weight"]):
        return weights
    return weights | {"out_0.conv_out.weight": head.transpose(0, 1).contiguous()}


def mednext_options(weights: Weights) -> dict[str, Any]:
    """A MedNeXt's size and kernel, from the shapes of its weights."""
    levels = count(weights, r"down_(\d+)\.")
    stages = [
        *(f"enc_block_{level}" for level in range(levels)),
        "bottleneck",
        *(f"dec_block_{level}" for level in reversed(range(levels))),
    ]
    widening = [weights[f"{stage}.0.conv2.weight"].shape for stage in stages]
    return {
        "blocks": [count(weights, rf"{stage}\.(\d+)\.") for stage in stages],
        "expansions": [shape[0] // shape[1] for shape in widening],
        "kernel": weights["bottleneck.0.conv1.weight"].shape[-1],
        "width": len(weights["stem.weight"]),
    }


def count(weights: Weights, pattern: str) -> int:
    """How many different values the pattern's group takes at the start of the weights' names."""
    return len({found[1] for name in weights if (found := re.match(pattern, name))})


def norm_of(weights: Weights) -> str:
    """A trainer can choose batch normalisation without the plans' knowing."""
    return "Batch" if any(name.endswith("running_mean") for name in weights) else "Instance"
