"""The folders that nnU-Net writes, versions 1 and 2, as the fields of a `ModelSpec`."""

import warnings
from pathlib import Path
from typing import Any

from tumorseg.errors import InputError
from tumorseg.models.checkpoints import Weights, read_checkpoint, read_pickle, weights_of
from tumorseg.models.extra import published_extra
from tumorseg.models.keymaps import count, from_nnunet_v1, mednext_options, norm_of
from tumorseg.models.meanings import outputs_named, sequences_named
from tumorseg.models.spec import read_json

CHECKPOINTS = (
    *("checkpoint_final.pth", "checkpoint_best.pth"),
    *("model_final_checkpoint.model", "model_best.model"),
)
ORIENTATIONS = {
    "SimpleITKIO": "LPS",
    "NibabelIO": "LPS",
    "SimpleITKIOWithReorient": "RAS",
    "NibabelIOWithReorient": "RAS",
}
"""A reader that does not reorient has seen the BraTS grid."""
NORMALISATIONS = {
    ("ZScoreNormalization", True): "masked_zscore",
    ("ZScoreNormalization", False): "zscore",
    ("NoNormalization", False): "none",
    ("nonCT", True): "masked_zscore",
    ("nonCT", False): "zscore",
}
RESIDUAL = {"PlainConvUNet": False, "ResidualEncoderUNet": True}
NORMS = {f"{kind}Norm{rank}d": kind for kind in ("Instance", "Batch") for rank in (2, 3)}
SIZES = (
    *("features_per_stage", "kernel_sizes", "strides", "conv_bias", "n_conv_per_stage"),
    *("n_blocks_per_stage", "n_conv_per_stage_decoder", "norm_op_kwargs", "nonlin_kwargs"),
)


def describe(folder: Path) -> dict[str, Any]:
    """All that the folder's own files settle. Channels or labels of unknown meaning are absent."""
    files = _checkpoints(folder)
    checkpoint = read_checkpoint(files[0])
    try:
        if (folder / "plans.json").is_file():
            values = _version_2(folder, checkpoint)
        else:
            values = _version_1(folder, files[0], weights_of(checkpoint))
    except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError) as error:
        raise InputError(
            f"the plans in {folder} are not as nnU-Net writes them: {error!r}"
        ) from error
    except ValueError as error:
        raise InputError(f"cannot use the model in {folder}: {error}") from error
    values["weights"] = [file.relative_to(folder).as_posix() for file in files]
    return {key: value for key, value in values.items() if value is not None}


def _checkpoints(folder: Path) -> list[Path]:
    files = []
    for fold in sorted(path for path in folder.glob("fold_*") if path.is_dir()):
        present = [fold / name for name in CHECKPOINTS if (fold / name).is_file()]
        if not present:
            raise InputError(f"{fold} holds no finished checkpoint; complete it or move it away")
        files.append(present[0])
    if not files:
        raise InputError(f"{folder} has plans but no folder such as fold_0 or fold_all")
    return files


def _version_2(folder: Path, checkpoint: dict[str, Any]) -> dict[str, Any]:
    with published_extra():
        from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

    plans, dataset = read_json(folder / "plans.json"), read_json(folder / "dataset.json")
    with warnings.catch_warnings(action="ignore"):  # About old plans, which it brings up to date.
        name = checkpoint["init_args"]["configuration"]
        plan = PlansManager(plans).get_configuration(name).configuration
    if plan.get("previous_stage"):
        raise ValueError("it is the second stage of a cascade, which is not supported")
    resamplers = {plan.get(f"resampling_fn_{what}") for what in ("data", "probabilities")}
    if set(plan["spacing"]) != {1} and resamplers - {"resample_data_or_seg_to_shape", None}:
        raise ValueError("its plans resample in another way than nnU-Net's default")
    channels = dataset.get("channel_names") or dataset["modality"]
    return {
        "network": _architecture(plan["architecture"], weights_of(checkpoint)),
        "sequences": sequences_named(channels[key] for key in sorted(channels, key=int)),
        **_outputs(dataset["labels"]),
        "axes": _axes(plans),
        "orientation": _listed(ORIENTATIONS, plans["image_reader_writer"], "image reader"),
        "patch": plan["patch_size"],
        "spacing_mm": plan["spacing"],
        "normalisation": _normalisation(plan["normalization_schemes"], plan["use_mask_for_norm"]),
        "mirror_axes": checkpoint.get("inference_allowed_mirroring_axes") or [],
    }


