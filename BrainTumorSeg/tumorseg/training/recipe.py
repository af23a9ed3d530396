"""Recipes: everything that decides a training, as TOML."""

import json
import tomllib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tumorseg.errors import InputError

RECIPES = Path(__file__).with_name("recipes")
CHOICES = {
    "task": ("tumour", "brain", "sequence"),
    "split": ("seeds", "folds"),
    "optimiser": ("muon", "adamw"),
    "configuration": ("", "2d", "3d_fullres"),
}
POSITIVE = ("patch", "batch", "reuse", "steps", "members", "learning_rate", "lower_grade_weight")


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each key."""

    task: str = "tumour"
    network: dict[str, Any] = field(default_factory=dict)
    start_from: str = ""
    members: int = 1
    split: str = "seeds"
    seed: int = 0
    patch: int = 112
    batch: int = 6
    reuse: int = 3
    steps: int = 1000
    epochs: int = 0
    minutes: float = 0.0
    optimiser: str = "muon"
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    warm_up_share: float = 0.03
    average_decay: float = 0.95
    compiled: bool = False
    optional_sequences: bool = True
    skull_share: float = 0.5
    pasted_share: float = 0.2
    faint_share: float = 0.0
    white_matter_disease_share: float = 0.3
    tumour_free_share: float = 0.06
    unenhanced_share: float = 0.06
    lower_grade_weight: float = 2.0
    upkern: dict[str, Any] = field(default_factory=dict)
    configuration: str = ""
    stripped: bool = True
    gpu_memory_gb: float = 8.0
    licence: str = "not stated"
    population: str = "not stated"

    def as_toml(self) -> str:
        """Text that `load_recipe` reads back."""
        lines = []
        for key, value in asdict(self).items():
            dotted = value.items() if isinstance(value, dict) else [("", value)]
            lines += [f"{key}{'.' * bool(k)}{k} = {json.dumps(v)}\n" for k, v in dotted]
        return "".join(lines)


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(name: str | Path, changes: Iterable[str] = ()) -> Recipe:
    """A recipe by name or file, with changes written as lines of TOML: `steps=500`."""
    values = _read(name)
    for change in changes:
        values = _merged(values, _parsed(change, f"--set {change}"))
    defaults = asdict(Recipe())
    for key, value in values.items():
        if key not in defaults:
            raise InputError(f"a recipe has no key {key}; it has {', '.join(defaults)}")
        kind = type(defaults[key])
        if not isinstance(value, int | float if kind is float else kind):
            raise InputError(f"the recipe's {key} must be like {json.dumps(defaults[key])}")
        if key in CHOICES and value not in CHOICES[key]:
            raise InputError(f"the recipe's {key} takes {', '.join(filter(None, CHOICES[key]))}")
        if key in POSITIVE and value <= 0:
            raise InputError(f"the recipe's {key} must be above 0")
    return Recipe(**values)


def _read(name: str | Path) -> dict[str, Any]:
    path = RECIPES / f"{name}.toml" if name in recipe_names() else Path(name)
    if not path.is_file():
        raise InputError(f"there is no recipe {name}; give a file or {', '.join(recipe_names())}")
    values = _parsed(path.read_text(encoding="utf-8-sig", errors="replace"), str(path))
    return _merged(_read(values.pop("based_on")), values) if "based_on" in values else values


def _parsed(text: str, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not TOML, in which text needs quotes: {error}") from error


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    tables = {k: base[k] | v for k, v in changes.items() if isinstance(v, dict) and base.get(k)}
    return base | changes | tables
