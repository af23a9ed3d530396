"""A model as data: all that the predictor must know, as `model.json` stores it."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import MISSING, asdict, dataclass, fields
from pathlib import Path
from typing import Any

from tumorseg.errors import InputError
from tumorseg.regions import Region
from tumorseg.sequences import Sequence

MANIFEST = "model.json"
HEADER = {"format": "tumorseg-model", "version": 1}
ANY_SEQUENCE = "any"
BRAIN = "brain"
BACKGROUND = "background"
FAMILIES = ("unet", "mednext", "nnunet", "segresnet", "synthstrip")
LONGEST_WINDOW = 512

TISSUES = {
    Region.WT: ("oedema", "necrosis", "enhancing"),
    Region.TC: ("necrosis", "enhancing"),
    Region.ET: ("enhancing",),
}
"""The exclusive classes of a softmax model that add up to each region."""

CHOICES: dict[str, tuple[Any, ...]] = {
    "sequences": (*Sequence, ANY_SEQUENCE),
    "outputs": (*Region, *TISSUES[Region.WT], BRAIN, BACKGROUND, "other", *Sequence),
    "activation": ("sigmoid", "softmax", "distance"),
    "axes": ("kji", "kij", "jki", "jik", "ikj", "ijk"),
    "orientation": ("LPS", "LAS", "RAS", "RPS", "LIA"),
    "normalisation": (
        *("brain_zscore", "masked_zscore", "nonzero_zscore", "zscore"),
        *("percentile", "range", "none"),
    ),
    "crop": ("nonzero", "none"),
    "tiling": ("nnunet", "monai", "whole"),
    "blend": ("logits", "probabilities"),
    "mirror_axes": (0, 1, 2),
}
LISTS = ("weights", "sequences", "outputs", "spacing_mm", "patch", "mirror_axes")


@dataclass(frozen=True)
class ModelSpec:
    """docs/models.md explains each field. Sizes and mirror axes are in the order of `axes`."""

    name: str
    network: dict[str, Any]
    weights: tuple[str, ...]
    sequences: tuple[str, ...]
    outputs: tuple[str, ...]
    activation: str
    axes: str
    patch: tuple[int, ...]
    normalisation: str
    spacing_mm: tuple[float, ...] = (1.0, 1.0, 1.0)
    orientation: str = "LPS"
    crop: str = "nonzero"
    resample_first: bool = False
    tiling: str = "nnunet"
    blend: str = "logits"
    mirror_axes: tuple[int, ...] = (0, 1, 2)
    needs_stripped: bool = True
    optional_sequences: bool = False
    any_window: bool = False
    licence: str = "not stated"
    population: str = "not stated"
    citation: str = ""

    def __post_init__(self) -> None:
        for name in LISTS:
            _require(isinstance(getattr(self, name), list | tuple), f"{name} must be a list")
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for name, choices in CHOICES.items():
            for value in getattr(self, name) if name in LISTS else [getattr(self, name)]:
                known = ", ".join(map(str, choices))
                _require(value in choices, f"{name} takes {known}, not {value!r}")
        for name in (field.name for field in fields(self) if field.type is bool):
            _require(isinstance(getattr(self, name), bool), f"{name} takes true or false")
        self._check_names()
        self._check_sizes()

    def _check_names(self) -> None:
        for name in ("weights", "sequences", "outputs"):
            values = [value for value in getattr(self, name) if value != "other"]
            _require(0 < len(values) == len(set(values)), f"{name} is empty or repeats an entry")
        for file in map(Path, self.weights):
            inside = not file.anchor and ".." not in file.parts
            _require(inside, f"weights must lie inside the model's folder, unlike {file}")
        exclusive = self.activation == "softmax" and self.outputs[0] not in list(Sequence)
        _require(not exclusive or BACKGROUND in self.outputs, "a softmax needs a background output")
        known = isinstance(self.network, dict) and self.network.get("family") in FAMILIES
        _require(known, f"the network's family must be one of {', '.join(FAMILIES)}")

    def _check_sizes(self) -> None:
        whole = all(isinstance(side, int) and 0 < side <= LONGEST_WINDOW for side in self.patch)
        _require(
            whole and len(self.patch) in (2, 3),
            f"patch takes two or three whole numbers up to {LONGEST_WINDOW}",
        )
        _require(
            len(self.spacing_mm) == len(self.patch)
            and all(0.2 <= step <= 20 for step in self.spacing_mm),
            "spacing_mm takes a value between 0.2 and 20 for each side of the patch",
        )
        _require(
            all(side % step == 0 for side, step in zip(self.patch, self.strides, strict=True)),
            f"the sides of the patch must be multiples of {self.strides}",
        )
        _require(
            all(axis < len(self.patch) for axis in self.mirror_axes),
            "mirror_axes names an axis that the patch lacks",
        )

    @property
    def regions(self) -> dict[Region, list[int]]:
        """The regions that the model gives, each with the outputs whose sum is its probability."""
        found = {}
        for region, tissues in TISSUES.items():
            if self.activation == "softmax" and set(tissues) <= set(self.outputs):
                found[region] = [self.outputs.index(tissue) for tissue in tissues]
            elif region in self.outputs:
                found[region] = [self.outputs.index(region)]
        return found

    @property
    def strides(self) -> tuple[int, ...]:
        """For each side of a window, the number that it must be a multiple of."""
        options = self.network
        match options["family"]:
            case "nnunet":
                return tuple(map(math.prod, zip(*options["strides"], strict=True)))
            case "unet":
                stride = 2 ** (len(options["widths"]) - 1)
            case "mednext":
                levels = len(options["blocks"]) // 2 if "blocks" in options else 4
                stride = options.get("stride", 1) * 2**levels
            case "segresnet":
                stride = 2 ** (len(options.get("blocks_down", range(4))) - 1)
            case _:
                stride = 64
        return (stride,) * len(self.patch)

    def lacks(self, given: Collection[str]) -> list[str]:
        """The sequences that the model cannot do without and that are not among those given."""
        absent = [name for name in self.sequences if name not in given]
        return [] if self.optional_sequences and len(absent) < len(self.sequences) else absent


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def read_json(path: Path) -> dict[str, Any]:
    """The object in one of a model's JSON files."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no JSON object")
    return content


