"""A model: its description, and weights that are read only when a back end asks for them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tumorseg.errors import InputError
from tumorseg.hashes import sha256
from tumorseg.models.spec import ModelSpec

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, eq=False)
class Model:
    """One architecture with one or more folds of weights."""

    spec: ModelSpec
    folder: Path
    prepared: dict[Any, Any] = field(default_factory=dict, repr=False)
    """Where back ends keep their ready networks, which so live exactly as long as the model."""

    def __post_init__(self) -> None:
        for file in self.files:
            if not file.is_file():
                raise InputError(f"the model {self.name} lacks its weights {file}")

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in self.spec.weights]

    @property
    def folds(self) -> list[str]:
        """A name for each file of weights, such as `fold_0`."""
        short = [Path(Path(name).parts[0]).stem for name in self.spec.weights]
        return short if len(set(short)) == len(short) else list(self.spec.weights)

    @cached_property
    def hashes(self) -> list[str]:
        """The SHA-256 of each fold's file."""
        return [sha256(file) for file in self.files]

    def network(self, fold: int = 0) -> "nn.Module":
        """Build one fold's network, in single precision on the CPU, ready to predict."""
        from tumorseg.models.building import build_network

        return build_network(self.spec, self.files[fold])

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(self.folds)})"
