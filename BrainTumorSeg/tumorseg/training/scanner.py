"""What other scanners and protocols do to a head. Intensities are relative to the brain's mean."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool3d, interpolate

from tumorseg.training.fields import Rng, per_channel, smooth_noise
from tumorseg.training.subject import like


def _sometimes(rng: Rng, images: Tensor, chance: float, low: float, high: float) -> Tensor:
    """For each channel, a value from the range or else 0."""
    count = len(images)
    return per_channel(images, rng.uniform(low, high, count) * (rng.random(count) < chance))


def change_contrast(images: Tensor, rng: Rng) -> Tensor:
    """A gamma curve, and a ripple that keeps the order of intensities."""
    images = images.clamp(min=0) ** _sometimes(rng, images, 0.5, -0.3, 0.3).exp()
    frequency = per_channel(images, rng.uniform(3, 9, len(images)))
    ripple = torch.sin(frequency * images) / frequency
    return images + _sometimes(rng, images, 0.3, -0.5, 0.5) * ripple


def add_bias_field(images: Tensor, rng: Rng) -> Tensor:
    field = smooth_noise(images, rng.uniform(2, 4.5), len(images))
    return images * torch.exp(field * _sometimes(rng, images, 0.5, 0, 0.16))


def add_noise(images: Tensor, rng: Rng) -> Tensor:
    return (images + torch.randn_like(images) * _sometimes(rng, images, 0.4, 0, 0.07)).abs()


def thicken_slices(image: Tensor, spacing_mm: float, rng: Rng) -> Tensor:
    """Acquire one channel in slices of up to 7 mm, mostly axial, and interpolate it back."""
    size = [round(side * min(1, spacing_mm / rng.uniform(0.7, 1.4))) for side in image.shape]
    axis = rng.choice(3, p=[0.7, 0.15, 0.15])
    size[axis] = max(2, round(image.shape[axis] * spacing_mm / rng.uniform(2, 7)))
    slices = adaptive_avg_pool3d(image[None, None], (size[0], size[1], size[2]))
    return interpolate(slices, image.shape, mode="trilinear")[0, 0]


def acquire(images: Tensor, spacing_mm: float, thick_share: float, rng: Rng) -> Tensor:
    """Contrast, bias, noise and, for about `thick_share` of the channels, thick slices."""
    images = add_noise(add_bias_field(change_contrast(images, rng), rng), rng)
    chance = 0.9 if rng.random() < thick_share / 2 else thick_share / 2
    return torch.stack(
        [thicken_slices(c, spacing_mm, rng) if rng.random() < chance else c for c in images]
    )


def misalign(images: Tensor, rng: Rng) -> Tensor:
    """Shift one sequence other than the T1c by up to two voxels."""
    images, channel = images.clone(), rng.choice([0, 2, 3])
    images[channel] = images[channel].roll(
        rng.normal(0, 0.8, 3).round().astype(int).tolist(), (0, 1, 2)
    )
    return images


def field_of_view(points: Tensor, rng: Rng) -> Tensor:
    """True within a tilted slab that may cut the vertex, the neck or the cerebellum."""
    height_mm = (points * like(points, [*rng.normal(0, [0.08, 0.2]), 1])).sum(-1)
    return (height_mm > -rng.uniform(45, 100)) & (height_mm < rng.uniform(50, 100))


def without_face(points: Tensor, distance_mm: Tensor, rng: Rng) -> Tensor:
    """False where a defacing tool would have wiped the image."""
    forward_mm = (points * like(points, [0, -1, -rng.uniform(0, 1.5)])).sum(-1)
    return (forward_mm < rng.uniform(20, 80)) | (distance_mm < rng.uniform(2, 10))
