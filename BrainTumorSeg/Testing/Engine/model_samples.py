"""Small seeded models: in our format, and in the layouts that their makers publish."""

import json
import pickle
from collections import OrderedDict

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from safetensors.torch import save_file
from scipy import ndimage
from torch import nn

from tumorseg.devices import CPU
from tumorseg.inference.ensemble import pooled
from tumorseg.models.loading import load_model
from tumorseg.models.networks.mednext import MedNeXt
from tumorseg.models.networks.unet import UNet
from tumorseg.models.spec import ModelSpec, write_spec
from tumorseg.progress import silent
from tumorseg.sequences import Sequence

SEQUENCES = ("t1", "t1c", "t2", "flair")
REGIONS = {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [1, 3], "enhancing tumor": [3]}
CLASSES = {"background": 0, "edema": 1, "non-enhancing tumor": 2, "enhancing tumour": 3}
SMALL_UNET = {
    "family": "unet",
    "widths": [4, 8, 8],
    "kernels": [1, 3, 3],
    "encoder_depths": [1, 1, 1],
    "decoder_depths": [1, 1],
}
SMALL_MEDNEXT = {"family": "mednext", "blocks": [1] * 5, "expansions": [2] * 5, "width": 8}


@pytest.fixture(autouse=True)
def one_thread():
    """On networks this small, torch's threads only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def head(shape=(30, 38, 34), channels=4, seed=0):
    """Smooth noise in an ellipsoid with a hole, and zeros around it."""
    noise = np.random.default_rng(seed).standard_normal((channels, *shape))
    radii = sum(axis**2 for axis in np.ix_(*(np.linspace(-1.15, 1.1, side) for side in shape)))
    images = (100 + 150 * ndimage.gaussian_filter(noise, (0, 1.5, 1.5, 1.5))) * (radii < 1)
    return (images * (radii > 0.01)).astype(np.float32)


def seeded(build, seed=0):
    """A network whose outputs vary, and whose normalisations all do something."""
    torch.manual_seed(seed)
    network = build()
    for name, tensor in network.state_dict().items():
        if tensor.ndim > 1:
            nn.init.kaiming_normal_(tensor, a=0.8).mul_(4 if "seg_layers" in name else 1)
        elif tensor.is_floating_point():
            scale = name.endswith(("weight", "running_var"))
            nn.init.uniform_(tensor, *((0.7, 1.3) if scale else (-0.2, 0.2)))
    return network.eval().requires_grad_(False)


def own_model(folder, network=SMALL_UNET, folds=1, adjust=None, **fields):
    """A folder in our format. `adjust` may change each fold's network before it is saved."""
    usual = {
        "name": folder.name,
        "network": network,
        "weights": [f"fold_{fold}.safetensors" for fold in range(folds)],
        "sequences": SEQUENCES,
        "outputs": ("WT", "TC", "ET"),
        "activation": "sigmoid",
        "axes": "kji",
        "patch": (16, 24, 24),
        "normalisation": "brain_zscore",
    }
    spec = ModelSpec(**usual | fields)
    options = dict(network)
    family = {"unet": UNet, "mednext": MedNeXt}[options.pop("family")]
    folder.mkdir(parents=True, exist_ok=True)
    for fold, name in enumerate(spec.weights):
        built = seeded(lambda: family(len(spec.sequences), len(spec.outputs), **options), fold)
        if adjust:
            adjust(built, fold)
        save_file(built.state_dict(), folder / name)
    write_spec(folder, spec)
    return load_model(folder)


def threshold_model(folder, levels, channel=0, folds=1, **fields):
    """Output n is above 0.5 where the channel is above `levels[n]`, plus 0.1 for each fold."""

    def adjust(network, fold):
        for name, tensor in network.state_dict().items():
            tensor.fill_(name.endswith(("norm.weight", "running_var")))
        network.encoder.stages[0][0].convs[0].conv.weight[0, channel] = 1
        network.decoder.stages[-1].convs[0].conv.weight[0, 4] = 1
        network.decoder.seg_layers[-1].weight[:, 0] = 10
        network.decoder.seg_layers[-1].bias[:] = -10 * torch.tensor(levels) - fold

    return own_model(folder, folds=folds, adjust=adjust, **{"normalisation": "none"} | fields)


