"""Time and peak memory of one side of a comparison, each in a fresh process. Linux and macOS."""

import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("TUMORSEG_SHARED", REPOSITORY.parent / "shared"))
HOST_PYTHON = str(REPOSITORY / ".venv" / "slicer" / "bin" / "python")
RSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


@dataclass(frozen=True)
class Cost:
    """What one side took."""

    seconds: float
    peak_gb: float
    value: Any = None
    """What it computed, to compare with the other side's."""


@dataclass(frozen=True)
class Row:
    """One line of the table. The ratio is the peer's time over ours."""

    work: str
    ours: Cost
    peer: str = ""
    theirs: Cost | None = None
    target: str = ""
    note: str = ""


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The seconds that a call takes, and what it gives."""
    started = time.perf_counter()
    value = work(*arguments)
    return time.perf_counter() - started, value


def isolated(
    work: Callable[..., tuple[float, Any]], *arguments: Any, python: str = sys.executable
) -> Cost:
    """Run a module's function in a new process. It sets up, then returns what `timed` gives."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "call")
        file.write_bytes(pickle.dumps((work, arguments)))
        # Peers print freely, and standard output is the table's.
        subprocess.run(
            [python, "-c", "from benchmarks.harness import answer; answer()", file],
            cwd=REPOSITORY,
            stdout=sys.stderr,
            check=True,
        )
        return pickle.loads(file.read_bytes())


def command(*arguments: str | Path, environment: Mapping[str, str] | None = None) -> Cost:
    """Run `tumorseg` with these arguments, from process start to exit."""
    line = [sys.executable, "-m", "tumorseg", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(line, env={**os.environ, **(environment or {})}, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, line)
    return Cost(time.perf_counter() - started, usage.ru_maxrss / RSS_PER_GB)


def unpack(which: str, folder: Path) -> list[Path]:
    """Write a labelled case of the shared data, or all of `val`, as BraTS folders."""
    script = SHARED / "data" / "unpack.py"
    subprocess.run([sys.executable, script, folder, which], check=True, capture_output=True)
    return sorted(labels.parent for labels in folder.rglob("*-seg.nii.gz"))


def answer() -> None:
    """The other end of `isolated`: replace the call in its file by the cost."""
    file = Path(sys.argv[1])
    work, arguments = pickle.loads(file.read_bytes())
    seconds, value = work(*arguments)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RSS_PER_GB
    file.write_bytes(pickle.dumps(Cost(seconds, peak_gb, value)))
