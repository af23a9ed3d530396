"""What an image must be before anything is computed from it."""

import itertools
from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from tumorseg.errors import InputError
from tumorseg.sequences import Sequence

_SAMPLE_VOXELS = 200_000
_THINNEST_SLAB_MM = 50
"""A brain is about 130 mm along its shortest axis, so less than this misses most of it."""


def checked(image: sitk.Image, name: str) -> tuple[sitk.Image, list[str]]:
    """The image as finite float32 with black at zero, and warnings. `name` begins each message."""
    _require_head_sized(image, name)
    stored = sitk.GetArrayViewFromImage(image)
    voxels, warnings = stored.astype(np.float32, copy=False), []
    if not (finite := np.isfinite(voxels)).all():
        voxels = np.where(finite, voxels, 0)
        warnings.append(f"{name} has {(~finite).sum():,} voxels that are not numbers, read as 0")
    sample = _sample(voxels)
    _require_mri(voxels, sample, name)
    if np.count_nonzero(sample < 0) > 0.1 * np.count_nonzero(sample):
        voxels = _black_at_zero(voxels, sample)
    if voxels is stored:
        return image, warnings
    result = sitk.GetImageFromArray(voxels)
    result.CopyInformation(image)
    return result, warnings


def _sample(voxels: np.ndarray) -> np.ndarray:
    step = max(1, round((voxels.size / _SAMPLE_VOXELS) ** (1 / 3)))
    return voxels[::step, ::step, ::step].ravel()


def _require_head_sized(image: sitk.Image, name: str) -> None:
    if min(image.GetSize()) == 1:
        raise InputError(f"{name} is a single slice, not a volume")
    extent_mm = np.multiply(image.GetSize(), image.GetSpacing())
    covers = f"{name} covers {' x '.join(f'{side:.4g}' for side in extent_mm)} mm"
    if not 10 <= extent_mm.max() <= 1000:
        raise InputError(f"{covers}, which is no head; correct the voxel size in its header")
    if extent_mm.min() < min(_THINNEST_SLAB_MM, extent_mm.max() / 3):
        raise InputError(
            f"{covers}, a field of view that misses most of the brain; give a whole-brain series"
        )


def _require_mri(voxels: np.ndarray, sample: np.ndarray, name: str) -> None:
    if len(np.unique(sample)) <= 5 and len(values := np.unique(voxels)) <= 5:
        if len(values) == 1:
            raise InputError(f"{name} is empty or constant: every voxel is {values[0]:g}")
        raise InputError(
            f"{name} has only {len(values)} different values: it is a mask, not an MRI"
        )
    # Hounsfield units put air at -1000 and most of a head between fat and blood.
    air, body = sample[(sample > -1100) & (sample < -900)], sample[sample > -500]
    if air.size > 0.05 * sample.size and np.sum(np.abs(body - 10) < 110) > 0.5 * body.size:
        raise InputError(f"{name} has the Hounsfield values of a CT; an MRI is needed")


def _black_at_zero(voxels: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Undo a z-score or an offset: every later step takes zero for black."""
    shifted = np.maximum(voxels - np.float32(np.percentile(sample[sample != 0], 0.1)), 0)
    zero_background = np.mean(sample == 0) > 0.1
    return shifted * (voxels != 0) if zero_background else shifted


def require_distinct(images: Mapping[Sequence, sitk.Image]) -> None:
    """Refuse one image given twice, even if a copy was rescaled or stored in another axis order."""
    marks = {sequence: _fingerprint(image) for sequence, image in images.items()}
    for one, other in itertools.combinations(marks, 2):
        if np.allclose(marks[one], marks[other], rtol=1e-6, atol=0):
            raise InputError(
                f"{one.label} and {other.label} are the same image; "
                "leave out the sequence that was not acquired"
            )


def _fingerprint(image: sitk.Image) -> tuple[float, ...]:
    voxels = sitk.GetArrayViewFromImage(image)
    return voxels.size, int(np.count_nonzero(voxels)), voxels.sum(dtype=float) / (voxels.max() or 1)
