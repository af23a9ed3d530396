"""Arithmetic on rigid transforms."""

import numpy as np
import SimpleITK as sitk

Rigid = sitk.Euler3DTransform


def rotation(transform: Rigid) -> np.ndarray:
    return np.reshape(transform.GetMatrix(), (3, 3))


def moved(points_mm: np.ndarray, transform: Rigid) -> np.ndarray:
    return points_mm @ rotation(transform).T + transform.TransformPoint((0, 0, 0))


def shift(by_mm: np.ndarray) -> Rigid:
    return Rigid((0, 0, 0), 0, 0, 0, by_mm.tolist())


def compose(first: Rigid, then: Rigid) -> Rigid:
    """One transform in place of two, so that an image is interpolated once."""
    both = shift(moved(moved(np.zeros(3), first), then))
    both.SetMatrix((rotation(then) @ rotation(first)).ravel().tolist(), 1e-6)
    return both


def turn_degrees(transform: Rigid) -> float:
    """The angle about the transform's own axis."""
    return float(np.degrees(np.arccos(np.clip((np.trace(rotation(transform)) - 1) / 2, -1, 1))))


def distance_mm(first: Rigid, second: Rigid, points_mm: np.ndarray) -> float:
    """How far apart two transforms put these points, on average."""
    apart = moved(points_mm, first) - moved(points_mm, second)
    return float(np.linalg.norm(apart, axis=1).mean())
