"""Where models lie."""

import os
from pathlib import Path

BUILTIN = Path(__file__).parent / "builtin"


def home() -> Path:
    """The folder for installed models, downloads and compiled networks. No patient data."""
    return Path(os.environ.get("TUMORSEG_HOME") or Path.home() / ".tumorseg")


def installed_folder(name: str) -> Path:
    """Where the model of this name is, or would be, installed."""
    return home() / "models" / name
