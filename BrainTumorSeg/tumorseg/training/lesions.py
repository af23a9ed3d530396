"""Adds lesions to a brain: another patient's tumour, or white-matter disease, which is none."""

import numpy as np
import torch
from torch import Tensor

from tumorseg.training.fields import (
    Rng,
    blur,
    per_channel,
    ramp,
    random_pose,
    smooth_noise,
    transformed,
)
from tumorseg.training.subject import Subject, like

PLAQUE = np.array([(-0.25, 0), (-0.25, 0), (0.2, 0.8), (0.25, 0.8)])
"""What white-matter disease adds to T1, T1c, T2 and FLAIR, relative to the brain's mean."""


def paste_tumour(
    images: Tensor, masks: Tensor, host: Subject, donor: Subject, offsets_mm: Tensor, rng: Rng
) -> tuple[Tensor, Tensor]:
    """Blend in the donor's tumour, in the host's contrast, where `offsets_mm` is zero."""
    points = transformed(offsets_mm, random_pose(rng, 180, (0.85, 1.7)))
    tumour, regions = donor.read(points + like(points, rng.choice(donor.landmarks[-1])))
    (host_mean, host_sd), (donor_mean, donor_sd) = np.array(host.healthy), np.array(donor.healthy)
    gain = np.sqrt(host_sd / np.maximum(donor_sd, 1e-3))
    tumour = tumour * per_channel(images, gain) + per_channel(images, host_mean - donor_mean * gain)
    share = torch.maximum(regions[1:2], (2 * blur(regions[1:2], 5)).clamp(max=1))
    share = share * regions[:1] * masks[:1]
    labelled = masks[1:] * (1 - regions[1:2]) + regions[1:] * masks[:1]
    return torch.lerp(images, tumour.clamp(min=0), share), torch.cat([masks[:1], labelled])


def add_white_matter_disease(
    images: Tensor, masks: Tensor, distance_mm: Tensor, cells: float, rng: Rng
) -> Tensor:
    """Scatter plaques through the deep brain, most of them along the ventricles."""
    t1, healthy = images[:1], 1 - masks[1:2]
    ventricles = ramp(0.65 - t1, 0.1) * ramp(-distance_mm - 22, 4) * healthy
    drive = smooth_noise(t1, cells * rng.uniform(0.7, 1.4)) + rng.uniform(0, 7) * blur(
        ventricles, 9
    )
    plaques = ramp(drive - rng.uniform(1.8, 3), rng.uniform(0.4, 1.2))
    white_matter = ramp(t1 - 0.85, 0.2) * ramp(-distance_mm - 14, 6) * healthy
    return images + plaques * white_matter * per_channel(t1, rng.uniform(*PLAQUE.T))


def fade_enhancement(images: Tensor, masks: Tensor, rng: Rng) -> Tensor:
    """A lower dose or an earlier scan: less of what the T1c has over the T1, in the core."""
    t1, t1c, rest = images[:1], images[1:2], images[2:]
    faded = t1c - rng.uniform(0, 0.55) * (t1c - t1).clamp(min=0) * blur(masks[2:3], 3)
    return torch.cat([t1, faded, rest])


def without_enhancement(images: Tensor, masks: Tensor, rng: Rng) -> tuple[Tensor, Tensor]:
    """The same core as one that does not enhance, which is common in lower grades."""
    t1, t1c, rest = images[:1], images[1:2], images[2:]
    near_core = (masks[2:3] + 3 * blur(masks[2:3], 7)).clamp(max=1)
    plain = t1c - (t1c - t1 * rng.uniform(0.9, 1.05)).clamp(min=0) * near_core
    return torch.cat([t1, plain, rest]), torch.cat([masks[:3], 0 * masks[3:]])
