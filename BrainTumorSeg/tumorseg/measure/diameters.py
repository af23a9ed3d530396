"""The largest perpendicular diameters of a lesion in the axial plane."""

import numpy as np

from tumorseg.measure.grid import Grid

DIRECTIONS = np.exp(-1j * np.radians(np.arange(0, 180, 2)))
"""Points in a slice are complex numbers, so a product with one of these turns them."""


def axial_diameters_mm(mask: np.ndarray, grid: Grid) -> tuple[float, float]:
    """The longest diameter in any axial slice, and the longest across it in the same slice.

    Axial slices are the grid's own, along the axis that points most nearly to the head.
    """
    upward = int(np.argmax(abs(grid.steps_mm[:, 2]) / grid.spacing_kji))
    pixel_mm = np.delete(grid.spacing_kji, upward)
    outlines = [_outline(plane, pixel_mm) for plane in np.moveaxis(mask, upward, 0) if plane.any()]
    long_axis, outline = max(
        ((_long_axis(outline), outline) for outline in outlines),
        key=lambda found: (round(abs(found[0]), 6), len(found[1])),
    )
    turned = outline * abs(long_axis) / long_axis
    return abs(long_axis), _widest(turned, pixel_mm.max())


def _outline(plane: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    """The middles of the pixel edges between inside and outside."""
    padded = np.pad(plane, 1)
    edges = [
        np.argwhere(padded[1:] != padded[:-1]) + np.array([0.5, 0]),
        np.argwhere(padded[:, 1:] != padded[:, :-1]) + np.array([0, 0.5]),
    ]
    return np.concatenate(edges) @ (pixel_mm * [1, 1j])


def _long_axis(outline: np.ndarray) -> complex:
    """From one to the other of the two points that lie farthest apart."""
    along = np.outer(DIRECTIONS, outline).real
    spans = outline[along.argmax(axis=1)] - outline[along.argmin(axis=1)]
    return complex(spans[abs(spans).argmax()])


def _widest(outline: np.ndarray, strip_mm: float) -> float:
    """The greatest height of the outline within any strip, one pixel wide, across the long axis."""
    outline = np.sort(outline)
    reach = np.array([-1, 1]) * (strip_mm / 2 + 1e-6)
    strips = np.searchsorted(outline.real, outline.real[:, None] + reach)
    tops = np.maximum.reduceat(np.append(outline.imag, 0), strips.ravel())[::2]
    return float((tops - outline.imag).max())
