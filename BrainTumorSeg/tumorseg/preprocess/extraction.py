"""Brain extraction: every method gives a probability, and one rule makes a mask of it."""

import contextlib
import io

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from tumorseg.devices import Device
from tumorseg.errors import InputError
from tumorseg.inference.normalisation import filled
from tumorseg.inference.single import on_world_axes, predict_image
from tumorseg.models.loading import load_model
from tumorseg.preprocess import grids

BET_SPACING_MM = 1.0
BRAIN_ML = (500, 2400)


def brain_probability(image: sitk.Image, method: str, device: Device) -> sitk.Image:
    """0 to 1, in the image's space, on whatever grid the method works on."""
    if method == "bet":
        return _bet(image)
    model = load_model("builtin-brain" if method == "builtin" else method)
    return predict_image(model, image, device)["brain"]


def brain_mask(probability: sitk.Image, grid: sitk.Image) -> sitk.Image:
    """The likely brain, in one piece, on this grid."""
    return solid(grids.resample(probability, grid) >= 0.5)


def solid(mask: sitk.Image) -> sitk.Image:
    """The largest piece of a mask, without holes: a dark tumour is brain too."""
    pieces, count = ndimage.label(sitk.GetArrayViewFromImage(mask))
    largest = np.bincount(pieces[pieces > 0]).argmax() if count > 1 else 1
    return grids.like(filled(pieces == largest), mask)


def is_plausible(brain_ml: float) -> bool:
    return BRAIN_ML[0] <= brain_ml <= BRAIN_ML[1]


def require_plausible(brain_ml: float, what: str, remedy: str) -> None:
    """The one check that every method's mask, and the user's, must pass."""
    if not is_plausible(brain_ml):
        raise InputError(
            f"{what} has {brain_ml:.0f} ml, where {BRAIN_ML[0]} to {BRAIN_ML[1]} ml are "
            f"plausible; {remedy}"
        )


def _bet(image: sitk.Image) -> sitk.Image:
    """Smith's deformable surface (2002), which wants cubic voxels."""
    try:
        import nibabel
        from brainextractor import BrainExtractor
    except ImportError as error:
        raise InputError('the method bet needs an extra: pip install "tumorseg[bet]"') from error
    cubic = on_world_axes(image, BET_SPACING_MM)
    voxels = nibabel.Nifti1Image(sitk.GetArrayFromImage(cubic), np.diag([BET_SPACING_MM] * 3 + [1]))
    with contextlib.redirect_stdout(io.StringIO()):
        extractor = BrainExtractor(voxels)
        # It reads past the image's edges unchecked. Negative indices wrap into this margin too.
        reach = int(extractor.r + extractor.d1)
        extractor.data = np.pad(extractor.data, (0, reach), constant_values=extractor.t2)
        extractor.run()
    return grids.like(extractor.compute_mask().astype(np.float32), cubic)
