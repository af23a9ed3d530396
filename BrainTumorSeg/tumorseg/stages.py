"""The stages of a run: each is announced, and timed for `result.json`."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tumorseg.progress import Progress


class Stages:
    """Stages of one name add up, and `total` is the sum of all."""

    def __init__(self, progress: Progress, timings_s: Mapping[str, float] | None = None) -> None:
        self._progress = progress
        self.timings_s = dict(timings_s or {})

    @contextmanager
    def __call__(self, name: str, words: str, fraction: float) -> Iterator[None]:
        self._progress(words, fraction)
        started = time.perf_counter()
        yield
        elapsed_s = time.perf_counter() - started
        for key in (name, "total"):
            self.timings_s[key] = self.timings_s.get(key, 0) + elapsed_s

    def added_to(self, timings_s: Mapping[str, float]) -> dict[str, float]:
        """These stages, followed by others."""
        names = self.timings_s | dict(timings_s)
        return {name: self.timings_s.get(name, 0) + timings_s.get(name, 0) for name in names}
