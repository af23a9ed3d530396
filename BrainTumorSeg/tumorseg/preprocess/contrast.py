"""Tell the sequences from the images themselves, with the built-in classifier."""

from collections.abc import Mapping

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
    wrong = {name: seen for name in opinions if (seen := _sure(opinions[name])) not in (None, name)}
    findings = tuple(
        f"the image given as {name.label} looks like a {seen.label}" for name, seen in wrong.items()
    )
    if findings and not trust_names:
        raise InputError(
            f"{', and '.join(findings)}; correct the names, or give --trust-names if they are right"
        )
    return findings


def _sure(opinion: Opinion) -> Sequence | None:
    return next((sequence for sequence in opinion if opinion[sequence] >= SURE), None)
