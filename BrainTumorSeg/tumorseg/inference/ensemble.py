"""Several models as one: the mean probability of each region, and where they disagree."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import SimpleITK as sitk

from tumorseg.boxes import Box, relative
from tumorseg.devices import CPU, Device
from tumorseg.errors import InputError
from tumorseg.inference import focus
from tumorseg.inference.framing import Frame, Scan, needs
from tumorseg.inference.pool import Pool
from tumorseg.inference.predictor import Estimate, Predictor
from tumorseg.inference.turns import for_each, side_by_side
from tumorseg.models.model import Model
from tumorseg.progress import Progress, portion, silent
from tumorseg.regions import Region, assessable
from tumorseg.sequences import Sequence

LOOKS = (0, 0.4, 0.85, 0.95, 1)
"""Where in its progress `balanced` begins each look."""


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
            raise InputError(
                f"the model {spec.name} can assess no region from {names} alone; "
                "that takes a FLAIR, a T2 or a T1c"
            )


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
    pool = pooled(models, images, brain, stripped, quality, device, progress)
    return Prediction(
        {region: paste(mean, pool.box, brain) for region, mean in pool.means.items()},
        paste(pool.uncertainty(), pool.box, brain),
        tuple(_member(model, estimate, images) for model, estimate in pool.estimates.items()),
        tuple(text for pair in pool.estimates.items() for text in _warnings(*pair, quality)),
    )


def pooled(
    models: list[Model],
    images: Mapping[Sequence, sitk.Image],
    brain: sitk.Image,
    stripped: bool,
    quality: str,
    device: Device,
    progress: Progress,
) -> Pool:
    """The models' estimates, after all the looks that this quality takes."""
    frames = _frames(models, images, brain, stripped)
    predictors = {model: Predictor(model, frames[model], quality, device) for model in models}
    voters = {r: some for r in Region if (some := [m for m in models if r in _regions(m, images)])}
    each = partial(for_each, models, side_by_side(models, device, quality))
    first, usual, *further = (portion(progress, *span) for span in pairwise(LOOKS))
    estimates = each(
        lambda m, part: predictors[m].look(part), first if quality == "balanced" else progress
    )
    pool = Pool(estimates, voters, sitk.GetArrayViewFromImage(brain) != 0 if stripped else None)

    def look_again(doubt: np.ndarray, progress: Progress, once: bool = False) -> None:
        def step(model: Model, part: Progress) -> Estimate:
            place = relative(pool.estimates[model].box, pool.box)
            return predictors[model].look_again(doubt[place], part, once)

        pool.renew(each(step, progress))

    if quality == "balanced":
        # The doubt is pooled: where one model is sure of a lesion and another sees none, both look.
        look_again(focus.doubt(pool.means.values()), usual)
        for margin, part in zip(focus.MARGINS, further, strict=True):
            doubt = focus.close_calls(pool.means, math.prod(brain.GetSpacing()), margin)
            if not doubt.any():
                break
            look_again(doubt, part, once=margin != focus.MARGINS[-1])
    progress("Combining the models", 1)
    return pool


def _frames(
    models: list[Model], images: Mapping[Sequence, sitk.Image], brain: sitk.Image, stripped: bool
) -> dict[Model, Frame]:
    """Models that need the same input share one."""
    inside = sitk.GetArrayViewFromImage(brain) != 0
    arrays = {str(name): sitk.GetArrayViewFromImage(image) for name, image in images.items()}
    blank, frames = np.zeros(inside.shape, np.float32), {}
    for key, spec in {needs(model.spec): model.spec for model in models}.items():
        channels = [arrays.get(name, blank) for name in spec.sequences]
        frames[key] = Frame(spec, Scan(channels, brain.GetSpacing()[::-1], inside, stripped))
    return {model: frames[needs(model.spec)] for model in models}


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
