"""The training loop. It saves as it goes, and takes up a killed run where it was saved."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from tumorseg.errors import InputError
from tumorseg.progress import Progress
from tumorseg.training.kernels import use_fast_kernels
from tumorseg.training.networks import Network, side_multiple
from tumorseg.training.optimiser import has_fast_bfloat16, learning_rate, make_optimisers
from tumorseg.training.recipe import Recipe
from tumorseg.training.scenes import Cohort
from tumorseg.training.tasks import TASKS, Rendering, Task

SAVE_EVERY_S = 30.0
STEPS_PER_ROUND = 10
"""Steps between looks at the loss. Each look waits for the GPU."""


@dataclass
class History:
    losses: list[float] = field(default_factory=list)
    seconds: float = 0.0

    def fraction(self, recipe: Recipe) -> float:
        """How far the schedule has come, by steps or by the time allowed, whichever is further."""
        by_time = self.seconds / 60 / recipe.minutes if recipe.minutes else 0.0
        return min(1.0, max(len(self.losses) / recipe.steps, by_time))


def batches(task: Task) -> Iterator[list[Tensor]]:
    """Each batch holds fresh renderings and, with `reuse`, other variations of recent ones."""
    size, reuse = task.recipe.batch, task.recipe.reuse
    fresh = -(-size // reuse)
    recent: deque[Rendering] = deque(maxlen=12 * size if reuse > 1 else 0)
    while True:
        new = [task.render() for _ in range(fresh if recent else size)]
        old = [recent[i] for i in task.rng.permutation(len(recent))[: size - len(new)]]
        recent.extend(new)
        yield [torch.stack(part) for part in zip(*map(task.vary, new + old), strict=True)]


class Trainer:
    """One network, its optimisers and the running average of its weights."""

    def __init__(
        self, network: Network, cohort: Cohort, recipe: Recipe, device: torch.device, file: Path
    ) -> None:
        self.recipe, self.device, self.file = recipe, device, file
        self.layout = torch.contiguous_format if device.type == "mps" else torch.channels_last_3d
        self.network = network.to(device, memory_format=self.layout)  # type: ignore[call-overload]
        self.optimisers = make_optimisers(self.network, recipe)
        average = get_ema_multi_avg_fn(recipe.average_decay)
        self.average = AveragedModel(self.network, multi_avg_fn=average, use_buffers=True)
        self.history = History()
        # On the CPU, bfloat16 convolutions over a grid of 2 x 2 x 2 can give garbage gradients.
        is_sound = device.type == "cuda" or recipe.patch >= 4 * side_multiple(network)
        self.halved = is_sound and has_fast_bfloat16(device)
        if self.halved or device.type == "cpu":
            use_fast_kernels(self.network, device)
        self.forward = self._loss
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            self.forward = torch.compile(self._loss, dynamic=False, disable=not recipe.compiled)
        if file.exists():
            self._resume()
        rng = np.random.default_rng([recipe.seed, len(self.history.losses)])
        torch.manual_seed(int(rng.integers(2**31)))
        self.task = TASKS[recipe.task](cohort, recipe, rng)

    def run(self, progress: Progress) -> dict[str, Tensor]:
        """Train to the end of the schedule, and return the averaged weights."""
        stream, saved = batches(self.task), time.monotonic()
        while self.history.fraction(self.recipe) < 1:
            loss = self._round(stream)
            if self.history.fraction(self.recipe) >= 1 or time.monotonic() - saved > SAVE_EVERY_S:
                self._save()
                saved = time.monotonic()
            stage = f"Step {len(self.history.losses)}, loss {loss:.3f}"
            progress(stage, self.history.fraction(self.recipe))
        return self.average.module.state_dict()

    def _round(self, stream: Iterator[list[Tensor]]) -> float:
        started, done = time.monotonic(), len(self.history.losses)
        count = min(STEPS_PER_ROUND, self.recipe.steps - done)
        fraction = self.history.fraction(self.recipe)
        rates = [learning_rate(self.recipe, fraction + i / self.recipe.steps) for i in range(count)]
        losses = torch.stack([self._step(next(stream), rate) for rate in rates])
        if not losses.isfinite().all():
            raise InputError(f"Training diverged at step {done}; lower the learning_rate.")
        self.average.update_parameters(self.network)
        self.history.losses += losses.tolist()
        # The first round is mostly compilation, and must not use up the warm-up.
        self.history.seconds += time.monotonic() - started if done else 0
        return losses.mean().item()

    def _loss(self, images: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.halved):
            pyramid = self.network.pyramid(images.contiguous(memory_format=self.layout))
        return self.task.loss(pyramid, truth, weights)

    def _step(self, batch: list[Tensor], rate: float) -> Tensor:
        self.network.zero_grad()
        loss = self.forward(*batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
        return loss.detach()

    def _parts(self) -> list[torch.nn.Module | torch.optim.Optimizer]:
        return [self.network, self.average, *self.optimisers]

    def _save(self) -> None:
        state = {"parts": [p.state_dict() for p in self._parts()], "history": vars(self.history)}
        torch.save(state, self.file.with_suffix(".part"))
        self.file.with_suffix(".part").replace(self.file)

    def _resume(self) -> None:
        state = torch.load(self.file, self.device, weights_only=True)
        for part, stored in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(stored)
        self.history = History(**state["history"])
