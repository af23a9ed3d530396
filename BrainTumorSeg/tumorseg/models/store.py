"""Putting models into the user's store, in our own format, and taking them out."""

import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tumorseg.errors import InputError
from tumorseg.models.archives import unpack
from tumorseg.models.catalogue import CATALOGUE, Entry
from tumorseg.models.download import fetch, matches
from tumorseg.models.folders import model_folders, only_model_folder, open_folder, save_model
from tumorseg.models.home import FAILURE, default_names, failure_of, installed_folder, set_default
from tumorseg.models.meanings import sequences_named
from tumorseg.models.model import Model
from tumorseg.models.spec import make_spec
from tumorseg.progress import Progress, portion, silent

Check = Callable[[Path], str | None]
"""Tries the model in a folder, and returns why it failed or None."""


def install(name: str, sources: list[Path], check: Check, progress: Progress = silent) -> Path:
    """Install a catalogue entry, or under any other name a user's own folder or archive.

    Without `sources` it is downloaded. A copy that works is replaced only by one that does.
    """
    _check_name(name)
    entry, target = CATALOGUE.get(name), installed_folder(name)
    for source in sources:
        _check_source(entry, source)
    downloaded = [] if sources else [_download(name, entry, portion(progress, 0, 0.8))]
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as temporary:
        scratch = Path(temporary)
        fresh = scratch / "fresh" / name
        progress(f"Unpacking {name}", 0.8)
        members = _members(name, entry, sources or downloaded, scratch / "unpacked")
        for index, (place, model) in enumerate(members.items()):
            progress(f"Reading {model.name}", 0.85 + 0.15 * index / len(members))
            save_model(model, fresh / place)
        failure = check(fresh)
        if failure and target.exists() and not failure_of(name):
            raise InputError(f"the installed {name} was kept, since the new copy failed: {failure}")
        record(fresh, failure)
        if target.exists():
            target.rename(scratch / "old")
        fresh.rename(target)
    for file in downloaded:
        file.unlink()
    if failure:
        raise InputError(
            f"the model {name} is installed but not offered: {failure}; "
            f"tumorseg models verify {name} tries it again, on a real case if it can fetch one"
        )
    return target


def record(folder: Path, failure: str | None) -> None:
    """Keep the outcome of a verification with the model."""
    if failure:
        (folder / FAILURE).write_text(failure, encoding="utf-8")
    else:
        (folder / FAILURE).unlink(missing_ok=True)


def remove(name: str) -> None:
    """Delete an installed model, and take it out of the default."""
    _check_name(name)
    if not installed_folder(name).is_dir():
        raise InputError(f"no model {name} is installed")
    shutil.rmtree(installed_folder(name))
    others = [other for other in default_names() if other.partition("/")[0] != name]
    if others != default_names():
        set_default(others or ["builtin"])


def _check_name(name: str) -> None:
    if name.lower().startswith("builtin"):
        raise InputError("the built-in models are part of the program")
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(f"a model's name has up to 64 letters, digits and dashes, unlike {name!r}")


def _check_source(entry: Entry | None, source: Path) -> None:
    if not source.exists():
        raise InputError(f"there is no file or folder {source}")
    download = entry.download if entry and source.is_file() else None
    if download and not matches(source, download.checksum):
        raise InputError(f"{source} has the wrong checksum: it is not the file at {download.url}")


def _download(name: str, entry: Entry | None, progress: Progress) -> Path:
    if entry is None:
        raise InputError(f"the catalogue has no {name}: install a model of your own with --from")
    if entry.download is None:
        raise InputError(f"no download is known for {name}: give its checkpoints with --from")
    return fetch(entry.download, name, progress)


def _members(
    name: str, entry: Entry | None, sources: list[Path], scratch: Path
) -> dict[str, Model]:
    """The models in the sources, by their place below the installed folder."""
    if entry and not entry.is_archive:
        return {"": _from_checkpoints(entry, sources, scratch)}
    if len(sources) > 1:
        raise InputError(f"{name} is installed from one archive or folder, not from several")
    root = sources[0]
    if root.is_file():
        unpack(root, root := scratch)
    if entry is None:
        model = open_folder(only_model_folder(root))
        return {"": Model(replace(model.spec, name=name), model.folder)}
    if not entry.by_sequences:
        return {"": open_folder(only_model_folder(root), entry.fields)}
    members = {folder.name: _by_sequences(entry, folder) for folder in model_folders(root)}
    if not members:
        raise InputError(f"{sources[0]} holds no nnU-Net folder")
    return members


def _by_sequences(entry: Entry, folder: Path) -> Model:
    sequences = sequences_named(folder.name.partition("_")[0].split("-"))
    stated = {"name": f"{entry.name}/{folder.name}"} | (
        {"sequences": sequences} if sequences else {}
    )
    return open_folder(folder, entry.fields | stated)


def _from_checkpoints(entry: Entry, files: list[Path], scratch: Path) -> Model:
    scratch.mkdir()
    names = [f"fold_{fold}{file.suffix or '.pt'}" for fold, file in enumerate(files)]
    for file, name in zip(files, names, strict=True):
        if not file.is_file():
            raise InputError(f"{entry.name} is installed from checkpoint files, unlike {file}")
        shutil.copyfile(file, scratch / name)
    return Model(make_spec(entry.fields | {"weights": names}, scratch), scratch)