def nnunet_v2(
    folder,
    channels=("T1", "T1ce", "T2", "FLAIR"),
    labels=REGIONS,
    folds=(0,),
    patch=(16, 24, 24),
    spacing=(1.0, 1.0, 1.0),
    transpose=(0, 1, 2),
    residual=False,
    old_plans=False,
    batch_norm=False,
    masked=True,
    configuration="3d_fullres",
):
    """A folder as nnU-Net v2's trainer leaves it. Batch normalisation is absent from its plans."""
    from dynamic_network_architectures.architectures import unet

    rank, regions = len(patch), any(isinstance(value, list) for value in labels.values())
    kind = "ResidualEncoderUNet" if residual else "PlainConvUNet"
    sizes = {
        "n_stages": 3,
        "features_per_stage": [6, 12, 16],
        "kernel_sizes": [[1, 3, 3][-rank:], [3] * rank, [3] * rank],
        "strides": [[1] * rank, [1, 2, 2][-rank:], [2] * rank],
        "n_blocks_per_stage" if residual else "n_conv_per_stage": [1, 2, 2],
        "n_conv_per_stage_decoder": [1, 2],
        "conv_bias": True,
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "nonlin_kwargs": {"inplace": True},
    }
    classes = {
        "conv_op": f"torch.nn.modules.conv.Conv{rank}d",
        "norm_op": f"torch.nn.modules.instancenorm.InstanceNorm{rank}d",
        "dropout_op": None,
        "nonlin": "torch.nn.LeakyReLU",
    }
    architecture = {
        "network_class_name": f"dynamic_network_architectures.architectures.unet.{kind}",
        "arch_kwargs": sizes | classes,
        "_kw_requires_import": list(classes),
    }
    plan = {
        "data_identifier": "plans",
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": patch,
        "spacing": spacing,
        "normalization_schemes": ["ZScoreNormalization"] * len(channels),
        "use_mask_for_norm": [masked] * len(channels),
        **(_old_style(sizes) if old_plans else {"architecture": architecture}),
    }
    for what, order in (("data", 3), ("seg", 1), ("probabilities", 1)):
        plan[f"resampling_fn_{what}"] = "resample_data_or_seg_to_shape"
        options = {"is_seg": what == "seg", "order": order, "order_z": 0, "force_separate_z": None}
        plan[f"resampling_fn_{what}_kwargs"] = options
    plans = {
        "dataset_name": "Dataset001_Seeded",
        "plans_name": "nnUNetPlans",
        "image_reader_writer": "SimpleITKIO",
        "transpose_forward": transpose,
        "transpose_backward": np.argsort(transpose).tolist(),
        "label_manager": "LabelManager",
        "foreground_intensity_properties_per_channel": {n: {} for n in range(len(channels))},
        "configurations": {"parent": plan, configuration: {"inherits_from": "parent"}},
    }
    dataset = {"channel_names": dict(enumerate(channels)), "labels": labels}
    dataset |= {"file_ending": ".nii.gz"} | ({"regions_class_order": [2, 1, 3]} if regions else {})
    folder.mkdir(parents=True)
    (folder / "plans.json").write_text(json.dumps(plans))
    (folder / "dataset.json").write_text(json.dumps(dataset))

    def build():
        return getattr(unet, kind)(
            len(channels),
            num_classes=len(labels) - regions,
            conv_op=getattr(nn, f"Conv{rank}d"),
            norm_op=getattr(nn, f"{'Batch' if batch_norm else 'Instance'}Norm{rank}d"),
            nonlin=nn.LeakyReLU,
            **sizes,
        )

    for seed, fold in enumerate(folds):
        checkpoint = {
            "network_weights": seeded(build, seed).state_dict(),
            "trainer_name": "nnUNetTrainerOfSomeoneElse" if batch_norm else "nnUNetTrainer",
            "init_args": {"configuration": configuration, "device": torch.device("cpu")},
            "inference_allowed_mirroring_axes": tuple(range(rank)),
            "logging": {"mean_fg_dice": [np.float32(0.8)], "dice_per_class": [np.ones(3)]},
            "_best_ema": np.float64(0.8),
        }
        (folder / f"fold_{fold}").mkdir()
        torch.save(checkpoint, folder / f"fold_{fold}" / "checkpoint_final.pth")
    return folder