def read_manifest(folder: Path) -> dict[str, Any]:
    """The fields that the folder's `model.json` states."""
    path = folder / MANIFEST
    values = read_json(path)
    if {key: values.pop(key, None) for key in HEADER} != HEADER:
        raise InputError(f"{path} must state {json.dumps(HEADER)[1:-1]}")
    return values


def make_spec(values: Mapping[str, Any], source: Path) -> ModelSpec:
    """Check stored values. Nothing that decides what a channel means has a default."""
    defaults = {field.name: field.default for field in fields(ModelSpec)}
    try:
        unknown = [name for name in values if name not in defaults]
        _require(not unknown, f"it has the unknown key {', '.join(unknown)}")
        absent = [name for name in defaults if defaults[name] is MISSING and name not in values]
        _require(not absent, f"it does not state {', '.join(absent)}")
        return ModelSpec(**values)
    except KeyError as error:
        raise InputError(f"cannot use the model in {source}: its network lacks {error}") from error
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot use the model in {source}: {error}") from error


def read_spec(folder: Path) -> ModelSpec:
    """The model that the folder's `model.json` describes."""
    return make_spec({"name": folder.resolve().name} | read_manifest(folder), folder)


def write_spec(folder: Path, spec: ModelSpec) -> None:
    """Write the folder's `model.json`, one key a line."""
    lines = (f'  "{key}": {json.dumps(value)}' for key, value in (HEADER | asdict(spec)).items())
    (folder / MANIFEST).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
