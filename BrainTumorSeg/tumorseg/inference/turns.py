"""The same step for each model of an ensemble: in turn, or side by side."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tumorseg.devices import Device
from tumorseg.inference.predictor import Estimate
from tumorseg.models.model import Model
from tumorseg.progress import Progress, portion, silent

SMALL_WINDOW = 64**3

Step = Callable[[Model, Progress], Estimate]


def side_by_side(models: list[Model], device: Device, quality: str) -> bool:
    """A small network waits for numpy half of its time, and leaves the cores to a second one.

    Large ones would only double the memory, and in `exhaustive` an interrupt would wait too long.
    """
    small = all(math.prod(model.spec.patch) <= SMALL_WINDOW for model in models)
    all_cores = device.name == "cpu" and not os.environ.get("OMP_NUM_THREADS")
    return len(models) == 2 and small and all_cores and quality != "exhaustive"


def for_each(
    models: list[Model], together: bool, step: Step, progress: Progress
) -> dict[Model, Estimate]:
    """Progress is reported from the caller's thread only."""
    if together:
        one, other = models
        with ThreadPoolExecutor(1) as pool:
            beside = pool.submit(step, other, silent)
            first = step(one, lambda stage, part: progress(f"{stage} and {other.name}", part))
            return {one: first, other: beside.result()}
    return {
        model: step(model, portion(progress, index / len(models), (index + 1) / len(models)))
        for index, model in enumerate(models)
    }
