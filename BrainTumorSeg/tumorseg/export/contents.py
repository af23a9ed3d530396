"""The images that a result's files are made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from tumorseg.measure.placement import Placement
from tumorseg.measure.segmentation import Segmentation
from tumorseg.sequences import Sequence

FORMATS = ("nifti", "nifti-atlas", "nrrd", "dicom", "csv", "report", "thumbnail")
DEFAULT_FORMATS = ("nifti", "nrrd", "report")


@dataclass(frozen=True, eq=False)
class Contents:
    """All but `images` lie in the space of the placement's home sequence."""

    segmentation: Segmentation
    placement: Placement
    images: Mapping[Sequence, sitk.Image]
    """The sequences as they were read, each on its own grid."""
    brain_mask: sitk.Image | None = None
    uncertainty: sitk.Image | None = None
    candidates: sitk.Image | None = None
    reference: Segmentation | None = None
    """On any grid. The report draws it."""
    dicom_files: Mapping[Sequence, tuple[Path, ...]] = field(default_factory=dict)


def mean_intensity(image: sitk.Image) -> float:
    """A mark of an image that survives another file format or order of the axes."""
    return float(np.mean(sitk.GetArrayViewFromImage(image)))
