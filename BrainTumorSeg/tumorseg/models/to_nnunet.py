"""One of our U-Nets as a folder that stock `nnUNetv2_predict` runs."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from tumorseg.errors import InputError
from tumorseg.models.building import nnunet
from tumorseg.models.checkpoints import Weights
from tumorseg.models.model import Model
from tumorseg.models.spec import ModelSpec
from tumorseg.regions import Region

TRAINER, PLANS, CONFIGURATION = "nnUNetTrainer", "nnUNetPlans", "3d_fullres"
FOLDER_NAME = f"{TRAINER}__{PLANS}__{CONFIGURATION}"
LABELS = {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [1, 3], "enhancing tumor": [3]}
PAINTED = [2, 1, 3]
"""Painted in this order, the regions give the labels of BraTS 2023."""


def write_nnunet_folder(model: Model, folder: Path, dataset: str) -> None:
    """Write plans, dataset and folds. nnU-Net normalises as we do only for stripped images."""
    spec = model.spec
    stated = (spec.network["family"], spec.outputs, spec.normalisation, spec.axes, spec.activation)
    if stated != ("unet", tuple(Region), "brain_zscore", "kji", "sigmoid"):
        raise InputError(f"{model.name} is not one of our U-Nets for WT, TC and ET")
    folds = (model.network(fold).state_dict() for fold in range(len(spec.weights)))
    write_plain_unet(spec, _sizes(spec.network), "Batch", folds, folder, dataset)


def write_plain_unet(
    spec: ModelSpec,
    sizes: dict[str, Any],
    norm: str,
    folds: Iterable[Weights],
    folder: Path,
    dataset: str,
) -> None:
    """The folder for a 3D `PlainConvUNet` of these constructor keywords."""
    description = {
        "channel_names": dict(enumerate(spec.sequences)),
        "labels": LABELS,
        "regions_class_order": PAINTED,
        "file_ending": ".nii.gz",
        "numTraining": 0,
        "licence": spec.licence,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (("dataset", description), ("plans", _plans(spec, sizes, norm, dataset))):
        (folder / f"{name}.json").write_text(json.dumps(content, indent=2), encoding="utf-8")
    stock = nnunet(len(spec.sequences), len(spec.outputs), norm=norm, **sizes)
    for fold, weights in enumerate(folds):
        # Loading and saving adds the second names under which nnU-Net expects each tensor.
        stock.load_state_dict(weights, strict=False)
        checkpoint = {
            "network_weights": stock.state_dict(),
            "trainer_name": TRAINER,
            "init_args": {"configuration": CONFIGURATION},
            "inference_allowed_mirroring_axes": spec.mirror_axes,
        }
        (folder / f"fold_{fold}").mkdir()
        torch.save(checkpoint, folder / f"fold_{fold}" / "checkpoint_final.pth")


def _sizes(network: dict[str, Any]) -> dict[str, Any]:
    return {
        "features_per_stage": network["widths"],
        "kernel_sizes": [[kernel] * 3 for kernel in network["kernels"]],
        "strides": [[2 if stage else 1] * 3 for stage in range(len(network["widths"]))],
        "n_conv_per_stage": network["encoder_depths"],
        "n_conv_per_stage_decoder": network["decoder_depths"],
        "conv_bias": False,
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "nonlin_kwargs": {"inplace": True},
    }


def _plans(spec: ModelSpec, sizes: dict[str, Any], norm: str, dataset: str) -> dict[str, Any]:
    channels = len(spec.sequences)
    imported = {
        "conv_op": "torch.nn.modules.conv.Conv3d",
        "norm_op": f"torch.nn.{norm}Norm3d",
        "dropout_op": None,
        "nonlin": "torch.nn.LeakyReLU",
    }
    configuration = {
        "data_identifier": f"{PLANS}_{CONFIGURATION}",
        "preprocessor_name": "DefaultPreprocessor",
        "batch_size": 2,
        "batch_dice": False,
        "patch_size": spec.patch,
        "spacing": spec.spacing_mm,
        "normalization_schemes": ["ZScoreNormalization"] * channels,
        "use_mask_for_norm": [True] * channels,
        "architecture": {
            "network_class_name": "dynamic_network_architectures.architectures.unet.PlainConvUNet",
            "arch_kwargs": {"n_stages": len(sizes["strides"]), **sizes, **imported},
            "_kw_requires_import": list(imported),
        },
    }
    for what, order in (("data", 3), ("seg", 1), ("probabilities", 1)):
        configuration[f"resampling_fn_{what}"] = "resample_data_or_seg_to_shape"
        configuration[f"resampling_fn_{what}_kwargs"] = {
            "is_seg": what == "seg",
            "order": order,
            "order_z": 0,
            "force_separate_z": None,
        }
    return {
        "dataset_name": dataset,
        "plans_name": PLANS,
        "image_reader_writer": "SimpleITKIO",
        "transpose_forward": [0, 1, 2],
        "transpose_backward": [0, 1, 2],
        "label_manager": "LabelManager",
        "foreground_intensity_properties_per_channel": {index: {} for index in range(channels)},
        "configurations": {CONFIGURATION: configuration},
    }
