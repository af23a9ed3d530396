"""The ways in which models expect their intensities. docs/models.md defines each."""

import numpy as np
from scipy import ndimage

LEAST_SPREAD = 1e-8


def normalise(images: np.ndarray, scheme: str, mask: np.ndarray | None = None) -> np.ndarray:
    """Normalise each channel apart. `brain_zscore` and `masked_zscore` need a mask."""
    return np.stack([_channel(channel, scheme, mask) for channel in images])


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
            image = image - image.min()
            return np.clip(image / max(float(np.percentile(image, 99)), LEAST_SPREAD), 0, 1)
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


def filled(mask: np.ndarray) -> np.ndarray:
    """The mask without holes. One labelling is several times faster than `binary_fill_holes`."""
    outside, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return outside[1:-1, 1:-1, 1:-1] != outside[0, 0, 0]
