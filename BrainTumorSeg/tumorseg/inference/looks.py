"""Which passes each quality makes of an image."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from tumorseg.boxes import Box, enclosing, relative, whole
from tumorseg.inference import focus
from tumorseg.inference.backend import Array, Backend
from tumorseg.inference.sweeps import Job, Sweeper, Tally, Tick
from tumorseg.inference.windows import Mirror, mirrors, passes, tile
from tumorseg.models.spec import ModelSpec

TRACE = 1e-3
"""The least weight of an earlier look, so that no voxel is left without an answer."""


class Look(NamedTuple):
    """A model's answer on its network's grid, in main memory."""

    scores: np.ndarray
    variance: np.ndarray | None
    counts: list[int]
    """The passes that each window of `every_pass` has had."""


def one_pass(backend: Backend, image: np.ndarray, tick: Tick) -> Look:
    """The first fold, not mirrored, in as few windows as the model allows.

    A network answers otherwise in a free window, so that pass counts for no window of its training.
    """
    free, usual = (tile(backend.model.spec, image.shape[1:], free) for free in (True, False))
    scores = backend.get(Sweeper(backend, image, free).sweep(tick))
    return Look(scores, None, [int(free == usual)] * len(usual.windows()))


def every_pass(backend: Backend, image: np.ndarray, tick: Tick) -> Look:
    """Every fold with every mirror in every window."""
    spec, shape = backend.model.spec, image.shape[1:]
    sweeper = Sweeper(backend, image, tile(spec, shape, free=False))
    plan, tally = passes(spec), Tally(backend, whole(shape))
    jobs = [Job(*one, window) for one in plan for window in range(sweeper.count)]
    for answer in sweeper.answers(jobs, tick):
        tally.add(*answer)
    return Look(backend.get(tally.scores), backend.get(tally.variance), [len(plan)] * sweeper.count)


def passes_in_doubt(
    earlier: Look, doubt: np.ndarray, backend: Backend, image: np.ndarray, tick: Tick
) -> Look:
    """An earlier look, with those passes of `every_pass` that could change its result."""
    spec, shape, counts = backend.model.spec, image.shape[1:], list(earlier.counts)
    tiling, most = tile(spec, shape, free=False), len(passes(spec))
    sweeper, doubt = Sweeper(backend, image, tiling), backend.put(doubt)
    unfinished = (window for window, count in enumerate(counts) if count < most)
    stakes = _within(sweeper, unfinished, doubt, whole(shape))
    windows = [w for w, stake in stakes.items() if focus.worth_a_visit(stake, tiling.window)]
    if not windows:
        return earlier

    tally = _resume(earlier, windows, sweeper, backend)
    counted = int(tiling == tile(spec, shape, free=True))
    rounds = focus.rounds(len(spec.weights), most)
    for index, wanted in enumerate(rounds):
        if index and windows:
            spread = doubt[tally.box] * backend.xp.amax(tally.variance, 0) ** 0.5
            windows = [
                w
                for w, amount in _within(sweeper, windows, spread, tally.box).items()
                if counts[w] >= wanted
                or focus.worth_more(amount, counts[w], wanted, most, tiling.window)
            ]
        jobs = [
            Job(*one, w) for w in windows for one in _order(spec, w, counted)[counts[w] : wanted]
        ]
        for answer in sweeper.answers(jobs, partial(_part_of, tick, index, len(rounds))):
            tally.add(*answer)
        for window in windows:
            counts[window] = max(counts[window], wanted)

    scores = earlier.scores.copy()
    variance = np.zeros_like(scores) if earlier.variance is None else earlier.variance.copy()
    scores[:, *tally.box] = backend.get(tally.scores)
    variance[:, *tally.box] = backend.get(tally.variance)
    return Look(scores, variance, counts)


def _resume(earlier: Look, windows: list[int], sweeper: Sweeper, backend: Backend) -> Tally:
    """A tally around these windows. A free pass stays in it only for windows that are not run."""
    box = enclosing(sweeper.box(w, m) for w in windows for m in mirrors(backend.model.spec))
    weight = backend.zeros(*earlier.scores.shape[1:]) + 1 + TRACE
    for window, count in enumerate(earlier.counts):
        if count or window in windows:
            weight[sweeper.box(window)] += (count - 1) * sweeper.share(window)
    tally = Tally(backend, box)
    variance = None if earlier.variance is None else backend.put(earlier.variance[:, *box])
    tally.add(box, backend.put(earlier.scores[:, *box]), weight[box], variance)
    return tally


def _order(spec: ModelSpec, window: int, counted: int) -> list[tuple[int, Mirror]]:
    """Neighbours begin with different mirrors, so that their errors cancel where they overlap."""
    plan = passes(spec)
    start = counted + 2 * len(spec.weights) * window % len(plan)
    return plan[:counted] + plan[start:] + plan[counted:start]


def _within(sweeper: Sweeper, windows: Iterable[int], amounts: Array, box: Box) -> dict[int, float]:
    """How much each window answers for, of amounts that fill `box`."""
    return {
        window: float((amounts[relative(sweeper.box(window), box)] * sweeper.share(window)).sum())
        for window in windows
    }


def _part_of(tick: Tick, index: int, count: int, fraction: float) -> None:
    tick((index + fraction) / count)
