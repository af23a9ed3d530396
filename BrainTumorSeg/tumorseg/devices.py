"""Which processor runs the networks, and why."""

import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tumorseg.errors import InputError


@dataclass(frozen=True)
class Device:
    """`name` is cpu, cuda or mps; `reason` names the card, or says why it is the CPU."""

    name: str
    reason: str = "as requested"

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


CPU = Device("cpu")


def choose_device(requested: str = "auto") -> Device:
    """The device asked for; for `auto`, a working GPU or else the CPU."""
    if requested == "cpu":
        return CPU
    if requested == "auto":
        return _apple() if _is_apple_silicon() else _nvidia()
    device = _apple() if requested == "mps" else _nvidia()
    if device.name != requested:
        raise InputError(f"cannot use the device {requested}: {device.reason}")
    return device


def _is_apple_silicon() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"


def _has_nvidia_driver() -> bool:
    return bool(shutil.which("nvidia-smi")) or Path("/dev/nvidiactl").exists()


def _nvidia() -> Device:
    # Importing torch takes seconds, so look for the driver first.
    if not _has_nvidia_driver():
        return Device("cpu", "no NVIDIA driver was found")
    import torch

    if not torch.version.cuda:
        return Device(
            "cpu",
            f"there is an NVIDIA driver, but torch {torch.__version__} was built without CUDA; "
            "install a CUDA build from pytorch.org",
        )
    try:
        # A card that is too old for this build is listed as available, and fails at its first sum.
        torch.ones(1, device="cuda").sum().item()
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        return Device("cpu", f"torch for CUDA {torch.version.cuda} cannot use the card: {cause}")
    return Device("cuda", torch.cuda.get_device_name())


def _apple() -> Device:
    if not _is_apple_silicon():
        return Device("cpu", "this is not a Mac with Apple silicon")
    import torch

    try:
        torch.nn.ConvTranspose3d(1, 1, 2, 2, device="mps")(torch.ones(1, 1, 2, 2, 2, device="mps"))
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        return Device("cpu", f"torch cannot run 3D networks on this Mac's GPU: {cause}")
    return Device("mps", "Apple GPU")
