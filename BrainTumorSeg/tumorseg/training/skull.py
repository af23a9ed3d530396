"""Sets a stripped brain in a head: a real skull warped to fit, or a synthetic one.

Intensities are relative to the brain's mean. A head that was scanned in T1 alone is repainted in
the other contrasts, with random values for each tissue so that no single scanner is learnt.
"""

import numpy as np
import torch
from torch import Tensor

from tumorseg.training.fields import Rng, blur, per_channel, ramp, smooth_noise, transformed
from tumorseg.training.subject import FIELD_STEP_MM, Subject, field_points, like, read_field

T1_KNOTS = np.array([0, 0.15, 0.4, 0.75, 1.2, 2.0])
"""Air, bone, fluid, muscle or cortex, marrow or white matter, and fat, on T1."""

# Rows are T1, T1c, T2 and FLAIR; each pair is the range of what a knot becomes.
SCALP = np.array([
    [(0, 0), (0.05, 0.3), (0.25, 0.7), (0.55, 1.1), (1.0, 2.6), (1.5, 4.0)],
    [(0, 0), (0.05, 0.35), (0.3, 0.9), (0.6, 1.5), (1.0, 2.6), (1.3, 4.0)],
    [(0, 0), (0.03, 0.2), (0.1, 0.5), (0.2, 0.8), (0.6, 2.0), (0.8, 2.8)],
    [(0, 0), (0.03, 0.25), (0.15, 0.7), (0.35, 1.1), (0.7, 2.2), (0.9, 3.0)],
])  # fmt: skip
PARENCHYMA = np.array([
    [(0, 0.4), (0.15, 0.5), (0.4, 0.7), (0.75, 0.95), (1.05, 1.25), (1.5, 2.0)],
    [(0, 0.4), (0.15, 0.6), (0.4, 0.8), (0.8, 1.0), (1.0, 1.2), (1.5, 2.5)],
    [(1.8, 2.6), (1.8, 2.6), (1.4, 2.0), (0.95, 1.2), (0.6, 0.8), (0.3, 0.6)],
    [(0, 0.3), (0.1, 0.4), (0.5, 0.9), (1.05, 1.25), (0.85, 1.0), (0.6, 0.9)],
])  # fmt: skip
CSF = np.array([(0.15, 0.6), (0.15, 0.7), (1.3, 2.6), (0.05, 0.55)])
DURA = np.array([(0.3, 0.9), (0.9, 2.6), (0.1, 0.6), (0.3, 1.2)])
VESSEL = np.array([(0.2, 1.2), (1.3, 3.2), (0.0, 0.8), (0.0, 1.0)])
MUCOSA = np.array([(0.2, 1.0), (0.3, 2.8), (0.8, 2.8), (0.1, 2.0)])
FAT_SUPPRESSED = np.array([0.05, 0.25, 0.25, 0.35])
"""How often each sequence is acquired with fat suppression."""


def _draw(rng: Rng, ranges: np.ndarray) -> np.ndarray:
    return rng.uniform(ranges[..., 0], ranges[..., 1])


def _repaint(t1: Tensor, values: np.ndarray) -> Tensor:
    """Map T1 intensities to four contrasts, linearly between the knots."""
    climbed = (t1 - per_channel(t1, T1_KNOTS[:-1])) / per_channel(t1, np.diff(T1_KNOTS))
    steps = torch.einsum("cn,nkji->ckji", like(t1, np.diff(values)), climbed.clamp(0, 1))
    return steps + per_channel(t1, values[:, 0])


def _scalp(t1: Tensor, rng: Rng) -> Tensor:
    values = _draw(rng, SCALP)
    suppressed = rng.random(len(values)) < FAT_SUPPRESSED
    values[suppressed, -2:] = rng.uniform(0.2, 1.0, (suppressed.sum(), 2))
    return _repaint(t1, values)


def _overlay(images: Tensor, tissue: np.ndarray, share: Tensor, rng: Rng) -> Tensor:
    return torch.lerp(images, per_channel(images, _draw(rng, tissue)), share)


def _keep_scanned(
    head: Subject, scanned: Tensor, painted: Tensor, chance: float, rng: Rng
) -> Tensor:
    keep = np.array(head.present) & (rng.random(len(scanned)) < chance)
    return torch.lerp(painted, scanned, per_channel(scanned, keep))


