"""Small tensor tools that the augmentations share. Volumes are (channel, k, j, i)."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import avg_pool3d, interpolate

from tumorseg.training.subject import like

Rng = np.random.Generator


def smooth_noise(beside: Tensor, cells: float, channels: int = 1) -> Tensor:
    """Noise of about unit size that changes `cells` times across the volume."""
    coarse = torch.randn(1, channels, *[max(2, round(cells))] * 3, device=beside.device)
    return interpolate(coarse, beside.shape[-3:], mode="trilinear", align_corners=True)[0] * 1.8


def blur(volume: Tensor, width: int) -> Tensor:
    """The mean over a box of odd width, one axis at a time."""
    for kernel in ((width, 1, 1), (1, width, 1), (1, 1, width)):
        volume = avg_pool3d(volume, kernel, 1, [k // 2 for k in kernel], count_include_pad=False)
    return volume


def ramp(values: Tensor, width: float = 1.0) -> Tensor:
    """A soft `values > 0`."""
    return (values / width + 0.5).clamp(0, 1)


def per_channel(beside: Tensor, values: object) -> Tensor:
    """One number for each channel, shaped to combine with a volume."""
    return like(beside, values).view(-1, 1, 1, 1)


def random_pose(rng: Rng, degrees: float, zoom: tuple[float, float]) -> np.ndarray:
    """A matrix that turns about each axis, zooms and slightly stretches."""
    turn = Rotation.from_euler("xyz", rng.uniform(-degrees, degrees, 3), degrees=True).as_matrix()
    return turn * rng.uniform(*zoom) * rng.uniform(0.93, 1.07, 3)


def transformed(points: Tensor, matrix: np.ndarray) -> Tensor:
    return points @ like(points, matrix).T
