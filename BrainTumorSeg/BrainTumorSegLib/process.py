"""A child process that writes to files, so that a full pipe can never stall it."""

import os
import signal
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from BrainTumorSegLib.jobs import JobError

NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)
LOG_LINES = 6


def private_folder() -> tempfile.TemporaryDirectory[str]:
    """A folder that only this user can read, and that goes at the latest when Slicer does."""
    return tempfile.TemporaryDirectory(
        prefix="bts-", dir=slicer.app.temporaryPath, ignore_cleanup_errors=True
    )


def child_environment() -> dict[str, str]:
    """The user's own environment: Slicer's library paths would kill another Python at start."""
    environment = slicer.util.startupEnvironment()
    for name in ("PYTHONHOME", "PYTHONPATH"):
        environment.pop(name, None)
    # Windows and macOS keep the proxy in their settings, where not every tool looks.
    for scheme, address in urllib.request.getproxies().items():
        environment.setdefault(f"{scheme.upper()}_PROXY", address)
    return environment | {"PYTHONUTF8": "1", "PYTHONNOUSERSITE": "1"}


class Process:
    def __init__(self, command: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        self._folder = private_folder()
        output, self._log = (Path(self._folder.name, name) for name in ("output", "log"))
        try:
            with output.open("wb") as stdout, self._log.open("wb") as stderr:
                self._child = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=stdout,
                    stderr=stderr,
                    env={**child_environment(), **environment},
                    start_new_session=True,
                    creationflags=NO_CONSOLE,
                )
        except OSError as error:
            self._folder.cleanup()
            message = _("{program} cannot be started: {reason}")
            raise JobError(message.format(program=command[0], reason=error.strerror)) from error
        self._output = output.open("rb")
        self._unfinished_line = b""
        self.pid = self._child.pid

    @property
    def exit_status(self) -> int | None:
        return self._child.poll()

    def send(self, line: bytes) -> None:
        assert self._child.stdin
        # If the child has died, its exit status and its log tell more than a broken pipe.
        with suppress(OSError):
            self._child.stdin.write(line)
            self._child.stdin.flush()

    def new_lines(self) -> list[bytes]:
        *lines, self._unfinished_line = (self._unfinished_line + self._output.read()).split(b"\n")
        return lines

    def log(self) -> list[str]:
        """The last lines of standard error."""
        text = self._log.read_text("utf-8", errors="replace")
        return [line for line in text.splitlines() if line.strip()][-LOG_LINES:]

    def end(self) -> None:
        """Kill it with all its children, at once, and remove its files."""
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        elif self.exit_status is None:
            command = ["taskkill", "/F", "/T", "/PID", str(self.pid)]
            subprocess.run(command, capture_output=True, creationflags=NO_CONSOLE)
        with suppress(OSError):
            self._child.communicate()
        self._output.close()
        self._folder.cleanup()
