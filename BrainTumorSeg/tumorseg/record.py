"""Which models a run uses, and the account of it that goes into `result.json`."""

from collections.abc import Collection

from tumorseg.devices import Device
from tumorseg.inference.ensemble import Prediction, check_models
from tumorseg.inference.native import Findings
from tumorseg.models.loading import load_models
from tumorseg.models.model import Model
from tumorseg.options import Options
from tumorseg.preprocess.prepared import Prepared
from tumorseg.result import ModelUsed, Result
from tumorseg.sequences import Sequence


def choose_models(
    options: Options, sequences: Collection[Sequence], stripped: bool = True
) -> list[Model]:
    """The ensemble that the options name, if it can run on these sequences."""
    models = load_models(options.models, tuple(sequences))
    check_models(models, sequences, stripped and options.brain_extraction != "none")
    return models


def describe(
    prepared: Prepared, prediction: Prediction, found: Findings, options: Options, device: Device
) -> Result:
    """What was done and found, without scores, timings or files."""
    study, members = prepared.study, prediction.members
    passes = (
        f"{m.name} ({', '.join(m.folds)}): {m.passes} pass{'es' * (m.passes > 1)} on {m.backend}"
        for m in members
    )
    return Result(
        sequences={s: study.titles.get(s, source.name) for s, source in study.sources.items()},
        models=tuple(ModelUsed(m.name, len(m.folds), m.licence, m.population) for m in members),
        options=options.as_json(),
        device=str(device),
        steps={
            "registration": prepared.registration,
            "brain_extraction": prepared.brain.words,
            "inference": "; ".join(passes),
        },
        candidates=found.candidates,
        corrections={},
        warnings=(*prepared.warnings, *prediction.warnings, *found.warnings),
    ).measuring(found.segmentation, prepared.placement)
