"""From the names and folders that a user gives to models. Each stays loaded for the next run."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from tumorseg.errors import InputError
from tumorseg.models.catalogue import CATALOGUE
from tumorseg.models.folders import is_model_folder, model_folders, only_model_folder, open_folder
from tumorseg.models.home import default_names, failure_of, folder_named, members_of
from tumorseg.models.model import Model
from tumorseg.models.spec import MANIFEST, read_spec
from tumorseg.regions import assessable
from tumorseg.sequences import Sequence

ALL_SEQUENCES = tuple(Sequence)


def load_models(
    names: Iterable[str | Path] = (), sequences: Collection[Sequence] = ALL_SEQUENCES
) -> list[Model]:
    """The ensemble that `--model` names, or the default one if it names none."""
    members = [member for name in names or default_names() for member in members_of(str(name))]
    return list(dict.fromkeys(load_model(member, sequences) for member in members))


def default_models() -> list[Model]:
    """The models that run when none is named."""
    return load_models()


def load_model(name: str | Path, sequences: Collection[Sequence] = ALL_SEQUENCES) -> Model:
    """A built-in or installed model by name, or a folder's. A fold's folder gives that fold alone.

    Of a family with one model for each set of sequences, it is the one that fits `sequences`.
    """
    if folder := folder_named(str(name)):
        if failure := failure_of(str(name)):
            raise InputError(f"the model {name} is not offered: {failure}")
        entry = CATALOGUE.get(str(name))
        if entry and is_model_folder(folder) and not (folder / MANIFEST).is_file():
            return _cached(folder, _stamps(folder), entry=entry.name)
        return load_installed(folder, sequences)
    path = Path(name).expanduser().resolve()
    if not path.is_dir():
        raise InputError(_why_absent(str(name), path))
    if path.name.startswith("fold_") and not is_model_folder(path) and is_model_folder(path.parent):
        return _cached(path.parent, _stamps(path.parent), fold=path.name)
    folder = only_model_folder(path)
    return _cached(folder, _stamps(folder))


def load_installed(folder: Path, sequences: Collection[Sequence] = ALL_SEQUENCES) -> Model:
    """The model in a folder of ours, or the member below it that makes most of these sequences."""
    if not is_model_folder(folder):
        specs = {member: read_spec(member) for member in model_folders(folder)}
        merits = {
            member: (
                len(assessable(list(map(Sequence, spec.sequences)))),
                len(spec.sequences),
                Sequence.FLAIR in spec.sequences,
                -len(member.name),  # The plain network before its larger variant.
            )
            for member, spec in specs.items()
            if not spec.lacks(sequences)
        }
        if not merits:
            given = " and ".join(sequence.label for sequence in sequences)
            raise InputError(f"{folder.name} has no model for {given} alone")
        folder = max(merits, key=merits.__getitem__)
    return _cached(folder, _stamps(folder))


def _why_absent(name: str, path: Path) -> str:
    if name in CATALOGUE:
        return f"the model {name} is not installed: run tumorseg models install {name}"
    if path.is_file():
        return f"{name} is a file: give its folder, with a {MANIFEST} that describes it"
    return f"there is no model or folder {name}: tumorseg models list shows the names"


def _stamps(folder: Path) -> tuple[tuple[str, int], ...]:
    """Changes when the model's files do, so that a warm engine never runs stale weights."""
    files = sorted([*folder.glob("*"), *folder.glob("*/*")])
    return tuple((file.name, file.stat().st_mtime_ns if file.is_file() else 0) for file in files)


@lru_cache(maxsize=8)
def _cached(folder: Path, stamps: object, entry: str = "", fold: str = "") -> Model:
    model = open_folder(folder, CATALOGUE[entry].fields if entry else None)
    if not fold:
        return model
    weights = tuple(name for name in model.spec.weights if name.startswith(f"{fold}/"))
    return Model(replace(model.spec, weights=weights or model.spec.weights), folder)