def _architecture(architecture: dict[str, Any], weights: Weights) -> dict[str, Any]:
    """Upstream imports whatever dotted names the plans hold; we only look at their last part."""
    options = architecture["arch_kwargs"]
    kind, norm, nonlin = (
        str(dotted).rpartition(".")[2]
        for dotted in (architecture["network_class_name"], options["norm_op"], options["nonlin"])
    )
    _listed(NORMS, norm, "normalisation layer")
    return {
        "family": "nnunet",
        "residual": _listed(RESIDUAL, kind, "architecture"),
        "norm": norm_of(weights),
        "nonlin": nonlin,
        **{key: options[key] for key in SIZES if options.get(key) is not None},
    }


def _outputs(labels: dict[str, Any]) -> dict[str, Any]:
    values = {
        name: value if isinstance(value, list) else [value]
        for name, value in labels.items()
        if name != "ignore"
    }
    if any(len(value) > 1 for value in values.values()):
        heads = [name for name, value in values.items() if set(value) != {0}]
        return {"activation": "sigmoid", "outputs": outputs_named(heads, regions=True)}
    classes = sorted(values, key=lambda name: int(values[name][0]))
    return {"activation": "softmax", "outputs": outputs_named(classes, regions=False)}


def _version_1(folder: Path, file: Path, weights: Weights) -> dict[str, Any]:
    """Its plans name the channels but not the labels, so a `model.json` has to."""
    plans = read_pickle(folder / "plans.pkl")
    stages = plans["plans_per_stage"]
    stage = read_pickle(Path(f"{file}.pkl"))["init"][5] if len(stages) > 1 else next(iter(stages))
    plan, rank = stages[stage], len(stages[stage]["patch_size"])
    if "stem.weight" in weights:
        # DKFZ's MedNeXt trainers use the plans for all but the network.
        network = {"family": "mednext", **mednext_options(weights)}
    else:
        network = _generic_unet(plan, from_nnunet_v1(weights))
    return {
        "network": network,
        "sequences": sequences_named(name for _, name in sorted(plans["modalities"].items())),
        "axes": _axes(plans),
        "patch": plan["patch_size"],
        "spacing_mm": plan["current_spacing"][-rank:],
        "normalisation": _normalisation(
            plans["normalization_schemes"].values(), plans["use_mask_for_norm"].values()
        ),
        "resample_first": True,
        "blend": "probabilities",
        "mirror_axes": list(range(rank)),
    }


def _generic_unet(plan: dict[str, Any], weights: Weights) -> dict[str, Any]:
    strides = [[1] * len(plan["patch_size"]), *plan["pool_op_kernel_sizes"]]
    firsts = [weights[f"encoder.stages.{s}.0.convs.0.conv.weight"] for s in range(len(strides))]
    depth = count(weights, r"encoder\.stages\.0\.0\.convs\.(\d+)")
    return {
        "family": "nnunet",
        "norm": norm_of(weights),
        "strides": strides,
        "features_per_stage": [len(kernel) for kernel in firsts],
        "kernel_sizes": [list(kernel.shape[2:]) for kernel in firsts],
        "n_conv_per_stage": depth,
        "n_conv_per_stage_decoder": depth,
    }


def _axes(plans: dict[str, Any]) -> str:
    return "".join("kji"[axis] for axis in plans.get("transpose_forward") or range(3))


def _normalisation(schemes: Any, masks: Any) -> str:
    kinds = {
        _listed(NORMALISATIONS, (scheme, bool(mask) and scheme != "NoNormalization"), "scheme")
        for scheme, mask in zip(schemes, masks, strict=True)
    }
    if len(kinds) > 1:
        raise ValueError("its channels are normalised in different ways, which is not supported")
    return kinds.pop()


def _listed(table: dict[Any, Any], key: Any, what: str) -> Any:
    if key not in table:
        raise ValueError(f"the {what} {key} is not supported")
    return table[key]
