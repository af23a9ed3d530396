"""Whether a GPU gives the CPU's answer, and how much sooner."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from tumorseg import pipeline
from tumorseg.demo.head import write_study
from tumorseg.devices import CPU, Device
from tumorseg.inference.ensemble import Prediction, predict_regions
from tumorseg.inference.postprocess import THRESHOLD
from tumorseg.measure.metrics import score
from tumorseg.options import Options
from tumorseg.progress import Progress, portion, silent
from tumorseg.record import choose_models
from tumorseg.regions import Region
from tumorseg.study.loading import load_study

LEAST_DICE = 0.99


@dataclass(frozen=True)
class Timing:
    """Inference on one device. The first run also loads and compiles."""

    backend: str
    first_s: float
    later_s: float


@dataclass(frozen=True)
class Comparison:
    """A device beside the CPU, on the synthetic head."""

    cpu: Timing
    other: Timing
    dice: dict[Region, float]
    largest_difference: dict[Region, float]
    warnings: tuple[str, ...]

    @property
    def agrees(self) -> bool:
        return min(self.dice.values()) >= LEAST_DICE


def compare_with_cpu(device: Device, options: Options, progress: Progress = silent) -> Comparison:
    """Give both devices the same prepared synthetic head, twice each."""
    progress("Making a synthetic head", 0)
    with tempfile.TemporaryDirectory(prefix="tumorseg-synthetic-") as name:
        write_study(Path(name))
        prepared = pipeline.prepare(
            load_study(Path(name)), replace(options, device="cpu"), portion(progress, 0.1, 0.3)
        )
    images, brain = prepared.in_atlas_space()
    models = choose_models(options, images, prepared.brain.stripped)

    def run(on: Device, part: Progress) -> tuple[Prediction, Timing]:
        clock = [time.perf_counter()]
        for half in (portion(part, 0, 0.5), portion(part, 0.5, 1)):
            answer = predict_regions(
                models, images, brain, prepared.brain.stripped, options.quality, on, half
            )
            clock.append(time.perf_counter())
        return answer, Timing(answer.members[0].backend, *np.diff(clock).tolist())

    expected, cpu = run(CPU, portion(progress, 0.3, 0.8))
    given, other = run(device, portion(progress, 0.8, 1))
    pairs = {
        region: [sitk.GetArrayFromImage(one.probabilities[region]) for one in (expected, given)]
        for region in expected.probabilities
    }
    return Comparison(
        cpu,
        other,
        {
            region: score(a >= THRESHOLD, b >= THRESHOLD, brain.GetSpacing()).dice
            for region, (a, b) in pairs.items()
        },
        {region: float(np.abs(a - b).max()) for region, (a, b) in pairs.items()},
        given.warnings,
    )
