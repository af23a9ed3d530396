"""The places most worth checking, from the image of uncertainty."""

import numpy as np
from scipy import ndimage

from tumorseg.measure.grid import Grid

NEIGHBOURHOOD_MM = 8.0
APART_MM = 15.0
MOST = 10
LEAST_SHARE = 0.2
"""Of the most doubtful place's doubt."""


def doubtful_points(uncertainty: np.ndarray, grid: Grid) -> list[list[float]]:
    """LPS points, most doubtful first.

    Every border is uncertain by a voxel. The mean over a neighbourhood ranks whole patches
    above such thin rims. The point must be doubtful itself, not a sure spot that doubt surrounds.
    """
    # The models' voxels are of 1 mm, so finer ones add nothing.
    strides = np.maximum(np.round(1 / np.array(grid.spacing_kji)), 1).astype(int)
    uncertainty = uncertainty[tuple(slice(None, None, stride) for stride in strides)]
    sizes = [round(NEIGHBOURHOOD_MM / step_mm) | 1 for step_mm in strides * grid.spacing_kji]
    doubt = ndimage.uniform_filter(uncertainty.astype(np.float32), sizes, mode="constant")
    voxels = np.argwhere((doubt > LEAST_SHARE * doubt.max()) & (uncertainty >= doubt))
    points = grid.points(strides * voxels[np.argsort(-doubt[tuple(voxels.T)], kind="stable")])
    chosen: list[list[float]] = []
    while len(points) and len(chosen) < MOST:
        chosen.append(points[0].tolist())
        points = points[np.linalg.norm(points - points[0], axis=1) > APART_MM]
    return chosen
