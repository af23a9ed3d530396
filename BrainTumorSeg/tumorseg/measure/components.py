"""The connected parts of a mask."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from tumorseg.boxes import Box, bounding_box


def label_components(mask: np.ndarray) -> tuple[np.ndarray, list[Box]]:
    """Parts numbered from 1, and the box of each. Voxels that share a corner are connected."""
    labels, count = ndimage.label(mask, np.ones((3, 3, 3), bool))
    return labels, ndimage.find_objects(labels, count) if count else []


def components(mask: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Each part's box in the mask, and the part within that box."""
    outer = bounding_box(mask)
    if mask[outer].size:
        labels, boxes = label_components(mask[outer])
        for number, box in enumerate(boxes, 1):
            placed = tuple(
                slice(around.start + side.start, around.start + side.stop)
                for around, side in zip(outer, box, strict=True)
            )
            yield placed, labels[box] == number
