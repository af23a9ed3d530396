"""The ways in which models expect their intensities. docs/models.md defines each."""

import math

import numpy as np
from scipy import ndimage

from tumorseg.inference.windows import whole_window

LEAST_SPREAD = 1e-8


def normalise(images: np.ndarray, scheme: str, mask: np.ndarray | None = None) -> np.ndarray:
    """Normalise each channel apart. `brain_zscore` and `masked_zscore` need a mask."""
    normalised = np.empty(images.shape, np.float32)
    for channel, target in zip(images, normalised, strict=True):
        target[:] = _channel(channel, scheme, mask)
    return normalised


def _channel(image: np.ndarray, scheme: str, mask: np.ndarray | None) -> np.ndarray:
    match scheme:
        case "brain_zscore":
            return zscore(image, image[(image != 0) & mask])
        case "masked_zscore":
            return zscore(image, image[mask]) * mask
        case "nonzero_zscore":
            return zscore(image, image[image != 0]) * (image != 0)
        case "zscore":
            return zscore(image, image)
        case "percentile":
            return percentile(image)
        case "range":
            return _range(image)
    return image


def zscore(image: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The image in standard deviations of the sample; all 0 if the sample is empty."""
    if not sample.size:
        return np.zeros_like(image)
    return (image - sample.mean()) / max(float(sample.std()), LEAST_SPREAD)


def percentile(image: np.ndarray) -> np.ndarray:
    """Put bright tissue at 1, however much air surrounds the head."""
    image = np.maximum(image, 0)
    signal = image[image > 0]
    if not signal.size:
        return image
    tissue = signal[signal > np.percentile(signal, 99.9) / 10]
    return np.minimum(image / float(np.percentile(tissue, 99)), 2)


def _range(image: np.ndarray) -> np.ndarray:
    # SynthStrip takes its percentile after padding, so the zeros still to come count.
    padding = max(math.prod(whole_window(image.shape)) - image.size, 0)
    sample = np.pad(image.ravel(), (0, padding))
    low, high = float(sample.min()), float(np.percentile(sample, 99))
    return np.clip((image - low) / max(high - low, LEAST_SPREAD), 0, 1)


def filled(mask: np.ndarray) -> np.ndarray:
    """The mask without holes. One labelling is several times faster than `binary_fill_holes`."""
    outside, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return outside[1:-1, 1:-1, 1:-1] != outside[0, 0, 0]
