"""Slices of a study with the regions outlined, as radiologists hang them, the head set straight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from PIL import Image

from tumorseg.boxes import bounding_box, grown
from tumorseg.export.contents import Contents
from tumorseg.measure.grid import Grid
from tumorseg.measure.terminology import COLOURS
from tumorseg.options import ATLAS_SPACE
from tumorseg.sequences import Sequence

LEFT, BACK, UP = np.eye(3)
REFERENCE_COLOUR = (255, 255, 255)
BRAIN_COLOUR = (96, 176, 255)
Colour = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class View:
    """The LPS directions in which a picture runs, and its extent."""

    across: np.ndarray
    down: np.ndarray
    extent_mm: tuple[float, float]


AXIAL = View(LEFT, BACK, (176, 208))
CORONAL = View(LEFT, -UP, (176, 164))
SAGITTAL = View(BACK, -UP, (208, 164))


class Painter:
    """Draws one study. Points and planes are in atlas space."""

    def __init__(self, contents: Contents) -> None:
        self.contents, self.placement = contents, contents.placement
        self.centre = self.placement.grids[ATLAS_SPACE].centre_mm
        self._to_atlas = self.placement.between(self.placement.home, ATLAS_SPACE)
        self._whites: dict[Sequence, float] = {}

    def in_atlas(self, home_point_mm: tuple[float, ...]) -> np.ndarray:
        return np.array(self._to_atlas.TransformPoint(home_point_mm))

    def best(self, *preferred: Sequence) -> Sequence:
        """The first of these that the study has, or else its home sequence."""
        return next((s for s in preferred if s in self.contents.images), self.placement.home)

    @cached_property
    def _tumour_points(self) -> list[np.ndarray]:
        """A sample of each region that is not empty, outermost first."""
        segmentation = self.contents.segmentation.moved(self._to_atlas)
        box = bounding_box(segmentation.tumour)
        grid = segmentation.grid.cropped(box)
        found = (np.flatnonzero(mask[box]) for mask in segmentation.masks.values())
        samples = (voxels[:: 1 + voxels.size // 2000] for voxels in found if voxels.size)
        return [grid.points(np.column_stack(np.unravel_index(s, grid.shape))) for s in samples]

    @cached_property
    def focus(self) -> np.ndarray:
        """The point to cut through: in the tumour core, where most of it lies around."""
        if not self._tumour_points:
            return self.centre + 10 * UP
        points = self._tumour_points[:2][-1]
        points = points[:: 1 + len(points) // 500]
        distances_mm = np.linalg.norm(points[:, None] - points, axis=2)
        return points[np.exp(-distances_mm / 12).sum(axis=1).argmax()]

    def levels(self, count: int) -> list[np.ndarray]:
        """Points at heights that part the tumour evenly, or the brain if there is none."""
        ends = self.centre + np.outer([-50, 60], UP)
        heights = (self._tumour_points or [ends])[0][:, 2]
        return [height * UP for height in np.quantile(heights, np.linspace(0.04, 0.96, count))]

    def plane(self, view: View, point: np.ndarray, width_px: int, close: bool = False) -> Grid:
        """The pixels of a slice through a point: centred on the head, or `close` on the point."""
        normal = np.cross(view.across, view.down)
        middle = point if close else self.centre + normal * ((point - self.centre) @ normal)
        pixel_mm = view.extent_mm[0] / width_px
        origin = middle - (view.extent_mm[0] * view.across + view.extent_mm[1] * view.down) / 2
        direction = np.column_stack([view.across, view.down, normal]).ravel()
        size = width_px, round(view.extent_mm[1] / pixel_mm), 1
        return Grid(size, (pixel_mm,) * 3, tuple(origin.tolist()), tuple(direction.tolist()))

    def grey(self, sequence: Sequence, plane: Grid) -> Image.Image:
        values = self._sample(sequence, plane)[0] * (255 / self._white(sequence))
        return Image.fromarray(np.clip(values, 0, 255).astype(np.uint8))

    def outlines(self, plane: Grid) -> Image.Image:
        """The regions, and the outermost of any reference, on a transparent ground."""
        return self._draw(self._layers, plane)

    def brain_outline(self, plane: Grid) -> Image.Image:
        return self._draw(self._brain_layers, plane)

    @cached_property
    def _layers(self) -> list[tuple[sitk.Image, Colour]]:
        segmentation, reference = self.contents.segmentation, self.contents.reference
        layers = _layer(reference.tumour, reference.grid, REFERENCE_COLOUR) if reference else []
        for name, mask in segmentation.segments.items():
            layers += _layer(mask, segmentation.grid, COLOURS[name])
        return layers

    @cached_property
    def _brain_layers(self) -> list[tuple[sitk.Image, Colour]]:
        brain = self.contents.brain_mask
        if brain is None:
            return []
        return _layer(sitk.GetArrayViewFromImage(brain) > 0, Grid.of(brain), BRAIN_COLOUR)

    def _draw(self, layers: list[tuple[sitk.Image, Colour]], plane: Grid) -> Image.Image:
        at_home = plane.moved(self._to_atlas.GetInverse())
        pixels = np.zeros(plane.shape[1:], np.uint8)
        for number, (image, _) in enumerate(layers, 1):
            inside = at_home.sample(image, sitk.sitkLinear)[0] > 127
            pixels[_edge(inside, 3 if plane.size[0] > 300 else 2)] = number
        picture = Image.fromarray(pixels)
        picture.putpalette([0, 0, 0, 0, *(v for _, rgb in layers for v in (*rgb, 255))], "RGBA")
        return picture

    def _sample(self, sequence: Sequence, grid: Grid) -> np.ndarray:
        moved = grid.moved(self.placement.transforms[sequence])
        return moved.sample(self.contents.images[sequence], sitk.sitkLinear).astype(np.float32)

    def _white(self, sequence: Sequence) -> float:
        """From the middle of the brain, so that the scalp's fat does not darken the picture."""
        if sequence not in self._whites:
            middle = Grid((26, 33, 23), (4.0,) * 3, tuple((self.centre - (50, 64, 44)).tolist()))
            values = self._sample(sequence, middle)
            usual, bright = (
                np.percentile(values[values > 0], [50, 99.9]) if values.max() > 0 else (1, 1)
            )
            self._whites[sequence] = np.clip(bright, 1.6 * usual, 3 * usual)
        return self._whites[sequence]


def thumbnail(contents: Contents, width_px: int = 220) -> Image.Image:
    """One axial slice through the tumour, with its outlines."""
    painter = Painter(contents)
    plane = painter.plane(AXIAL, painter.focus, width_px)
    grey = painter.grey(painter.best(Sequence.FLAIR, Sequence.T2), plane)
    outlines = painter.outlines(plane).convert("RGBA")
    return Image.alpha_composite(grey.convert("RGBA"), outlines).convert("RGB")


def _layer(mask: np.ndarray, grid: Grid, colour: Colour) -> list[tuple[sitk.Image, Colour]]:
    """A mask cut to its box, in grey values, so that its outline is interpolated smoothly."""
    box = bounding_box(mask)
    if not mask[box].size:
        return []
    box = grown(box, 1, mask.shape)
    return [(grid.cropped(box).image(mask[box] * np.uint8(255)), colour)]


def _edge(inside: np.ndarray, width_px: int) -> np.ndarray:
    core = inside
    for _ in range(width_px):
        around = np.pad(core, 1, mode="edge")
        core = core & around[2:, 1:-1] & around[:-2, 1:-1] & around[1:-1, 2:] & around[1:-1, :-2]
    return inside & ~core
