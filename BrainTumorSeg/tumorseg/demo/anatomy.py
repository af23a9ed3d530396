"""A made-up head in atlas space: the template with folds, a skull, a face and a glioblastoma."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from tumorseg.preprocess import atlas, grids
from tumorseg.sequences import Sequence

SPACING_MM = 1.5
TUMOUR_CENTRE_MM = (90, -122, 96)
SIGNAL = {  # in T1, T1c, T2 and FLAIR, where the brain's typical tissue is 100
    "white": (112, 106, 80, 92),
    "grey": (88, 95, 112, 112),
    "fluid": (38, 45, 230, 35),
    "dura": (50, 120, 70, 50),
    "vessel": (60, 260, 70, 60),
    "bone": (14, 14, 10, 10),
    "marrow": (110, 105, 70, 75),
    "muscle": (75, 90, 45, 55),
    "fat": (220, 215, 160, 165),
    "oedema": (82, 84, 180, 185),
    "enhancing": (80, 215, 145, 155),
    "necrosis": (56, 62, 225, 135),
}


@dataclass(frozen=True)
class Head:
    """Noiseless images on one grid, with the truth."""

    images: dict[Sequence, sitk.Image]
    labels: sitk.Image
    """BraTS 2023: 1 necrosis, 2 oedema, 3 enhancing tumour."""
    brain: sitk.Image


def make_head(seed: int = 0) -> Head:
    """The same seed gives the same head."""
    random = np.random.default_rng(seed)
    grid = grids.empty_grid(np.array([24, -224, -24]), np.array([214, 6, 166]), SPACING_MM)
    brain = sitk.GetArrayFromImage(atlas.template_brain(grid)) > 0
    means = [sitk.GetArrayFromImage(grids.resample(atlas.template(s), grid)) for s in Sequence]
    depth_mm = _depth_mm(brain)
    tumour = _tumour(grid, random)
    tissues = [
        *_coverings(grid, brain, -depth_mm, random),
        *_brain(depth_mm, means[2], random),
        *tumour.items(),
    ]
    kinds = np.zeros(brain.shape, np.uint8)
    for name, where in tissues:
        kinds[where] = 1 + list(SIGNAL).index(name)
    # The template's shading gives the deep nuclei, but it fades towards the brain's surface.
    shading = np.clip(depth_mm / 8 - 0.5, 0, 0.7) * ~tumour["oedema"] * (means[2] < 150)
    texture = 1 + 0.035 * _waves(brain.shape, 1.5, random)
    images = {}
    for column, (sequence, mean) in enumerate(zip(Sequence, means, strict=True)):
        signal = np.array([0, *(row[column] for row in SIGNAL.values())], np.float32)[kinds]
        signal *= texture * (1 + shading * (mean / 100 - 1))
        images[sequence] = grids.like(ndimage.gaussian_filter(signal, 0.5), grid)
    labels = np.select([tumour["necrosis"], tumour["enhancing"], tumour["oedema"]], [1, 3, 2])
    return Head(images, grids.like(labels.astype(np.uint8), grid), grids.like(brain, grid))


def _brain(
    depth_mm: np.ndarray, mean_t2: np.ndarray, random: np.random.Generator
) -> list[tuple[str, np.ndarray]]:
    """Sulci follow the zero crossings of a random wave, and close with depth."""
    from_sulcus = np.abs(_waves(depth_mm.shape, 4.5, random)) + (depth_mm / 24) ** 4
    inside = depth_mm > 0
    ventricles = (mean_t2 > 150) & (depth_mm > 8)
    return [
        ("white", inside),
        ("grey", inside & ((from_sulcus < 0.6) | (depth_mm < 4))),
        ("fluid", inside & (from_sulcus < 0.1) | ventricles),
        ("vessel", inside & (from_sulcus < 0.15) & (abs(_waves(inside.shape, 7, random)) < 0.15)),
    ]


def _coverings(
    grid: sitk.Image, brain: np.ndarray, height_mm: np.ndarray, random: np.random.Generator
) -> list[tuple[str, np.ndarray]]:
    """From the outside in; later tissues cover earlier ones."""
    face = _radius(grid, (119, -150, 15), (60, 52, 62))
    neck = _radius(grid, (119, -90, -10), (56, 62, 80))
    soft, marbling = (face < 0.9) | (neck < 0.9), _waves(brain.shape, 4, random)
    eyes = np.minimum(*(_radius(grid, (x, -182, 42), (12, 12, 12)) for x in (87, 151)))
    return [
        ("muscle", height_mm < 16),
        ("fat", (height_mm < 14.5) | (face < 1) | (neck < 1)),
        ("muscle", (height_mm < 10.5) | soft),
        ("fat", soft & (abs(marbling) < 0.3)),
        ("bone", soft & (marbling > 1)),
        ("fat", eyes < 1.5),
        ("fluid", eyes < 1),
        ("bone", (height_mm < 9) | (_radius(grid, (119, -170, 20), (16, 24, 20)) < 1)),
        ("marrow", height_mm < 6.5),
        ("bone", height_mm < 5),
        ("dura", height_mm < 2.5),
        ("fluid", (height_mm < 1.6) & ~brain),
    ]


def _tumour(grid: sitk.Image, random: np.random.Generator) -> dict[str, np.ndarray]:
    """A ring of enhancement around necrosis, in fingers of oedema."""
    radius = _radius(grid, TUMOUR_CENTRE_MM, (22, 30, 23))
    lobes, fingers = (_waves(radius.shape, size_mm, random) for size_mm in (6, 4))
    core = radius + 0.05 * lobes
    return {
        "oedema": (radius + 0.09 * fingers < 1) | (core < 0.7),
        "enhancing": core < 0.64,
        "necrosis": core + 0.03 * fingers < 0.42,
    }


def _depth_mm(brain: np.ndarray) -> np.ndarray:
    """Distance from the brain's surface: positive inside."""
    mask = sitk.GetImageFromArray(brain.view(np.uint8))
    steps = sitk.SignedMaurerDistanceMap(mask, insideIsPositive=True, squaredDistance=False)
    return (sitk.GetArrayFromImage(steps) + 0.5) * SPACING_MM


def _radius(
    grid: sitk.Image, centre_mm: tuple[float, ...], radii_mm: tuple[float, ...]
) -> np.ndarray:
    """1 on the surface of an ellipsoid, 0 at its centre."""
    x, y, z = (
        ((origin + SPACING_MM * np.arange(count, dtype=np.float32) - centre) / radius) ** 2
        for origin, count, centre, radius in zip(
            grid.GetOrigin(), grid.GetSize(), centre_mm, radii_mm, strict=True
        )
    )
    return np.sqrt(z[:, None, None] + y[:, None] + x)


def _waves(shape: tuple[int, ...], size_mm: float, random: np.random.Generator) -> np.ndarray:
    """Smooth noise with a standard deviation of 1."""
    noise = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), size_mm / SPACING_MM)
    return noise / noise.std()
