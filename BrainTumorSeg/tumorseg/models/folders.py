"""A folder on disk as a model: ours, a user's with a manifest, or nnU-Net's."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tumorseg.errors import InputError
from tumorseg.models.model import Model
from tumorseg.models.spec import ANY_SEQUENCE, MANIFEST, make_spec, read_manifest, write_spec

PLANS = ("plans.json", "plans.pkl")
MEANINGS = {"sequences": "order of the channels", "outputs": "meaning of the labels"}
DEEPEST = 5


def is_model_folder(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (MANIFEST, *PLANS))


def model_folders(root: Path, depth: int = DEEPEST) -> list[Path]:
    """The folder if it is a model, else the models below it."""
    if is_model_folder(root):
        return [root]
    below = sorted(path for path in root.iterdir() if path.is_dir()) if depth else []
    return [folder for path in below for folder in model_folders(path, depth - 1)]


def only_model_folder(root: Path) -> Path:
    """The one model in or below a folder. Of several, none is picked unasked."""
    folders = model_folders(root)
    if not folders:
        raise InputError(f"{root} is no model: it has neither {MANIFEST} nor nnU-Net's plans")
    if len(folders) > 1:
        names = ", ".join(folder.relative_to(root).as_posix() for folder in folders)
        raise InputError(f"{root} holds several models; name each one that should run: {names}")
    return folders[0]


def open_folder(folder: Path, expected: Mapping[str, Any] | None = None) -> Model:
    """The folder's model. Its `model.json` overrules nnU-Net's files, which fill in the rest.

    `expected` is what the catalogue knows of it, and must agree with what the files say.
    """
    values = read_manifest(folder) if (folder / MANIFEST).is_file() else {}
    if "network" not in values and any((folder / name).is_file() for name in PLANS):
        from tumorseg.models.nnunet import describe

        values = describe(folder) | values
    for key, value in (expected or {}).items():
        checked = key in (*MEANINGS, "activation") and value != [ANY_SEQUENCE]
        if checked and values.get(key, value) != value:
            raise InputError(f"{folder.name} has the {key} {values[key]}, not {value}")
        values[key] = value
    for key, meaning in MEANINGS.items():
        if key not in values:
            raise InputError(
                f'the {meaning} of the model in {folder} is unknown: state "{key}" in a '
                f"{MANIFEST} there"
            )
    return Model(make_spec({"name": folder.name} | values, folder), folder)


def save_model(model: Model, folder: Path) -> None:
    """Write the model in our own format: a manifest and one safetensors file a fold."""
    from safetensors.torch import save_file

    from tumorseg.models.checkpoints import weights_of

    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{fold.replace('/', '_')}.safetensors" for fold in model.folds]
    for fold, name in enumerate(names):
        weights = weights_of(model.network(fold).state_dict())
        save_file({key: tensor.contiguous() for key, tensor in weights.items()}, folder / name)
    write_spec(folder, replace(model.spec, weights=tuple(names)))
