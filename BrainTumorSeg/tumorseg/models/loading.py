"""From the names and folders that a user gives to models."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path

from tumorseg.errors import InputError
from tumorseg.models.home import BUILTIN
from tumorseg.models.model import Model
from tumorseg.models.spec import MANIFEST, read_spec
from tumorseg.sequences import Sequence

ENSEMBLE = ("builtin-nnunet", "builtin-mednext")


def load_models(
    names: Iterable[str | Path] = (), sequences: Collection[Sequence] = tuple(Sequence)
) -> list[Model]:
    """The ensemble that `--model` names; the default one if it names none."""
    members = [
        m for name in names or ["builtin"] for m in (ENSEMBLE if name == "builtin" else [name])
    ]
    return list(dict.fromkeys(load_model(member, sequences) for member in members))


def default_models() -> list[Model]:
    return load_models()


def load_model(name: str | Path, sequences: Collection[Sequence] = tuple(Sequence)) -> Model:
    folder = (
        BUILTIN / str(name).removeprefix("builtin-")
        if str(name).startswith("builtin-")
        else Path(name)
    )
    if not (folder / MANIFEST).is_file():
        raise InputError(f"there is no model {name}")
    return _open(folder.resolve(), tuple(f.stat().st_mtime_ns for f in sorted(folder.iterdir())))


@lru_cache(maxsize=8)
def _open(folder: Path, stamps: tuple[int, ...]) -> Model:
    return Model(read_spec(folder), folder)
