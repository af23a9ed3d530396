"""Brain tumour segmentation from raw MRI. Research software, not a medical device."""

import importlib
from typing import TYPE_CHECKING, Any

from tumorseg.errors import InputError

if TYPE_CHECKING:
    from tumorseg.api import segment, strip
    from tumorseg.evaluation import evaluate

__version__ = "0.1.0"
__all__ = ["InputError", "evaluate", "segment", "strip"]

_HOMES = {"segment": "api", "strip": "api", "evaluate": "evaluation"}


def __getattr__(name: str) -> Any:
    """Import on first use: Slicer imports this package, and must not wait for the engine."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
