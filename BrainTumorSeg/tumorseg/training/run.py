"""One training, from folders of cases to a model folder."""

import json
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from tumorseg.devices import choose_device
from tumorseg.errors import InputError
from tumorseg.export.atomic import check_room
from tumorseg.progress import Progress, portion, silent
from tumorseg.study.cohort import find_studies
from tumorseg.training import card, members, nnunet
from tumorseg.training.preparation import prepare_case, prepare_head
from tumorseg.training.recipe import Recipe
from tumorseg.training.scenes import Cohort
from tumorseg.training.subject import CACHE_VERSION, is_subject, load_subject

READING_SHARE = 0.02
CASE_BYTES = 50e6


@dataclass(frozen=True)
class Sources:
    """What to train on."""

    cases: Path
    heads: tuple[Path, ...] = ()
    head_mask: str = "brain_mask.nii.gz"
    labels: str | None = None

    def arguments(self) -> str:
        """As a command line for the card, without the paths, which may name patients."""
        words = ["CASES"]
        words += ["--labels", self.labels] if self.labels else []
        words += ["--heads", "HEADS", "--head-mask", self.head_mask] if self.heads else []
        return shlex.join(words)


def train(
    sources: Sources,
    recipe: Recipe,
    output: Path,
    device: str = "auto",
    progress: Progress = silent,
) -> None:
    """Train, or go on with a training that was stopped.

    Copies of the images lie beside the model folder, never in it, and only until it is whole.
    """
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} exists and is not empty; name another folder")
    chosen = choose_device(device)
    if not recipe.configuration:
        members.check(recipe)
    work = output.resolve().with_name(f"{output.resolve().name}.training")
    cohort = _read_cohort(
        sources, work, torch.device(chosen.name), portion(progress, 0, READING_SHARE)
    )
    _claim(work / "run.json", recipe.as_toml(), "another recipe")
    model = work / output.resolve().name
    model.mkdir(exist_ok=True)
    trainer = nnunet.train_members if recipe.configuration else members.train_members
    steps = portion(progress, READING_SHARE, 1)
    histories = trainer(cohort, recipe, model, work, torch.device(chosen.name), steps)
    card.write_card(model, recipe, cohort, histories, sources.arguments(), str(chosen))
    if output.exists():
        output.rmdir()
    model.rename(output)
    del cohort  # Windows cannot delete files that are mapped.
    shutil.rmtree(work, ignore_errors=True)


def _claim(file: Path, identity: object, other: str) -> None:
    """Refuse to mix two trainings in one work folder."""
    if not file.exists():
        file.write_text(json.dumps(identity))
    elif file.read_text() != json.dumps(identity):
        raise InputError(f"{file.parent} holds a training with {other}; delete it or change -o")


def _readers(sources: Sources) -> Iterator[tuple[str, str, Callable[[Path], None]]]:
    """The kind, the name and the reader of each subject."""
    for study in find_studies(sources.cases):
        yield "cases", study.name, partial(prepare_case, study, sources.labels)
    for head in sources.heads:
        yield "heads", str(head), partial(prepare_head, head, sources.head_mask)


def _read_cohort(sources: Sources, work: Path, device: torch.device, progress: Progress) -> Cohort:
    readers = list(_readers(sources))
    check_room(work.parent)
    if work.exists() and not (work / "data.json").exists() and any(work.iterdir()):
        raise InputError(f"{work} is needed as a work folder, but holds other files")
    work.mkdir(parents=True, exist_ok=True)
    identity = [CACHE_VERSION, sources.arguments(), [name for _, name, _ in readers]]
    _claim(work / "data.json", identity, "other cases")
    resident = (
        device.type == "cuda" and len(readers) * CASE_BYTES < torch.cuda.mem_get_info()[0] / 4
    )
    cohort = Cohort([], [])
    for number, (kind, name, read) in enumerate(readers):
        progress("Reading the cases", number / len(readers))
        folder = work / kind / f"{number:05}"
        try:
            if not is_subject(folder):
                read(folder)
        except InputError as error:
            # Until a training has begun there is nothing to lose, and the cases may change.
            if not (work / "run.json").exists():
                shutil.rmtree(work)
            raise InputError(f"cannot train on {name}: {error}") from error
        getattr(cohort, kind).append(load_subject(folder, device, resident))
    return cohort