def fitted_points(host: Subject, head: Subject, points: Tensor, gap_mm: float) -> Tensor:
    """Where to read `head` so that its brain's surface lies `gap_mm` outside the host's."""
    matrix = head.shape_mm @ np.linalg.inv(host.shape_mm)
    distance = read_field(head.distance_mm, transformed(field_points(points.device), matrix))
    slope = torch.stack(torch.gradient(blur(distance, 5)[0], spacing=FIELD_STEP_MM)[::-1])
    outward = slope / slope.square().sum(0).sqrt().clamp(min=0.5)
    warp = blur(host.distance_mm - distance - gap_mm, 3) * outward
    return transformed(points + read_field(warp, points).movedim(0, -1), matrix)


def _real_skull(host: Subject, head: Subject, points: Tensor, gap_mm: float, rng: Rng) -> Tensor:
    scanned, masks = head.read(fitted_points(host, head, points, gap_mm))
    skull = _keep_scanned(head, scanned, _scalp(scanned[:1], rng), 0.7, rng)
    return _overlay(skull, CSF, masks[:1], rng)


def _synthetic_skull(height_mm: Tensor, points: Tensor, cells: float, rng: Rng) -> Tensor:
    """Inner table, marrow, outer table, muscle, fat and skin; below the brain, a jumble of them."""
    thickness_mm = rng.uniform([1, 0.5, 1, 0.5, 2, 1], [3, 5, 3, 6, 7, 2.5])
    layers = [*rng.uniform([0.05, 0.2, 0.05, 0.5, 1.2, 0.5], [0.2, 1.8, 0.2, 0.9, 2.0, 1.0]), 0]
    stretch, texture, jumble = smooth_noise(height_mm, cells / 3, 3).split(1)
    height_mm = height_mm * torch.exp(0.2 * stretch)
    passed = ramp(height_mm - per_channel(height_mm, thickness_mm.cumsum()))
    t1 = layers[0] + (passed * per_channel(passed, np.diff(layers))).sum(0, keepdim=True)
    below = ramp(-points[..., 2] - 25, 20) * ramp(height_mm - 3) * ramp(45 - height_mm)
    neck = (0.7 + 0.4 * jumble + 0.3 * smooth_noise(t1, cells)).clamp(min=0)
    return _scalp(torch.lerp(t1 * torch.exp(0.15 * texture), neck, below), rng)


def _meninges(images: Tensor, height_mm: Tensor, cells: float, rng: Rng) -> Tensor:
    """Dura, vessels and mucosa: what enhances, or is bright on T2, without being tumour."""
    fine = smooth_noise(images, cells)
    patchy, blobs = smooth_noise(images, cells / 2.5, 2).split(1)
    dura = ramp(rng.uniform(0.3, 1.2) - (height_mm - 0.7).abs()) * ramp(patchy + rng.normal(), 2)
    vessels = ramp(fine + blobs / 2 - rng.uniform(1.2, 2.5), 0.4) * ramp(3 - (height_mm - 2).abs())
    mucosa = ramp(-blobs - rng.uniform(1.2, 3), 0.3) * ramp(height_mm - 4)
    mucosa = mucosa * ramp(images[:1] - 0.12, 0.1)
    for tissue, share in ((DURA, dura), (VESSEL, vessels), (MUCOSA, mucosa)):
        images = _overlay(images, tissue, share, rng)
    return images


def surroundings(
    host: Subject, head: Subject | None, points: Tensor, distance_mm: Tensor, cells: float, rng: Rng
) -> Tensor:
    """All that lies around the host's brain: `head`'s skull, or a synthetic one for None.

    `cells` is the number of 7 mm steps across the points.
    """
    gap_mm = rng.uniform(-1.5, 4.5 if rng.random() < 0.3 else 1.5)
    height_mm = distance_mm - gap_mm - rng.uniform(0.3, 1.2) * smooth_noise(distance_mm, cells / 4)
    if head is None:
        images = _synthetic_skull(height_mm, points, cells, rng)
    else:
        images = _real_skull(host, head, points, gap_mm, rng)
    images = _overlay(images, CSF, ramp(-height_mm), rng)
    return _meninges(images, height_mm, cells, rng) if rng.random() < 0.8 else images


def in_all_contrasts(head: Subject, scanned: Tensor, distance_mm: Tensor, rng: Rng) -> Tensor:
    """A whole head with its own brain, the sequences that it lacks painted from its T1."""
    brain = _repaint(scanned[:1], _draw(rng, PARENCHYMA))
    painted = torch.lerp(_scalp(scanned[:1], rng), brain, ramp(rng.uniform(0, 2) - distance_mm, 2))
    return _keep_scanned(head, scanned, painted, 0.8, rng)
