"""Several models as one: the mean probability of each region, and where they disagree."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import SimpleITK as sitk

from tumorseg.boxes import Box, enclosing, relative, shape_of
from tumorseg.devices import CPU, Device
from tumorseg.errors import InputError
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import Estimate, predict
from tumorseg.models.model import Model
from tumorseg.progress import Progress, portion, silent
from tumorseg.regions import Region, assessable
from tumorseg.sequences import Sequence


@dataclass(frozen=True)
class Member:
    """What was run of one model, for the record."""

    name: str
    folds: dict[str, str]
    """The folds that were run, with the SHA-256 of their weights."""
    sequences: tuple[str, ...]
    regions: tuple[str, ...]
    passes: int
    backend: str
    licence: str
    population: str


@dataclass(frozen=True)
class Prediction:
    """An ensemble's answer, on the grid of its input. Regions not assessed are absent."""

    probabilities: dict[Region, sitk.Image]
    uncertainty: sitk.Image
    """Twice the standard deviation over models, folds and mirrors: 0 agreed, 1 evenly split."""
    members: tuple[Member, ...]
    warnings: tuple[str, ...]


def check_models(models: list[Model], sequences: Collection[Sequence], stripped: bool) -> None:
    """Refuse, before any work, a model that would give a wrong answer or none for this study."""
    for model in models:
        spec = model.spec
        if not spec.regions or not set(spec.sequences) <= set(Sequence):
            raise InputError(f"the model {spec.name} does not give WT, TC or ET from a study")
        if absent := spec.lacks(sequences):
            names = " and ".join(Sequence(name).label for name in absent)
            raise InputError(f"the model {spec.name} needs {names}, which the study lacks")
        if spec.needs_stripped and not stripped:
            raise InputError(
                f"the model {spec.name} needs a stripped brain, "
                "so it cannot run with --brain-extraction none"
            )
        if not _regions(model, sequences):
            names = " and ".join(sequence.label for sequence in _used(model, sequences))
            raise InputError(f"the model {spec.name} can assess no region from {names} alone")


def _used(model: Model, sequences: Collection[Sequence]) -> list[Sequence]:
    return [Sequence(name) for name in model.spec.sequences if name in sequences]


def _regions(model: Model, sequences: Collection[Sequence]) -> list[Region]:
    return [
        region for region in assessable(_used(model, sequences)) if region in model.spec.regions
    ]


def predict_regions(
    models: list[Model],
    images: Mapping[Sequence, sitk.Image],
    brain: sitk.Image,
    stripped: bool,
    quality: str = "balanced",
    device: Device = CPU,
    progress: Progress = silent,
) -> Prediction:
    """Average the models' probabilities for images that share one LPS grid with `brain`.

    If not `stripped`, `brain` only says where to look and where to measure intensities.
    """
    check_models(models, images, stripped)
    progress("Models: " + "; ".join(map(str, models)), 0)
    inside = sitk.GetArrayViewFromImage(brain) != 0
    arrays = {str(name): sitk.GetArrayViewFromImage(image) for name, image in images.items()}
    blank = np.zeros(inside.shape, np.float32)
    estimates = {}
    for index, model in enumerate(models):
        channels = np.stack([arrays.get(name, blank) for name in model.spec.sequences], dtype="f4")
        scan = Scan(channels, brain.GetSpacing()[::-1], inside, stripped)
        part = portion(progress, index / len(models), (index + 1) / len(models))
        estimates[model] = predict(model, scan, quality, device, part)

    box = enclosing(estimate.box for estimate in estimates.values())
    kept = inside[box] if stripped else True
    probabilities, variance = {}, np.zeros(shape_of(box), np.float32)
    for region in Region:
        voters = {m: e for m, e in estimates.items() if region in _regions(m, images)}
        if voters:
            mean, spread = _pool(voters, region, box)
            probabilities[region] = paste(mean * kept, box, brain)
            np.maximum(variance, spread, out=variance)
    return Prediction(
        probabilities,
        paste(np.minimum(2 * np.sqrt(variance), 1) * kept, box, brain),
        tuple(_member(model, estimate, images) for model, estimate in estimates.items()),
        tuple(text for pair in estimates.items() for text in _warnings(*pair, quality)),
    )


def _pool(voters: dict[Model, Estimate], region: Region, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """A region's mean probability, and its variance within and between the models."""
    mean, squares = np.zeros((2, *shape_of(box)), np.float32)
    for model, estimate in voters.items():
        outputs, place = model.spec.regions[region], relative(estimate.box, box)
        probability = reduce(np.add, (estimate.probabilities[output] for output in outputs))
        # Classes that trade voxels leave their sum alone, so take the variance of the rest.
        others = [i for i in range(len(model.spec.outputs)) if i not in outputs]
        varying = outputs if len(outputs) == 1 else others
        mean[place] += probability
        squares[place] += probability**2 + reduce(np.add, (estimate.variance[i] for i in varying))
    mean /= len(voters)
    return mean, squares / len(voters) - mean**2


def paste(values: np.ndarray, box: Box, grid: sitk.Image, outside: float = 0) -> sitk.Image:
    """An image on this grid that holds the values in `box`."""
    array = np.full(grid.GetSize()[::-1], outside, np.float32)
    array[box] = values
    image = sitk.GetImageFromArray(array)
    image.CopyInformation(grid)
    return image


def _member(model: Model, estimate: Estimate, sequences: Collection[Sequence]) -> Member:
    return Member(
        name=model.name,
        folds=dict(zip(model.folds[: estimate.passes], model.hashes, strict=False)),
        sequences=tuple(map(str, _used(model, sequences))),
        regions=tuple(map(str, _regions(model, sequences))),
        passes=estimate.passes,
        backend=estimate.backend,
        licence=model.spec.licence,
        population=model.spec.population,
    )


def _warnings(model: Model, estimate: Estimate, quality: str) -> tuple[str, ...]:
    if estimate.passes >= len(model.folds):
        return estimate.warnings
    why = "the quality is fast" if quality == "fast" else "it found nothing to look at again"
    return (*estimate.warnings, f"Only {model.folds[0]} of {model.name} was run: {why}.")
