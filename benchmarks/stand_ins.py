"""Models of the published sizes and layouts, for the network benchmark."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.harness import command, unpack

FULL_SIZE = {
    "features_per_stage": [32, 64, 128, 256, 320, 320],
    "kernel_sizes": [[3, 3, 3]] * 6,
    "strides": [[1, 1, 1]] + [[2, 2, 2]] * 5,
    "n_conv_per_stage": [2] * 6,
    "n_conv_per_stage_decoder": [2] * 5,
    "conv_bias": True,
    "norm_op_kwargs": {"eps": 1e-5, "affine": True},
    "nonlin_kwargs": {"inplace": True},
}
FOLDS_RECIPE = Path(__file__).with_name("five-folds.toml")
TRAINED_FOLDS = Path(__file__).parents[1] / "build" / "five-folds"
MONAI_NAMES = (
    *((f"enc_block_{i}.", f"enc_stages.{i}.") for i in range(4)),
    *((f"down_{i}.", f"down_blocks.{i}.") for i in range(4)),
    *((f"up_{i}.", f"up_blocks.{3 - i}.") for i in range(4)),
    *((f"dec_block_{i}.", f"dec_stages.{3 - i}.") for i in range(4)),
)


def _spec(**changes: Any) -> Any:
    from tumorseg.models.spec import ModelSpec

    usual = ModelSpec(
        name="stand-in",
        network={"family": "mednext"},
        weights=("fold_0.safetensors",),
        sequences=("t1", "t1c", "t2", "flair"),
        outputs=("WT", "TC", "ET"),
        activation="sigmoid",
        axes="kji",
        patch=(128, 128, 128),
        normalisation="nonzero_zscore",
    )
    return replace(usual, **changes)


def full_size_nnunet(folder: Path) -> None:
    """One seeded fold of the 31 million parameters that nnU-Net plans for BraTS."""
    import torch

    from tumorseg.models.building import nnunet
    from tumorseg.models.to_nnunet import write_plain_unet

    torch.manual_seed(0)
    weights = nnunet(4, 3, **FULL_SIZE).state_dict()
    write_plain_unet(_spec(), FULL_SIZE, "Instance", [weights], folder, "Dataset900_StandIn")


def five_folds(folder: Path) -> None:
    """Five folds of the built-in nnU-Net's layout, trained once and kept, with nnU-Net's window."""
    from tumorseg.models.loading import load_model
    from tumorseg.models.to_nnunet import write_nnunet_folder

    if not TRAINED_FOLDS.exists():
        with tempfile.TemporaryDirectory() as cases:
            unpack("train", Path(cases))
            command("train", cases, "--recipe", FOLDS_RECIPE, "-o", TRAINED_FOLDS)
    model = load_model(TRAINED_FOLDS)
    model = replace(model, spec=replace(model.spec, patch=(128, 128, 128)))
    write_nnunet_folder(model, folder, "Dataset900_StandIn")


def mednext_b5(folder: Path) -> None:
    """A seeded MedNeXt-B with kernel 5, blended as Maani et al. do."""
    import torch
    from safetensors.torch import save_file

    from tumorseg.models.networks.mednext import SIZES, MedNeXt
    from tumorseg.models.spec import write_spec

    torch.manual_seed(0)
    save_file(MedNeXt(4, 3, kernel=5, **SIZES["B"]).state_dict(), folder / "fold_0.safetensors")
    write_spec(folder, _spec(tiling="monai", blend="probabilities"))


def as_monai_mednext(folder: Path) -> Any:
    """MONAI's network with those weights. Its own down blocks are narrower than the paper's."""
    from monai.networks.blocks.mednext_block import MedNeXtDownBlock
    from monai.networks.nets.mednext import create_mednext
    from safetensors.torch import load_file

    network = create_mednext("B", in_channels=4, out_channels=3, kernel_size=5)
    for level, expansion in enumerate((3, 4)):
        network.down_blocks[level] = MedNeXtDownBlock(32 << level, 64 << level, expansion, 5, True)
    weights = load_file(folder / "fold_0.safetensors")
    for ours, theirs in MONAI_NAMES:
        weights = {name.replace(ours, theirs): tensor for name, tensor in weights.items()}
    network.load_state_dict(weights)
    return network.eval()
