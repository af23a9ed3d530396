"""Between a study's arrays and a network's: crop, axis order, intensities and spacing."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import ndimage

from tumorseg.boxes import Box, Shape, bounding_box, grown, shape_of, whole
from tumorseg.errors import InputError
from tumorseg.inference.normalisation import filled, normalise
from tumorseg.models.extra import published_extra
from tumorseg.models.spec import ModelSpec

SKULL_MARGIN_MM = 12
TOWARDS = ("SI", "PA", "LR")
"""For each kji axis of an LPS array, where it points and where it points when flipped."""


@dataclass(frozen=True)
class Scan:
    """A model's input: channels by k, j, i, with i towards left, j posterior and k superior."""

    images: np.ndarray | list[np.ndarray]
    spacing_mm: tuple[float, ...] = (1.0, 1.0, 1.0)
    brain: np.ndarray | None = None
    """If not `stripped`, only where a brain is expected; it then never touches the images."""
    stripped: bool = False


class Frame:
    """Holds the scan as the network wants it, and takes the network's answers back."""

    def __init__(self, spec: ModelSpec, scan: Scan) -> None:
        letters = [spec.orientation["ijk".index(axis)] for axis in spec.axes]
        self._order = [next(a for a in range(3) if letter in TOWARDS[a]) for letter in letters]
        self._flips = tuple(1 + axis for axis, letter in enumerate(letters) if letter not in "LPS")
        self._spacing = tuple(scan.spacing_mm[axis] for axis in self._order)
        # A 2D network walks the first axis slice by slice, at whatever spacing it has.
        self._target = (*self._spacing[: 3 - len(spec.patch)], *spec.spacing_mm)
        self.box = _crop(spec, scan)
        self.image = self._prepare(spec, scan)

    def _prepare(self, spec: ModelSpec, scan: Scan) -> np.ndarray:
        images = self._turn(np.stack([one[self.box] for one in scan.images], dtype=np.float32))
        self._shape = images.shape[1:]
        brain = None if scan.brain is None else self._turn(scan.brain[None, *self.box])[0]
        if scan.stripped and brain is not None:
            images *= brain
        mask: np.ndarray | None
        if spec.normalisation == "brain_zscore":
            mask = _nonzero(images) if brain is None else brain
        else:
            mask = filled(_nonzero(images)) if spec.normalisation == "masked_zscore" else None
        sides = zip(self._shape, self._spacing, self._target, strict=True)
        shape = tuple(round(side * step / target) for side, step, target in sides)
        if spec.resample_first:
            images = _resize(images, shape, self._spacing, self._target, order=3)
            if mask is not None:
                share = mask[None].astype(np.float32)
                mask = _resize(share, shape, self._spacing, self._target, order=1)[0] >= 0.5
        images = normalise(images, spec.normalisation, mask)
        if scan.stripped and spec.normalisation == "brain_zscore":
            images *= mask
        return _resize(images, shape, self._spacing, self._target, order=3)

    def _turn(self, channels: np.ndarray) -> np.ndarray:
        return np.flip(channels.transpose(0, *(1 + axis for axis in self._order)), self._flips)

    @property
    def resampled(self) -> bool:
        return self.image.shape[1:] != self._shape

    def spread(self, amounts: np.ndarray) -> np.ndarray:
        """Bring amounts in `box` of the scan to the network's grid, keeping about their sum."""
        turned, shape = self._turn(amounts[None])[0], self.image.shape[1:]
        if not self.resampled:
            return turned
        zoomed = ndimage.zoom(turned, np.divide(shape, self._shape), order=0, mode="nearest")
        return zoomed * (turned.size / zoomed.size)

    def restore(self, channels: np.ndarray) -> np.ndarray:
        """Bring an answer on the network's grid to `box` of the scan."""
        channels = _resize(channels, self._shape, self._target, self._spacing, order=1)
        return np.flip(channels, self._flips).transpose(0, *(1 + np.argsort(self._order)))


def needs(spec: ModelSpec) -> tuple[object, ...]:
    """All that a frame depends on: models that agree in this can share one."""
    grid = spec.orientation, spec.axes, spec.spacing_mm, spec.crop
    return spec.sequences, spec.normalisation, spec.resample_first, *grid


def _nonzero(channels: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(np.logical_or, (channel != 0 for channel in channels))


def _crop(spec: ModelSpec, scan: Scan) -> Box:
    shape = scan.images[0].shape
    if spec.crop == "none":
        return whole(shape)
    by_brain = scan.stripped or spec.normalisation == "brain_zscore"
    box = bounding_box(scan.brain if by_brain and scan.brain is not None else _nonzero(scan.images))
    if min(shape_of(box)) < 2:
        raise InputError(f"the model {spec.name} was given an empty image or an empty brain mask")
    if by_brain and not scan.stripped:
        return grown(box, round(SKULL_MARGIN_MM / min(scan.spacing_mm)), shape)
    return box


def _resize(
    channels: np.ndarray,
    shape: Shape,
    spacing_mm: tuple[float, ...],
    target_mm: tuple[float, ...],
    order: int,
) -> np.ndarray:
    if channels.shape[1:] == shape:
        return channels
    with published_extra():
        from nnunetv2.preprocessing.resampling.default_resampling import (
            resample_data_or_seg_to_shape as resample,
        )
    return resample(channels, shape, spacing_mm, target_mm, order=order, force_separate_z=None)
