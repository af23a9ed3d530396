"""Which passes each quality makes of an image."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from tumorseg.inference import focus
from tumorseg.inference.backend import Array, Backend
from tumorseg.inference.sweeps import Answer, Job, Sweeper, Tick
from tumorseg.inference.tally import Tally
from tumorseg.inference.windows import Mirror, passes, tile
from tumorseg.models.spec import ModelSpec

TRACE = 1e-3
"""The least weight of an earlier look, so that no voxel is left without an answer."""


class Look(NamedTuple):
    """A model's answer on its network's grid, in main memory."""

    scores: np.ndarray
    counts: list[int]
    """The passes that each window of `every_pass` has had."""
    tally: Tally | None = None
    """If there was more than one pass."""


def one_pass(backend: Backend, image: np.ndarray, tick: Tick) -> Look:
    """The first fold, not mirrored, in as few windows as the model allows.

    A network answers otherwise in a free window, so that pass counts for no window of its training.
    """
    free, usual = (tile(backend.model.spec, image.shape[1:], free) for free in (True, False))
    scores = backend.get(Sweeper(backend, image, free).sweep(tick))
    return Look(scores, [int(free == usual)] * len(usual.windows()))


def every_pass(backend: Backend, image: np.ndarray, tick: Tick) -> Look:
    """Every fold with every mirror in every window."""
    spec, shape = backend.model.spec, image.shape[1:]
    sweeper, plan = Sweeper(backend, image, tile(spec, shape, free=False)), passes(spec)
    tally = Tally.of(backend.zeros(len(spec.outputs), *shape), backend)
    jobs = [Job(*one, window) for one in plan for window in range(sweeper.count)]
    _add(sweeper.answers(jobs, tick), tally, backend.zeros(*shape), backend)
    return _look(tally, [len(plan)] * sweeper.count, backend)


def passes_in_doubt(
    earlier: Look, doubt: np.ndarray, once: bool, backend: Backend, image: np.ndarray, tick: Tick
) -> Look:
    """Add to an earlier look those passes of `every_pass` that could change its result."""
    spec, shape, counts = backend.model.spec, image.shape[1:], list(earlier.counts)
    tiling, most = tile(spec, shape, free=False), len(passes(spec))
    sweeper, doubt = Sweeper(backend, image, tiling), backend.put(doubt)
    doubts = {w: doubt[sweeper.box(w)] for w, count in enumerate(counts) if count < most}
    stakes = {w: part * sweeper.share(w) for w, part in doubts.items() if part.any()}
    stakes = {w: s for w, s in stakes.items() if focus.worth_a_visit(float(s.sum()), tiling.window)}
    if not stakes:
        return earlier

    if earlier.tally:
        tally = earlier.tally.moved(backend.put)
    else:
        tally = Tally.of(backend.put(earlier.scores), backend)
    # A free pass keeps its weight only for the windows that are not run.
    weight = backend.zeros(*shape) + (1 + TRACE)
    for window, count in enumerate(counts):
        if count or window in stakes:
            weight[sweeper.box(window)] += (count - 1) * sweeper.share(window)

    def is_open(window: int, wanted: int) -> bool:
        deviation = backend.xp.amax(tally.variance[:, *sweeper.box(window)], 0) ** 0.5
        spread = float((stakes[window] * deviation).sum())
        return focus.worth_more(spread, counts[window], wanted, most, tiling.window)

    windows, counted = list(stakes), int(tiling == tile(spec, shape, free=True))
    rounds = focus.rounds(len(spec.weights), most)
    for index, wanted in enumerate(rounds):
        windows = [w for w in windows if not index or counts[w] >= wanted or is_open(w, wanted)]
        jobs = [
            Job(*one, w) for w in windows for one in _order(spec, w, counted)[counts[w] : wanted]
        ]
        answers = sweeper.answers(jobs, partial(_part_of, tick, index, len(rounds)))
        _add(answers, tally, weight, backend)
        for window in windows:
            counts[window] = max(counts[window], wanted)
        windows = [w for w in windows if not once or counts[w] == earlier.counts[w]]
    return _look(tally, counts, backend)


def _add(answers: Iterable[Answer], tally: Tally, weight: Array, backend: Backend) -> None:
    for box, scores, share in answers:
        weight[box] += share
        tally.add(box, scores, share / weight[box], backend.xp)


def _look(tally: Tally, counts: list[int], backend: Backend) -> Look:
    tally = tally.moved(backend.get)
    return Look(tally.scores, counts, tally)


def _order(spec: ModelSpec, window: int, counted: int) -> list[tuple[int, Mirror]]:
    """Neighbours begin with different mirrors, so that their errors cancel where they overlap."""
    plan = passes(spec)
    start = counted + 2 * len(spec.weights) * window % len(plan)
    return plan[:counted] + plan[start:] + plan[counted:start]


def _part_of(tick: Tick, index: int, count: int, fraction: float) -> None:
    tick((index + fraction) / count)
