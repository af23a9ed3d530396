"""Tell the sequences from the images themselves, with the built-in classifier."""

import itertools
from collections.abc import Collection, Mapping

import numpy as np
import SimpleITK as sitk

from tumorseg.devices import CPU, Device
from tumorseg.errors import InputError
from tumorseg.inference.single import classify_image
from tumorseg.models.loading import load_model
from tumorseg.preprocess.scout import scout
from tumorseg.sequences import Sequence
from tumorseg.study.checks import checked
from tumorseg.study.choosing import Look
from tumorseg.study.reading import read_series
from tumorseg.study.series import Series

Opinion = dict[Sequence, float]
"""The probability of each sequence."""

SURE = 0.9
SURELY_PLAIN = 0.97
"""A faintly enhanced T1c looks much like a T1, so this verdict needs more."""
LEAST_BRIGHTNESS = 1.3
"""Of the upper quartile of enhancing tumour, over the brain's median."""
SWAP_ODDS = 4
NO_CONTRAST = "T1c may have been acquired without contrast: enhancing tumour is then not shown"
REMEDY = "correct the names, or give --trust-names if they are right"
LEAST_BRAIN_ML = 500
"""The classifier knows only whole brains, and would name a phantom or a neck as readily."""


def opinion(brain: sitk.Image, device: Device = CPU) -> Opinion:
    """What a stripped image looks like."""
    answer = classify_image(load_model("builtin-sequence"), brain, device)
    return {sequence: answer[sequence] for sequence in Sequence}


def looker(device: Device = CPU) -> Look:
    """What `load_study` and `inspect_study` call for an image whose name leaves a doubt."""

    def look(series: Series) -> Sequence | None:
        try:
            seen = scout(checked(read_series(series, "image"), series.title)[0], device)
        except InputError:
            return None  # If it is chosen, reading it will give the reason.
        return _sure(opinion(seen.brain_only(), device)) if seen.brain_ml > LEAST_BRAIN_ML else None

    return look


def check_contrasts(
    brains: Mapping[Sequence, sitk.Image], device: Device = CPU, trust_names: bool = False
) -> tuple[str, ...]:
    """Stop where a stripped image is surely not the sequence it was given as; else warnings."""
    return judge({name: opinion(brain, device) for name, brain in brains.items()}, trust_names)


def judge(opinions: Mapping[Sequence, Opinion], trust_names: bool = False) -> tuple[str, ...]:
    """Where the classifier is unsure, a name stands."""
    seen = {name: _sure(opinion) for name, opinion in opinions.items()}
    # Taken for a T1c, a plain T1 would read as a tumour that does not enhance.
    plain = opinions[Sequence.T1C][Sequence.T1] if Sequence.T1C in opinions else 0
    warn_at = SURE if Sequence.T1 in opinions else 0.5
    if plain > 0.5:
        seen[Sequence.T1C] = Sequence.T1 if plain >= SURELY_PLAIN else None
    seen |= _swapped(opinions)
    findings = tuple(
        f"the image given as {name.label} looks like a {other.label}"
        for name, other in seen.items()
        if other and other is not name
    )
    if findings and not trust_names:
        raise InputError(f"{', and '.join(findings)}; {REMEDY}")
    return (*findings, NO_CONTRAST) if plain > warn_at else findings


def needs_proof(
    sequences: Collection[Sequence], warnings: Collection[str], trust_names: bool
) -> bool:
    """Whether the T1c looks plain, with no T1 to hold it against."""
    return NO_CONTRAST in warnings and Sequence.T1 not in sequences and not trust_names


def require_enhancement(t1c: sitk.Image, brain: sitk.Image, enhancing: np.ndarray) -> None:
    """On a plain T1 the models find no enhancing tumour, or mark some that is not bright."""
    values = sitk.GetArrayViewFromImage(t1c)
    usual = np.median(values[sitk.GetArrayViewFromImage(brain) > 0])
    if not enhancing.any() or np.percentile(values[enhancing], 75) < LEAST_BRIGHTNESS * usual:
        raise InputError(f"the image given as T1c looks like a T1, and nothing enhances; {REMEDY}")


def _swapped(opinions: Mapping[Sequence, Opinion]) -> dict[Sequence, Sequence]:
    """Two images that each look like the other's name are surer evidence than either alone."""
    return {
        one: other
        for one, other in itertools.permutations(opinions, 2)
        if opinions[one][other] * opinions[other][one]
        > SWAP_ODDS * opinions[one][one] * opinions[other][other]
        and all(max(opinions[a], key=opinions[a].__getitem__) in (one, other) for a in (one, other))
    }


def _sure(opinion: Opinion) -> Sequence | None:
    return next((sequence for sequence in opinion if opinion[sequence] >= SURE), None)
