"""Installing a model, and proving on a labelled case that it has been read rightly."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk

from tumorseg.api import segment
from tumorseg.demo.anatomy import make_head
from tumorseg.demo.head import write_study
from tumorseg.devices import choose_device
from tumorseg.inference.single import predict_image
from tumorseg.measure.metrics import score
from tumorseg.models import store
from tumorseg.models.catalogue import SAMPLE, SAMPLE_CASE
from tumorseg.models.download import UnreachableError, fetch
from tumorseg.models.home import folder_named, installed_folder
from tumorseg.models.loading import load_installed, load_model
from tumorseg.models.model import Model
from tumorseg.models.spec import BRAIN
from tumorseg.preprocess.extraction import brain_mask
from tumorseg.progress import Progress, portion, silent
from tumorseg.sequences import Sequence

SYNTHETIC = "the synthetic head"
LEAST_DICE = {
    SAMPLE_CASE: {"WT": 0.75, "TC": 0.6, "ET": 0.5, BRAIN: 0.85},
    SYNTHETIC: {"WT": 0.5, BRAIN: 0.8},
}
"""Far under what a sound model reaches. No published model has seen a head like the synthetic
one, so less is asked there."""


@dataclass(frozen=True)
class Verification:
    """A model's Dice against the known labels of one case."""

    case: str
    dice: dict[str, float]

    @property
    def failure(self) -> str | None:
        """Why the model should not be used, or None."""
        for name, least in LEAST_DICE[self.case].items():
            if self.dice.get(name, 1) < least:
                return f"its Dice for {name} on {self.case} is {self.dice[name]:.2f}, under {least}"
        return None

    def __str__(self) -> str:
        scores = ", ".join(f"{name} {dice:.3f}" for name, dice in self.dice.items())
        return f"Dice on {self.case}: {scores}"


def install(
    name: str,
    sources: list[Path] | None = None,
    *,
    device: str = "auto",
    progress: Progress = silent,
) -> Verification:
    """Install and verify a model. From `sources`, it makes no connection."""
    outcomes = []

    def check(folder: Path) -> str | None:
        part = portion(progress, 0.7, 1)
        outcomes.append(_try(load_installed(folder), bool(sources), device, part))
        return outcomes[0].failure

    store.install(name, sources or [], check, portion(progress, 0, 0.7))
    return outcomes[0]


def verify(
    name: str, *, offline: bool = False, device: str = "auto", progress: Progress = silent
) -> Verification:
    """Run a model on the sample case, or offline on the synthetic head, and keep the outcome."""
    folder = folder_named(name)
    if folder is None or folder != installed_folder(name):
        return _try(load_model(name), offline, device, progress)
    outcome = _try(load_installed(folder), offline, device, progress)
    store.record(installed_folder(name.partition("/")[0]), outcome.failure)
    return outcome


def _try(model: Model, offline: bool, device: str, progress: Progress) -> Verification:
    sample = _sample(offline, portion(progress, 0, 0.1))
    progress(f"Verifying {model.name}", 0.1)
    if BRAIN in model.spec.outputs:
        dice = {BRAIN: _brain_dice(model, sample, device)}
    else:
        dice = _tumour_dice(model, sample, device, portion(progress, 0.1, 1))
    return Verification(SAMPLE_CASE if sample else SYNTHETIC, dice)


def _sample(offline: bool, progress: Progress) -> dict[str, Path] | None:
    """The sample case, if it can be fetched or lies among the downloads already."""
    try:
        return {
            part: fetch(download, download.url.rpartition("/")[2], progress, offline)
            for part, download in SAMPLE.items()
        }
    except UnreachableError:
        return None


def _tumour_dice(
    model: Model, sample: dict[str, Path] | None, device: str, progress: Progress
) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="tumorseg-verify-") as name:
        folder = Path(name)
        if sample is None:
            write_study(folder)
        files = sample or {part: folder / f"{part}.nii.gz" for part in SAMPLE}
        result = segment(
            output=folder / "result",
            progress=progress,
            **{str(sequence): files[sequence] for sequence in Sequence},
            model=model.folder,
            device=device,
            reference=files["seg"],
            reference_space=Sequence.T1C,
            trust_names=True,
        )
    return {str(region): one.dice for region, one in (result.metrics or {}).items() if one}


def _brain_dice(model: Model, sample: dict[str, Path] | None, device: str) -> float:
    if sample:  # It is published stripped, so its brain is where it is not zero.
        image = sitk.ReadImage(sample[Sequence.T1])
        brain = image != 0
    else:
        head = make_head()
        image, brain = head.images[Sequence.T1], head.brain
    mask = brain_mask(predict_image(model, image, choose_device(device))[BRAIN], image)
    found, known = (sitk.GetArrayViewFromImage(one) > 0 for one in (mask, brain))
    return score(found, known, image.GetSpacing()[::-1]).dice
