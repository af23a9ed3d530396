"""OpenVINO, imported without its telemetry."""

import sys
from functools import cache

# OpenVINO reports its own import over the network, unless this package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402

__all__ = ["core", "ov"]


@cache
def core() -> ov.Core:
    """The process's one runtime."""
    return ov.Core()
