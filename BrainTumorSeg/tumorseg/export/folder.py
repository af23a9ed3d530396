"""A result's folder: whole or not at all, and never at the cost of someone's edits."""

import json
import shutil
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from tumorseg.errors import InputError
from tumorseg.export import atomic
from tumorseg.export.contents import DEFAULT_FORMATS, FORMATS, Contents, mean_intensity
from tumorseg.export.files import file_names, writers
from tumorseg.hashes import sha256
from tumorseg.result import RECORD, Result, read_result

READY = ".tumorseg-ready"
"""Within a folder: a complete result that is about to take the place of what is there."""


def check_writable(
    folder: Path,
    overwrite: bool,
    formats: Collection[str] = DEFAULT_FORMATS,
    automatic: bool = True,
) -> None:
    """Refuse, before any work, a folder that `write_result` would refuse.

    An exported correction gives way to a later one, but never to an `automatic` result.
    """
    atomic.check_room(folder)
    _finish_replacing(folder)
    has_result = (folder / RECORD).exists()
    if edited := edited_files(folder) if has_result else []:
        raise InputError(
            f"{folder / edited[0]} was edited and is never replaced; choose another output folder"
        )
    if has_result and automatic and not read_result(folder).automatic:
        raise InputError(
            f"{folder} holds an edited segmentation, which an automatic one never replaces; "
            "choose another output folder"
        )
    if has_result and not overwrite:
        raise InputError(f"{folder} already holds a result; give --overwrite to replace it")
    ours = _recorded(folder) if has_result else {}
    for name in file_names(formats):
        if name not in ours and (folder / name).exists():
            raise InputError(
                f"{folder / name} is not part of an earlier result and is never replaced; "
                "choose another output folder"
            )


def edited_files(folder: Path) -> list[str]:
    """The files of the result in a folder that have changed since they were written."""
    return [
        name
        for name, digest in _recorded(folder).items()
        if (folder / name).exists() and sha256(folder / name) != digest
    ]


def write_result(
    folder: Path,
    result: Result,
    contents: Contents,
    overwrite: bool = False,
    formats: Collection[str] = DEFAULT_FORMATS,
) -> Result:
    """Write the folder. Gives the result with its hashes, and with the time that writing took."""
    folder = folder.resolve()
    check_writable(folder, overwrite, formats, result.automatic)
    means = {str(name): mean_intensity(image) for name, image in contents.images.items()}
    result = replace(result, mean_intensities=means)
    is_new = not folder.exists()
    with atomic.staging(folder.parent if is_new else folder, folder) as stage:
        result = _fill(stage, result, writers(result, contents, formats))
        if is_new:
            stage.rename(folder)
        else:
            # The folder itself stays: it may be a mount point, or hold the user's own files.
            check_writable(folder, overwrite, formats, result.automatic)
            stage.rename(folder / READY)
            _finish_replacing(folder)
    return result


def _fill(stage: Path, result: Result, files: dict[str, Callable[[Path], object]]) -> Result:
    def write(name: str) -> str:
        (stage / name).parent.mkdir(exist_ok=True)
        files[name](stage / name)
        atomic.flush(stage / name)
        return sha256(stage / name)

    started = time.perf_counter()
    with ThreadPoolExecutor(max_workers=4) as pool:
        outputs = dict(zip(files, pool.map(write, files), strict=True))
    writing_s = time.perf_counter() - started
    timings_s = {"writing": writing_s, "total": result.timings_s.get("total", 0) + writing_s}
    timings_s = {stage: round(s, 3) for stage, s in (result.timings_s | timings_s).items()}
    result = replace(result, outputs=outputs, timings_s=timings_s)
    (stage / RECORD).write_text(json.dumps(result.as_json(), indent=2) + "\n", encoding="utf-8")
    atomic.flush(stage / RECORD)
    return result


def _finish_replacing(folder: Path) -> None:
    """Move a ready result into place. After a kill, the next call goes on from where it stood.

    The old record leaves first and the new one comes last, so none ever describes other files.
    """
    ready = folder / READY
    retired = ready / "retired"
    if (ready / RECORD).exists():
        retired.mkdir(exist_ok=True)
        if (folder / RECORD).exists():
            (folder / RECORD).replace(retired / RECORD)
        if (retired / RECORD).exists():
            for name, digest in _recorded(retired).items():
                if (folder / name).exists() and sha256(folder / name) == digest:
                    (folder / name).unlink()
            (retired / RECORD).unlink()
        for name in (*_recorded(ready), RECORD):
            # A file that is in the way now was saved after the kill: it counts as an edit.
            if (ready / name).exists() and not (folder / name).exists():
                (folder / name).parent.mkdir(exist_ok=True)
                (ready / name).rename(folder / name)
    shutil.rmtree(ready, ignore_errors=True)


def _recorded(folder: Path) -> dict[str, str]:
    """The record's hashes, but only of names that we write: these files may get deleted."""
    outputs = read_result(folder).outputs
    return {name: outputs[name] for name in file_names(FORMATS) if name in outputs}
