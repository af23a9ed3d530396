"""What is sent to a worker, and what comes back."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from tumorseg.options import Options
from tumorseg.result import RECORD, Result
from tumorseg.study.grouping import FoundStudy


class Status(StrEnum):
    DONE = "done"
    REUSED = "reused"
    EDITED = "edited"
    FAILED = "failed"
    NOT_RUN = "not run"


@dataclass(frozen=True, repr=False)
class Job:
    """One study to segment. Its paths are absolute, since a cluster's workers start elsewhere."""

    study: FoundStudy
    options: Options
    folder: Path

    @property
    def thumbnail(self) -> Path:
        return self.folder.parent / ".thumbnails" / f"{self.folder.name}.png"

    def failed(self, reason: str) -> "Outcome":
        stale = (self.folder / RECORD).exists()
        note = " ".join(reason.split()) + " (its folder still holds an earlier result)" * stale
        return Outcome(self, Status.FAILED, note=note)


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: Status
    result: Result | None = None
    note: str = ""

    @property
    def name(self) -> str:
        return self.job.study.name
