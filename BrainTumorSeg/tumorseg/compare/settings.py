"""The settings to compare: every combination of the values that are varied."""

import os
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from tumorseg.errors import InputError
from tumorseg.options import Options

VARIABLE = ("brain-extraction", "model", "postprocess", "quality", "registration", "device")
MOST_SETTINGS = 200


@dataclass(frozen=True)
class Setting:
    name: str
    """Such as "brain-extraction none, quality fast"."""
    options: Options

    @property
    def folder_name(self) -> str:
        """A model's path can be long, and two can read alike, so a checksum ends the name."""
        words = re.sub(r"[^\w+]+", "-", self.name.replace(", ", "_")).lower()
        return f"{words[-60:]}_{zlib.crc32(os.fsencode(self.name)):08x}"


def combinations(base: Options, varied: Mapping[str, Sequence[str]]) -> list[Setting]:
    """With nothing varied, the one setting is `base`."""
    for name, values in varied.items():
        if name not in VARIABLE:
            raise InputError(f"--vary takes one of {', '.join(VARIABLE)}, not {name!r}")
        if not values:
            raise InputError(f"--vary {name} needs the values to try")
    settings = [
        _setting(base, dict(zip(varied, values, strict=True)))
        for values in product(*map(dict.fromkeys, varied.values()))
    ]
    if len(settings) > MOST_SETTINGS:
        raise InputError(f"that makes {len(settings)} settings; the limit is {MOST_SETTINGS}")
    return settings


def _setting(base: Options, chosen: dict[str, str]) -> Setting:
    changes = dict(_change(name, value) for name, value in chosen.items())
    name = ", ".join(f"{name} {value}" for name, value in chosen.items())
    return Setting(name or "as given", replace(base, **changes))


def _change(name: str, value: str) -> tuple[str, Any]:
    if name == "model":
        return "models", (value,) if Path(value).exists() else tuple(value.split("+"))
    if name == "postprocess":
        if value not in ("on", "off"):
            raise InputError(f"postprocess must be on or off, not {value!r}")
        return name, value == "on"
    return name.replace("-", "_"), value
