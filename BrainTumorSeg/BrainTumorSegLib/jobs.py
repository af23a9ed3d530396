"""Long work as generators, because Python threads starve while Slicer's event loop waits.

A job yields its status whenever it has to wait, and returns its result. Closing it cancels it.
"""

import time
from collections.abc import Generator
from typing import NamedTuple

POLL_S = 0.05


class Status(NamedTuple):
    stage: str
    fraction: float


type Job[T] = Generator[Status, None, T]


class JobError(RuntimeError):
    """A job failed, for a reason that the message gives in the user's words."""


def finish[T](job: Job[T]) -> T:
    """Block until the job is done."""
    try:
        while True:
            next(job)
            time.sleep(POLL_S)
    except StopIteration as end:
        return end.value
    finally:
        job.close()
