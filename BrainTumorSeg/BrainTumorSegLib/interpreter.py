"""Which Python runs the engine."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

import qt

from tumorseg.models.home import home

MODULE_FOLDER = Path(__file__).resolve().parents[1]
REQUIREMENTS = MODULE_FOLDER / "Resources" / "requirements.txt"
SETTING = "BrainTumorSeg/Python"
MARKER = "engine.json"
MARKER_VERSION = 1


@dataclass(frozen=True)
class Interpreter:
    python: str
    packages: str | None = None
    """A folder of packages that comes before the interpreter's own."""

    def command(self, code: str) -> list[str]:
        """Run code that imports the `tumorseg` beside this panel, never an installed one."""
        first = [str(folder) for folder in (MODULE_FOLDER, self.packages) if folder]
        return [self.python, "-c", f"import sys; sys.path[:1] = {first!a}; {code}"]


def engine_home() -> Path:
    """Beside the models and outside Slicer's folder, so that it outlives an upgrade of Slicer."""
    return home() / "engine"


def named_python() -> str:
    """The interpreter that the user named, if any. `Slicer --testing` ignores settings."""
    return os.environ.get("TUMORSEG_PYTHON") or str(qt.QSettings().value(SETTING) or "")


def name_python(path: str) -> None:
    qt.QSettings().setValue(SETTING, path)


def find_interpreter() -> Interpreter | None:
    """The named interpreter, or else the one that set-up finished for today's requirements."""
    if named := named_python():
        return Interpreter(named)
    try:
        marker = json.loads((engine_home() / MARKER).read_bytes())
        found = Interpreter(marker["python"], marker["packages"])
        return found if marker == _marker(found) and Path(found.python).exists() else None
    except (OSError, ValueError, LookupError):
        return None


def record_interpreter(interpreter: Interpreter) -> None:
    (engine_home() / MARKER).write_text(json.dumps(_marker(interpreter)))


def _marker(interpreter: Interpreter) -> dict[str, object]:
    pins = hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()
    return {"version": MARKER_VERSION, "requirements": pins, **vars(interpreter)}
