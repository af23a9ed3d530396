"""Reading strangers' checkpoints and pickles without running anything that they name."""

import pickle
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from tumorseg.errors import InputError

Weights = dict[str, torch.Tensor]

CONTAINERS = ("network_weights", "state_dict", "model_state_dict", "model_state", "model")
WRAPPERS = re.compile(r"^(module\.|model\.|_orig_mod\.)+")
UNUSED = re.compile(
    r"all_modules|^decoder\.encoder\.|num_batches_tracked$|^dummy_tensor$|^out_[1-9]\."
)
"""Second names for the same tensors, counters, and the heads of deep supervision."""
NUMPY_NAMES = (
    *("numpy.dtype", "numpy.ndarray"),
    *(f"numpy.{c}.multiarray.{f}" for c in ("core", "_core") for f in ("scalar", "_reconstruct")),
)


class Inert:
    """Stands in for whatever class or function a file names. It only keeps what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def read_checkpoint(path: Path) -> dict[str, Any]:
    """The tensors and plain values of a checkpoint. Any other object in it comes back inert."""
    try:
        content = load_file(path) if path.suffix == ".safetensors" else _load_restricted(path)
    except Exception as error:  # A damaged pickle can raise anything.
        raise InputError(
            f"cannot read {path}: it is damaged, is no checkpoint, or would have to run code"
        ) from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds a whole program object, not a dictionary of weights")
    return content


def _load_restricted(path: Path) -> Any:
    # Only the newer zip format can be searched for names, or mapped instead of read.
    zipped = zipfile.is_zipfile(path)
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipped else NUMPY_NAMES
    stand_ins: list[Any] = [(Inert, name) for name in names]
    with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings(action="ignore"):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=zipped)


def weights_of(checkpoint: dict[str, Any]) -> Weights:
    """The tensors that prediction needs, under their bare names."""
    inner = (checkpoint[key] for key in CONTAINERS if isinstance(checkpoint.get(key), dict))
    tensors = {
        WRAPPERS.sub("", str(name)): value
        for name, value in next(inner, checkpoint).items()
        if isinstance(value, torch.Tensor)
    }
    return {name: value for name, value in tensors.items() if not UNUSED.search(name)}


def read_weights(path: Path) -> Weights:
    """The tensors of a checkpoint or a safetensors file."""
    return weights_of(read_checkpoint(path))


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return dict if (module, name) == ("collections", "OrderedDict") else Inert


def read_pickle(path: Path) -> Any:
    """The plain values in one of nnU-Net v1's pickles, with numpy's as lists and numbers."""
    try:
        with path.open("rb") as file:
            return _plain(_InertUnpickler(file).load())
    except Exception as error:  # As above.
        raise InputError(f"cannot read {path}: it is missing or damaged") from error


def _plain(value: Any) -> Any:
    """Decode numpy's values from their bytes, which is safe where unpickling them is not."""
    match value:
        case dict():
            return {_plain(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case Inert(arguments=(Inert(arguments=(str(kind), *_)), bytes(raw))):
            return np.frombuffer(raw, kind).item()
        case Inert(state=(_, shape, Inert(arguments=(str(kind), *_)), fortran, bytes(raw))):
            return np.frombuffer(raw, kind).reshape(shape, order="F" if fortran else "C").tolist()
    return value
