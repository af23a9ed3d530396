"""The area of the surface that marching cubes lays through each block of 2 x 2 x 2 voxels.

A block's code has bit 4k + 2j + i set where its voxel (k, j, i) lies inside the mask.
"""

from functools import cache, lru_cache
from itertools import product
from math import hypot

import numpy as np

Voxel = tuple[int, ...]
Point = tuple[float, ...]
Triangle = tuple[Point, Point, Point]
BLOCK = list(product((0, 1), repeat=3))


@lru_cache(maxsize=16)
def surfel_areas_mm2(spacing_kji: tuple[float, ...]) -> np.ndarray:
    """The area for each of the 256 codes."""
    codes, normals = _unit_normals()
    face_areas = np.prod(spacing_kji) / np.array(spacing_kji)
    return np.bincount(codes, np.linalg.norm(normals * face_areas, axis=1), minlength=256)


@cache
def _unit_normals() -> tuple[np.ndarray, np.ndarray]:
    """Every triangle's code, and its normal with the length of its area."""
    found = [(code, _normal(triangle)) for code in range(256) for triangle in _triangles(code)]
    return np.array([code for code, _ in found]), np.array([normal for _, normal in found])


def _triangles(code: int) -> list[Triangle]:
    """The surface wraps whichever are fewer: the voxels inside, or those outside."""
    wrapped = code if code.bit_count() <= 4 else ~code
    voxels = [voxel for bit, voxel in enumerate(BLOCK) if wrapped >> bit & 1]
    return [triangle for group in _groups(voxels) for triangle in _fill(_rim(group))]


def _touch(first: Voxel, second: Voxel) -> bool:
    return sum(a != b for a, b in zip(first, second, strict=True)) == 1


def _groups(voxels: list[Voxel]) -> list[list[Voxel]]:
    """Voxels that share a face are wrapped together."""
    groups: list[list[Voxel]] = []
    for voxel in voxels:
        joined = [group for group in groups if any(_touch(voxel, other) for other in group)]
        merged = [voxel, *(other for group in joined for other in group)]
        groups = [group for group in groups if group not in joined] + [merged]
    return groups


def _rim(group: list[Voxel]) -> tuple[Point, ...]:
    """The points half-way from the group to its neighbours, in order around it."""
    points = [
        tuple((a + b) / 2 for a, b in zip(inside, outside, strict=True))
        for inside, outside in product(group, BLOCK)
        if outside not in group and _touch(inside, outside)
    ]
    rim = [points.pop()]
    while points:
        rim.append(next(point for point in points if _on_one_face(point, rim[-1])))
        points.remove(rim[-1])
    return tuple(rim)


def _on_one_face(first: Point, second: Point) -> bool:
    return any(a == b != 0.5 for a, b in zip(first, second, strict=True))


@cache
def _fill(rim: tuple[Point, ...]) -> list[Triangle]:
    """A bent rim can be cut into triangles in several ways. BraTS's has the largest area."""
    ways = [
        [(rim[0], rim[apex], rim[-1]), *_fill(rim[: apex + 1]), *_fill(rim[apex:])]
        for apex in range(1, len(rim) - 1)
    ]
    return max(ways, key=lambda way: sum(map(_area, way)), default=[])


@cache
def _normal(triangle: Triangle) -> Point:
    (a, b, c), (d, e, f) = (
        [end - start for start, end in zip(triangle[0], tip, strict=True)] for tip in triangle[1:]
    )
    return (b * f - c * e) / 2, (c * d - a * f) / 2, (a * e - b * d) / 2


def _area(triangle: Triangle) -> float:
    return hypot(*_normal(triangle))
