"""Composes what a network is shown: a view of a brain, with lesions and a skull added."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tumorseg.training import lesions, skull
from tumorseg.training.fields import Rng, random_pose, smooth_noise, transformed
from tumorseg.training.subject import Subject, lattice, like, read_field

CELL_MM = 7


@dataclass(frozen=True)
class Cohort:
    """Labelled tumour cases, and whole heads without a tumour."""

    cases: list[Subject]
    heads: list[Subject]


@dataclass
class Scene:
    """A cube of one subject. The methods change it in place."""

    host: Subject
    points: Tensor
    images: Tensor
    masks: Tensor
    """The shares of brain, WT, TC and ET."""
    distance_mm: Tensor
    cells: float
    rng: Rng

    def paste_tumour(self, cohort: Cohort, site_mm: np.ndarray) -> None:
        donors = [case for case in cohort.cases if case.has_tumour and all(case.present)]
        if donors:
            donor, offsets_mm = pick(self.rng, donors), self.points - like(self.points, site_mm)
            self.images, self.masks = lesions.paste_tumour(
                self.images, self.masks, self.host, donor, offsets_mm, self.rng
            )

    def add_white_matter_disease(self) -> None:
        self.images = lesions.add_white_matter_disease(
            self.images, self.masks, self.distance_mm, self.cells, self.rng
        )

    def put_skull_on(self, cohort: Cohort) -> None:
        """Heads scanned in several contrasts are rare and the most real, so they weigh more."""
        if self.host.has_skull:
            return
        head = None
        if cohort.heads and self.rng.random() < 0.8:
            head = pick(self.rng, cohort.heads, [sum(h.present) ** 1.6 for h in cohort.heads])
        around = skull.surroundings(
            self.host, head, self.points, self.distance_mm, self.cells, self.rng
        )
        self.images = self.images + around * (1 - self.masks[:1])

    def extracted_brain(self) -> Tensor:
        """The mask that an imperfect brain extraction would give. It keeps the tumour."""
        error_mm = smooth_noise(self.images, self.cells / 4) * self.rng.uniform(0.3, 1.2)
        return (self.distance_mm < error_mm + self.rng.uniform(-0.5, 2.5)) | (self.masks[1:2] > 0.5)


def pick(rng: Rng, subjects: list[Subject], weights: list[float] | None = None) -> Subject:
    chances = None if weights is None else np.array(weights) / sum(weights)
    return subjects[rng.choice(len(subjects), p=chances)]


def view(
    host: Subject, centre_mm: np.ndarray, side: int, spacing_mm: float, degrees: float, rng: Rng
) -> Scene:
    """Turn, zoom and bend a cube of the host. At 0 degrees, take its voxels as they are."""
    points = lattice(side, spacing_mm, host.distance_mm.device)
    if degrees:
        points = transformed(points, random_pose(rng, degrees, (0.8, 1.25)))
        bend = smooth_noise(points.movedim(-1, 0), rng.uniform(3, 7), 3) * rng.uniform(0, 2.5)
        points = points + torch.movedim(bend, 0, -1)
    else:
        first_mm = np.array(host.centre_mm) - (side - 1) * spacing_mm / 2
        centre_mm = np.round(centre_mm + first_mm) - first_mm
    points = points + like(points, centre_mm)
    images, masks = host.read(points)
    distance_mm = read_field(host.distance_mm, points)
    return Scene(host, points, images, masks, distance_mm, side * spacing_mm / CELL_MM, rng)
