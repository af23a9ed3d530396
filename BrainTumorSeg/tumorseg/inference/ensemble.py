"""Several models as one: the mean probability of each region, and where they disagree."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
import SimpleITK as sitk

from tumorseg.boxes import Box, enclosing, relative, shape_of
from tumorseg.devices import CPU, Device
from tumorseg.errors import InputError
from tumorseg.inference import focus
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import FIRST_LOOK_SHARE, Estimate, Predictor
from tumorseg.models.model import Model
from tumorseg.progress import Progress, portion, silent
from tumorseg.regions import Region, assessable
from tumorseg.sequences import Sequence

CLOSE_CALLS_START = 0.9

Estimates = Mapping[Model, Estimate]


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
    """Twice the standard deviation over all passes of all models: 0 agreed, 1 evenly split."""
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
    first_share = FIRST_LOOK_SHARE if quality == "balanced" else 1
    predictors, estimates = {}, {}
    for model, part in zip(models, _turns(progress, 0, first_share, len(models)), strict=True):
        channels = np.stack([arrays.get(name, blank) for name in model.spec.sequences], dtype="f4")
        scan = Scan(channels, brain.GetSpacing()[::-1], inside, stripped)
        predictors[model] = Predictor(model, scan, quality, device)
        estimates[model] = predictors[model].look(part)

    box = enclosing(estimate.box for estimate in estimates.values())
    kept = inside[box] if stripped else True
    voters = {r: some for r in Region if (some := [m for m in models if r in _regions(m, images)])}

    def pooled() -> dict[Region, np.ndarray]:
        return {r: _mean(estimates, some, r, box) * kept for r, some in voters.items()}

    def look_again(doubt: np.ndarray, start: float, end: float) -> None:
        for model, part in zip(models, _turns(progress, start, end, len(models)), strict=True):
            place = relative(estimates[model].box, box)
            estimates[model] = predictors[model].look_again(doubt[place], part)

    means = pooled()
    if quality == "balanced":
        # Where one model is sure of a lesion and another sees none, both must look again.
        look_again(focus.doubt(means.values()), first_share, CLOSE_CALLS_START)
        means = pooled()
        if (close := focus.close_calls(means, math.prod(brain.GetSpacing()))).any():
            look_again(close, CLOSE_CALLS_START, 1)
            means = pooled()

    variance = np.zeros(shape_of(box), np.float32)
    for region, mean in means.items():
        np.maximum(
            variance, _mean_square(estimates, voters[region], region, box) - mean**2, out=variance
        )
    return Prediction(
        {region: paste(mean, box, brain) for region, mean in means.items()},
        paste(np.minimum(2 * np.sqrt(variance), 1) * kept, box, brain),
        tuple(_member(model, estimate, images) for model, estimate in estimates.items()),
        tuple(text for pair in estimates.items() for text in _warnings(*pair, quality)),
    )


def _turns(progress: Progress, start: float, end: float, count: int) -> list[Progress]:
    ends = np.linspace(start, end, count + 1).tolist()
    return [portion(progress, *span) for span in pairwise(ends)]


def _mean(estimates: Estimates, voters: list[Model], region: Region, box: Box) -> np.ndarray:
    """A region's probability."""
    total = np.zeros(shape_of(box), np.float32)
    for model in voters:
        estimate = estimates[model]
        total[relative(estimate.box, box)] += _sum(
            estimate.probabilities, model.spec.regions[region]
        )
    return total / len(voters)


def _mean_square(estimates: Estimates, voters: list[Model], region: Region, box: Box) -> np.ndarray:
    """Of a region's probability, within and between the models."""
    total = np.zeros(shape_of(box), np.float32)
    for model in voters:
        estimate, outputs = estimates[model], model.spec.regions[region]
        place = relative(estimate.box, box)
        total[place] += _sum(estimate.probabilities, outputs) ** 2
        if estimate.variance is not None:
            # Classes that trade voxels leave their sum alone, so take the variance of the rest.
            others = [i for i in range(len(model.spec.outputs)) if i not in outputs]
            total[place] += _sum(estimate.variance, outputs if len(outputs) == 1 else others)
    return total / len(voters)


def _sum(channels: np.ndarray, indices: Collection[int]) -> np.ndarray:
    return reduce(np.add, (channels[index] for index in indices))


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
