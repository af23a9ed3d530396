"""Where models lie."""

import json
import os
from pathlib import Path

from tumorseg.models.spec import read_json

BUILTIN = Path(__file__).parent / "builtin"
ENSEMBLE = ("builtin-nnunet", "builtin-mednext")
"""What the name `builtin` stands for."""
FAILURE = "failed.txt"
"""In an installed model's folder: why it did not pass verification."""


def home() -> Path:
    """The folder for installed models, downloads and compiled networks. No patient data."""
    return Path(os.environ.get("TUMORSEG_HOME") or Path.home() / ".tumorseg")


def installed_folder(name: str) -> Path:
    """Where the model of this name is, or would be, installed."""
    return home() / "models" / name


def folder_named(name: str) -> Path | None:
    """The folder of a built-in or installed model, or None if there is none of this name."""
    if Path(name).anchor or not name or any(part.startswith(".") for part in name.split("/")):
        return None
    if name.startswith("builtin-"):
        places = [BUILTIN / name.removeprefix("builtin-")]
    else:
        places = [installed_folder(name)]
    if name == "hd-bet":
        places.append(Path.home() / "hd-bet_params" / "release_2.0.0")  # The HD-BET package's.
    return next((place for place in places if place.is_dir() and any(place.iterdir())), None)


def failure_of(name: str) -> str | None:
    """Why the installed model is not offered, or None if it is."""
    note = installed_folder(name.partition("/")[0]) / FAILURE
    return note.read_text(encoding="utf-8") if note.is_file() else None


def default_names() -> list[str]:
    """What runs when no model is named: the built-in ensemble, unless the user chose otherwise."""
    choice = home() / "default.json"
    return read_json(choice)["models"] if choice.is_file() else ["builtin"]


def set_default(names: list[str]) -> None:
    """Make these models the default."""
    home().mkdir(parents=True, exist_ok=True)
    content = {"format": "tumorseg-default", "version": 1, "models": names}
    (home() / "default.json").write_text(json.dumps(content), encoding="utf-8")


def members_of(name: str) -> tuple[str, ...]:
    """The models that one name stands for."""
    return ENSEMBLE if name == "builtin" else (name,)