def _old_style(sizes):
    return {
        "UNet_class_name": "PlainConvUNet",
        "UNet_base_num_features": 6,
        "unet_max_num_features": 16,
        "conv_kernel_sizes": sizes["kernel_sizes"],
        "pool_op_kernel_sizes": sizes["strides"],
        "num_pool_per_axis": [1, 2, 2],
        "n_conv_per_stage_encoder": sizes["n_conv_per_stage"],
        "n_conv_per_stage_decoder": sizes["n_conv_per_stage_decoder"],
    }


class GenericUNet(nn.Module):
    """nnU-Net v1's network, under its names: two poolings, batch normalisation."""

    def __init__(self):
        super().__init__()

        def stack(*units):
            blocks = nn.Sequential(*(self._unit(*unit) for unit in units))
            return nn.Sequential(OrderedDict(blocks=blocks))

        def pair(inputs, width, stride=1):
            return nn.Sequential(stack((inputs, width, stride)), stack((width, width)))

        encoder = [stack((4, 6), (6, 6)), stack((6, 12, 2), (12, 12)), pair(12, 16, 2)]
        self.conv_blocks_context = nn.ModuleList(encoder)
        self.conv_blocks_localization = nn.ModuleList([pair(24, 12), pair(12, 6)])
        self.tu = nn.ModuleList(
            nn.ConvTranspose3d(*w, 2, 2, bias=False) for w in ((16, 12), (12, 6))
        )
        self.seg_outputs = nn.ModuleList(nn.Conv3d(width, 3, 1, bias=False) for width in (12, 6))

    @staticmethod
    def _unit(inputs, outputs, stride=1):
        conv, norm = nn.Conv3d(inputs, outputs, 3, stride, 1), nn.BatchNorm3d(outputs)
        return nn.Sequential(OrderedDict(conv=conv, instnorm=norm, lrelu=nn.LeakyReLU()))

    def forward(self, x):
        skips = [x := stage(x) for stage in self.conv_blocks_context]
        for up, stage, skip in zip(
            self.tu, self.conv_blocks_localization, skips[1::-1], strict=True
        ):
            x = stage(torch.cat([up(x), skip], 1))
        return self.seg_outputs[-1](x)


def nnunet_v1(folder, folds=2, build=GenericUNet):
    """A folder as nnU-Net v1 leaves it, with checkpoints in torch's format of that time."""
    stage = {
        "patch_size": np.array([16, 16, 16]),
        "current_spacing": np.ones(3),
        "pool_op_kernel_sizes": [[2, 2, 2]] * 2,
        "batch_size": np.int64(5),
    }
    plans = {
        "modalities": {0: "T1", 1: "T1ce", 2: "T2", 3: "FLAIR"},
        "normalization_schemes": OrderedDict((n, "nonCT") for n in range(4)),
        "use_mask_for_norm": OrderedDict((n, True) for n in range(4)),
        "transpose_forward": [np.int64(0), 1, 2],
        "plans_per_stage": {0: stage},
    }
    for fold in range(folds):
        (folder / f"fold_{fold}").mkdir(parents=True)
        weights = {f"module.{k}": v for k, v in seeded(build, fold).state_dict().items()}
        torch.save(
            {"state_dict": weights, "plot_stuff": ([np.float32(1)], [np.float64(2)]), "epoch": 1},
            folder / f"fold_{fold}" / "model_final_checkpoint.model",
            _use_new_zipfile_serialization=False,
        )
    (folder / "plans.pkl").write_bytes(pickle.dumps(plans, protocol=3))
    return folder


def biomedia_checkpoint(path, network):
    """A MedNeXt as BioMedIA's Lightning module saves it, with plain convolutions for heads."""
    weights = {
        f"model.{name}": t.transpose(0, 1) if name.endswith("conv_out.weight") else t
        for name, t in network.state_dict().items()
    }
    extras = {"hyper_parameters": {"paths": path.parent}, "pytorch-lightning_version": "2.0"}
    torch.save({"state_dict": weights | {"model.dummy_tensor": torch.ones(1)}} | extras, path)
    return path


def write_manifest(folder, **fields):
    (folder / "model.json").write_text(
        json.dumps({"format": "tumorseg-model", "version": 1} | fields)
    )


def study(images):
    return dict(zip(Sequence, map(sitk.GetImageFromArray, images), strict=True))


def estimate(model, images, quality, progress=silent):
    """The model's answer as an ensemble of its own, which is how a study gets `balanced`."""
    sequences = study(images)
    brain = sequences[Sequence.T1] != 0
    return pooled([model], sequences, brain, False, quality, CPU, progress).estimates[model]
