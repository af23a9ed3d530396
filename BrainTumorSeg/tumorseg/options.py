"""The options of one run, as the command line, the Python API and the panel set them."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from tumorseg.errors import InputError
from tumorseg.sequences import Sequence

ATLAS_SPACE = "atlas"
STRIP_METHODS = ("builtin", "hd-bet", "synthstrip", "bet")
CHOICES = {
    "brain_extraction": ("auto", *STRIP_METHODS, "none"),
    "registration": ("auto", "full", "none"),
    "quality": ("fast", "balanced", "exhaustive"),
    "device": ("auto", "cpu", "cuda", "mps"),
    "reference_space": (*(sequence.value for sequence in Sequence), ATLAS_SPACE),
}
PATHS = ("brain_mask", "atlas", "reference")


@dataclass(frozen=True)
class Options:
    """How to segment a study. Each field is the `tumorseg segment` option of that name."""

    models: tuple[str, ...] = ()
    """Names or folders. None at all means the default ensemble."""
    brain_extraction: str = "auto"
    brain_mask: Path | None = None
    registration: str = "auto"
    atlas: Path | None = None
    quality: str = "balanced"
    device: str = "auto"
    postprocess: bool = True
    trust_names: bool = False
    """Go on where the images look like other sequences than their names say."""
    reference: Path | None = None
    reference_space: str | None = None
    labels: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.brain_mask and self.brain_extraction != "auto":
            raise InputError("give either a brain mask or a method of brain extraction, not both")

    @classmethod
    def of(cls, **values: Any) -> "Options":
        """Build from plain values, as JSON or a script gives them: text for paths, one model."""
        if "model" in values:
            values["models"] = values.pop("model")
        if unknown := sorted(set(values) - {field.name for field in fields(cls)}):
            raise InputError(f"there is no option {unknown[0]!r}")
        values = {name: value for name, value in values.items() if value is not None}
        models = values.pop("models", ())
        models = [models] if isinstance(models, str | Path) else models
        values |= {name: Path(values[name]) for name in PATHS if name in values}
        return cls(models=tuple(map(str, models)), **values)

    def as_json(self) -> dict[str, Any]:
        """The plain values that `of` takes."""
        paths = {name: str(path) for name in PATHS if (path := getattr(self, name))}
        return asdict(self) | paths | {"models": list(self.models)}
