"""Models that take one image on any grid: brain extraction, and naming the sequence."""

import itertools

import numpy as np
import SimpleITK as sitk

from tumorseg.devices import CPU, Device
from tumorseg.inference.ensemble import paste
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import SingleLook, predict
from tumorseg.inference.sweeps import activate
from tumorseg.models.model import Model
from tumorseg.models.spec import BACKGROUND
from tumorseg.progress import Progress, silent


def predict_image(
    model: Model,
    image: sitk.Image,
    device: Device = CPU,
    quality: SingleLook = "fast",
    progress: Progress = silent,
) -> dict[str, sitk.Image]:
    """Each output's probability, on a grid along the world's axes at the model's spacing."""
    working = on_world_axes(image, min(model.spec.spacing_mm))
    estimate = predict(model, _scan(working), quality, device, progress)
    return {
        name: paste(probability, estimate.box, working, outside=name == BACKGROUND)
        for name, probability in zip(model.spec.outputs, estimate.probabilities, strict=True)
    }


def classify_image(model: Model, image: sitk.Image, device: Device = CPU) -> dict[str, float]:
    """For a stripped image, the softmax of the model's logits averaged over the brain."""
    scan = _scan(on_world_axes(image, min(model.spec.spacing_mm)))
    estimate = predict(model, scan, "fast", device)
    in_brain = estimate.probabilities[:, scan.images[0][estimate.box] > 0]
    logits = np.log(np.maximum(in_brain, np.finfo(np.float32).tiny)).mean(1)
    return dict(zip(model.spec.outputs, activate(logits, "softmax", np).tolist(), strict=True))


def _scan(image: sitk.Image) -> Scan:
    return Scan(sitk.GetArrayFromImage(image)[None], image.GetSpacing()[::-1])


def on_world_axes(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    """The image on an isotropic LPS grid that holds all of it, averaged where it is finer."""
    edges = itertools.product(*((-0.5, side - 0.5) for side in image.GetSize()))
    corners = np.array([image.TransformContinuousIndexToPhysicalPoint(edge) for edge in edges])
    size = np.ceil(np.ptp(corners, axis=0) / spacing_mm - 1e-3).astype(int)
    factors = [max(int(spacing_mm / step + 1e-3), 1) for step in image.GetSpacing()]
    return sitk.Resample(
        sitk.BinShrink(sitk.Cast(image, sitk.sitkFloat32), factors),
        size.tolist(),
        outputOrigin=(corners.min(0) + spacing_mm / 2).tolist(),
        outputSpacing=[spacing_mm] * 3,
        outputDirection=np.eye(3).ravel().tolist(),
    )
