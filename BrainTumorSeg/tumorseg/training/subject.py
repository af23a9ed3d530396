"""A training subject: one brain, ready to be sampled anywhere, and its folder in the cache."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import grid_sample

from tumorseg.boxes import Box, whole
from tumorseg.sequences import Sequence

CACHE_VERSION = 1
BRAIN, WT, TC, ET = 1, 2, 3, 4
"""Values of `levels`. Each includes the ones above it."""

FIELD_SIDE, FIELD_STEP_MM = 64, 4.0
LANDMARKS = 500
LEAST_ENHANCING_SHARE = 0.05


@dataclass(frozen=True)
class Subject:
    """Points are (x, y, z) in millimetres from the brain's centre; arrays are kji."""

    name: str
    images: Tensor
    """The four sequences, each with a mean of 1 in the brain; zeros for a missing one."""
    levels: Tensor
    distance_mm: Tensor
    """Signed distance to the brain's surface, negative inside, on `field_points`."""
    landmarks: list[np.ndarray]
    """Random points of the brain, then of each tumour region that exists."""
    shape_mm: np.ndarray
    """Square root of the brain's covariance: takes a ball to the brain's ellipsoid."""
    centre_mm: list[float]
    spacing_mm: float
    spread: list[float]
    """Each sequence's standard deviation in the brain; 0 for a missing one."""
    healthy: list[list[float]]
    """Each sequence's mean, then each one's standard deviation, outside the tumour."""
    has_skull: bool

    @property
    def present(self) -> list[bool]:
        return [spread > 0 for spread in self.spread]

    @property
    def has_tumour(self) -> bool:
        return len(self.landmarks) > 1

    @cached_property
    def hardly_enhances(self) -> bool:
        """As most lower-grade gliomas do, of which cohorts hold few."""
        return bool((self.levels == ET).sum() < LEAST_ENHANCING_SHARE * (self.levels >= WT).sum())

    def read(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The sequences, and the shares of brain, WT, TC and ET, at these points."""
        indices = (points + like(points, self.centre_mm)) / self.spacing_mm
        # Asking where the points lie would make a GPU wait; it reads everything sooner.
        box = whole(self.levels.shape) if self.levels.is_cuda else self._box_around(indices)
        images, levels = self.images[:, *box].to(points.device), self.levels[box].to(points.device)
        masks = levels > torch.arange(ET, device=points.device).view(-1, 1, 1, 1)
        stack = torch.cat([images.float(), masks.view(torch.uint8).float()])
        first, last = np.array([(side.start, side.stop - 1) for side in box[::-1]]).T
        middle, half = like(points, [(first + last) / 2, (last - first) / 2])
        values = grid_sample(stack[None], ((indices - middle) / half)[None], align_corners=True)[0]
        return values[: len(Sequence)], values[len(Sequence) :]

    def _box_around(self, indices: Tensor) -> Box:
        """The voxels that these points are interpolated from; at least two along each axis."""
        ends = ([int(end) for end in axis.aminmax()] for axis in indices.unbind(-1)[::-1])
        return tuple(
            slice(np.clip(low, 0, size - 2), np.clip(high + 2, 2, size))
            for (low, high), size in zip(ends, self.levels.shape, strict=True)
        )


def like(tensor: Tensor, values: object) -> Tensor:
    """Numbers as a tensor beside `tensor`, without waiting for the GPU."""
    return torch.from_numpy(np.asarray(values, np.float32)).to(tensor.device, non_blocking=True)


def lattice(side: int, step_mm: float, device: torch.device | str) -> Tensor:
    """A cube of points around the origin."""
    axis = (torch.arange(side, device=device) - (side - 1) / 2) * step_mm
    return torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij")[::-1], -1)


def field_points(device: torch.device | str) -> Tensor:
    """The coarse grid on which distances and warps are kept."""
    return lattice(FIELD_SIDE, FIELD_STEP_MM, device)


def read_field(field: Tensor, points: Tensor) -> Tensor:
    """Channels kept on `field_points`, at other points."""
    grid = points / ((FIELD_SIDE - 1) * FIELD_STEP_MM / 2)
    return grid_sample(field[None], grid[None], padding_mode="border", align_corners=True)[0]


def write_subject(
    folder: Path, images: np.ndarray, levels: np.ndarray, spacing_mm: float, has_skull: bool
) -> None:
    """Store four sequences on one isotropic LPS grid. The description comes last, as the seal."""
    brain = levels >= BRAIN
    inside = [image[brain & (image != 0)] for image in images]
    means = np.array([values.mean() if values.size else 1 for values in inside], np.float32)
    images = images / means[:, None, None, None]
    healthy = images[:, levels == BRAIN]
    points_mm = np.argwhere(brain)[:, ::-1] * spacing_mm
    centre_mm = points_mm.mean(0)
    variances, axes = np.linalg.eigh(np.cov(points_mm[::7].T))
    rng = np.random.default_rng(0)
    description = {
        "centre_mm": centre_mm.tolist(),
        "spacing_mm": spacing_mm,
        "spread": [float(v.std() / m) if v.size else 0 for v, m in zip(inside, means, strict=True)],
        "healthy": [healthy.mean(1).tolist(), healthy.std(1).tolist()],
        "has_skull": has_skull,
        "shape_mm": (axes * np.sqrt(variances) @ axes.T).tolist(),
        "landmarks": [
            (rng.choice(np.argwhere(levels >= level), LANDMARKS)[:, ::-1] * spacing_mm - centre_mm)
            .round(1)
            .tolist()
            for level in range(BRAIN, levels.max() + 1)
        ],
    }
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "images.npy", images.astype(np.float16))
    np.save(folder / "levels.npy", levels.astype(np.uint8))
    np.save(folder / "distance.npy", _signed_distance(brain, centre_mm, spacing_mm))
    (folder / "subject.part").write_text(json.dumps(description))
    (folder / "subject.part").replace(folder / "subject.json")


def _signed_distance(brain: np.ndarray, centre_mm: np.ndarray, spacing_mm: float) -> np.ndarray:
    step_mm = FIELD_STEP_MM / 2
    points = lattice(2 * FIELD_SIDE, step_mm, "cpu").numpy() + centre_mm
    indices = np.moveaxis(points, -1, 0)[::-1] / spacing_mm
    inside = ndimage.map_coordinates(brain.astype(np.float32), indices, order=1) > 0.5
    inside = ndimage.binary_fill_holes(inside)
    depth, height = (ndimage.distance_transform_edt(side) - 0.5 for side in (inside, ~inside))
    distance_mm = np.where(inside, -depth, height) * step_mm
    return distance_mm.reshape((FIELD_SIDE, 2) * 3).mean((1, 3, 5), dtype=np.float32)


def is_subject(folder: Path) -> bool:
    return (folder / "subject.json").exists()


def load_subject(folder: Path, device: torch.device, resident: bool) -> Subject:
    """The voxels of a `resident` subject stay on the device; others are mapped from the disk."""
    description = json.loads((folder / "subject.json").read_text())
    images, levels, distance = (
        torch.from_numpy(np.load(folder / f"{name}.npy", mmap_mode="c"))
        for name in ("images", "levels", "distance")
    )
    if resident:
        images, levels = images.to(device), levels.to(device)
    description["landmarks"] = [np.array(points) for points in description["landmarks"]]
    description["shape_mm"] = np.array(description["shape_mm"])
    return Subject(folder.name, images, levels, distance[None].to(device), **description)
