"""Drives one job at a time from a timer, and shows its progress and its outcome."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from BrainTumorSegLib.jobs import POLL_S, Job, JobError, Status
from BrainTumorSegLib.panel.widgets import say, timer
from tumorseg.errors import InputError

FAILURE_STYLE = "color: #d23b3b"


class Runner:
    def __init__(self, ui: Any, changed: Callable[[], None]) -> None:
        self._ui, self._changed = ui, changed
        self._job: Job[Any] | None = None
        self._done: Callable[[Any], str | None] = lambda value: None
        self._started_s = 0.0
        self._reached = (0.0, 0.0)
        self._timer = timer(round(POLL_S * 1000), self._step, repeating=True)
        self.outcome = ""
        ui.progressBar.setVisible(False)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(self, job: Job[Any], done: Callable[[Any], str | None] = lambda value: None) -> None:
        """`done` takes the job's result, and gives the words to show."""
        self._job, self._done, self._started_s = job, done, time.monotonic()
        self.tell("")
        self._show(Status(_("Starting"), 0))
        self._ui.progressBar.setVisible(True)
        self._timer.start()
        self._changed()

    def cancel(self) -> None:
        if self._job:
            self._job.close()
            self._stop()
            self.tell(_("Cancelled."))
            self._changed()

    def tell(self, outcome: str, failed: bool = False) -> None:
        self.outcome = outcome
        self._ui.statusLabel.setStyleSheet(FAILURE_STYLE if failed else "")
        say(self._ui.statusLabel, outcome)

    def _step(self) -> None:
        try:
            try:
                self._show(next(self._job or iter(())))
                return
            except StopIteration as end:
                self._stop()
                self.tell("")
                if outcome := self._done(end.value):
                    self.tell(outcome)
        except Exception as error:
            self._stop()
            self.tell(in_panel_words(str(error)) or type(error).__name__, failed=True)
            if not isinstance(error, JobError | InputError | OSError):
                logging.exception("BrainTumorSeg failed")
        self._changed()

    def _stop(self) -> None:
        self._job = None
        self._timer.stop()
        self._ui.progressBar.setVisible(False)

    def _show(self, status: Status) -> None:
        self._ui.progressBar.setValue(round(100 * status.fraction))
        elapsed_s = time.monotonic() - self._started_s
        if status.fraction != self._reached[0]:
            self._reached = status.fraction, elapsed_s
        left = time_left(*self._reached, elapsed_s)
        self._ui.progressBar.setFormat(left or "%p%")
        say(self._ui.statusLabel, status.stage[:1].upper() + status.stage[1:])


def in_panel_words(message: str) -> str:
    """The engine names the command line's options, where the panel has controls."""
    for option, words in {
        "give --trust-names": _("tick “Go on if an image looks like another sequence”"),
        "leave out --registration none": _("switch on “Registration”"),
        "--brain-extraction": _("“Brain extraction”"),
        "with --t1, --t1c, --t2 or --flair": _("under “Sequences”"),
        "with --reference-space": _("under “Reference drawn on”"),
        "with --labels": _("under “Labels”"),
    }.items():
        message = message.replace(option, words)
    return message


def time_left(fraction: float, reached_s: float, elapsed_s: float) -> str:
    """By the pace up to the last news. In round figures, and only with something to go by."""
    if fraction < 0.1 or (left_s := reached_s / fraction - elapsed_s) <= 0:
        return ""
    if left_s > 90:
        return _("About {minutes} min left").format(minutes=round(left_s / 60))
    return _("About {seconds} s left").format(seconds=5 * math.ceil(left_s / 5))
