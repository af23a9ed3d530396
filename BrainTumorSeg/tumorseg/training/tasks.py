"""What each kind of model learns: tumour regions, the brain, or the name of a sequence.

A task renders a sample, which is slow, and varies it, which is quick, so that one rendering
serves several steps.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tumorseg.regions import Region, assessable
from tumorseg.sequences import Sequence
from tumorseg.training import lesions, losses, scanner, skull
from tumorseg.training.fields import Rng, per_channel
from tumorseg.training.recipe import Recipe
from tumorseg.training.scenes import Cohort, Scene, pick, view
from tumorseg.training.subject import like

WITHOUT = {
    (): 0.5, (0,): 0.09, (2,): 0.09, (1,): 0.09, (3,): 0.05, (0, 2): 0.05,
    (0, 1, 2): 0.04, (0, 2, 3): 0.03, (0, 1, 3): 0.02, (0, 1): 0.01, (1, 2): 0.01,
    (2, 3): 0.01, (0, 3): 0.005, (1, 3): 0.005,
}  # fmt: skip
"""How often each set of T1 (0), T1c (1), T2 (2) and FLAIR (3) is left out."""


class Rendering(NamedTuple):
    images: Tensor
    inside: Tensor
    """False where the network will be given zeros."""
    truth: Tensor
    present: np.ndarray


class Example(NamedTuple):
    images: Tensor
    truth: Tensor
    weights: Tensor
    """One for each output."""


@dataclass(frozen=True)
class Task:
    cohort: Cohort
    recipe: Recipe
    rng: Rng

    inputs: ClassVar[tuple[str, ...]] = ("any",)
    outputs: ClassVar[tuple[str, ...]]
    spacing_mm: ClassVar[float] = 2.0
    normalisation: ClassVar[str] = "percentile"
    activation: ClassVar[str] = "sigmoid"

    def render(self) -> Rendering:
        raise NotImplementedError

    def vary(self, rendering: Rendering) -> Example:
        raise NotImplementedError

    def loss(self, pyramid: list[Tensor], truth: Tensor, weights: Tensor) -> Tensor:
        return losses.deeply_supervised(pyramid, truth, weights)

    def happens(self, chance: float) -> bool:
        return bool(self.rng.random() < chance)

    def mirror(self, *volumes: Tensor) -> list[Tensor]:
        axes = [axis for axis in (1, 2, 3) if self.happens(0.5)]
        return [volume.flip(axes) for volume in volumes]


class TumourTask(Task):
    inputs = tuple(Sequence)
    outputs = tuple(Region)
    spacing_mm = 1.0
    normalisation = "brain_zscore"

    def _scene(self) -> Scene:
        rng, recipe = self.rng, self.recipe
        negatives = [head for head in self.cohort.heads if assessable(_sequences(head.present))]
        healthy = bool(negatives) and self.happens(recipe.tumour_free_share)
        hosts = negatives if healthy else self.cohort.cases
        weights = [recipe.lower_grade_weight if h.hardly_enhances else 1 for h in hosts]
        host = pick(rng, hosts, weights)
        # Half the tumour-free heads get a tumour, or their skull alone would give them away.
        pasted = self.happens(0.5 if healthy else recipe.pasted_share)
        on_tumour = host.has_tumour and not pasted and self.happens(0.65)
        site_mm = rng.choice(
            host.landmarks[rng.integers(1, len(host.landmarks)) if on_tumour else 0]
        )
        centre_mm = site_mm + rng.uniform(-0.25, 0.25, 3) * recipe.patch
        scene = view(host, centre_mm, recipe.patch, 1, 30 if self.happens(0.75) else 0, rng)
        if pasted:
            without = scene.images
            scene.paste_tumour(self.cohort, site_mm * 0.9)
            if recipe.faint_share and self.happens(recipe.faint_share):
                scene.images = torch.lerp(without, scene.images, rng.uniform(0.45, 0.9))
        if self.happens(recipe.white_matter_disease_share):
            scene.add_white_matter_disease()
        if all(host.present[:2]) and self.happens(recipe.unenhanced_share):
            scene.images, scene.masks = lesions.without_enhancement(scene.images, scene.masks, rng)
        elif all(host.present[:2]) and self.happens(0.2):
            scene.images = lesions.fade_enhancement(scene.images, scene.masks, rng)
        return scene

    def render(self) -> Rendering:
        scene, rng = self._scene(), self.rng
        inside = scene.masks[:1] > 0.5
        if self.happens(self.recipe.skull_share):
            scene.put_skull_on(self.cohort)
            whole = scene.distance_mm < rng.uniform(12, 90)
            inside = whole if self.happens(0.65) else scene.extracted_brain()
        images = scene.images
        if self.happens(0.85):
            images = scanner.acquire(images, 1, 0.25, rng)
        if self.happens(0.2):
            images = scanner.misalign(images, rng)
        if self.happens(0.15):
            cut = per_channel(images, rng.random(len(images)) < 0.5)
            images = images * (1 - cut * ~scanner.field_of_view(scene.points, rng))
        # The whole brain's z-score, allowing for the spread that a bias field adds.
        spread = np.maximum(scene.host.spread, 1e-3) * rng.uniform(0.95, 1.2, len(images))
        standard = (images - 1) / per_channel(images, spread)
        return Rendering(standard, inside, scene.masks[1:], np.array(scene.host.present))

    def vary(self, rendering: Rendering) -> Example:
        rng, given = self.rng, rendering.present.copy()
        if self.recipe.optional_sequences:
            given[list(list(WITHOUT)[rng.choice(len(WITHOUT), p=list(WITHOUT.values()))])] = False
        if not assessable(_sequences(given)):
            given = rendering.present
        gain = per_channel(rendering.images, np.exp(rng.normal(0, 0.12, 4)) * given)
        shift = per_channel(rendering.images, rng.normal(0, 0.12, 4) * given)
        images = (rendering.images * gain + shift) * rendering.inside
        order = (0, *rng.permutation([1, 2, 3]).tolist()) if self.happens(0.3) else (0, 1, 2, 3)
        images, truth = self.mirror(images.permute(order), rendering.truth.permute(order))
        shown = assessable(_sequences(given))
        return Example(images, truth, like(images, [region in shown for region in Region]))


class BrainTask(Task):
    outputs: ClassVar[tuple[str, ...]] = ("brain",)

    def scene(self, head_share: float) -> Scene:
        rng, heads = self.rng, self.cohort.heads
        if heads and self.happens(head_share):
            host = pick(rng, heads, [sum(head.present) ** 1.6 for head in heads])
        else:
            host = pick(rng, self.cohort.cases)
        degrees = 45 if self.happens(0.3) else 20
        # Some views reach the neck, which looks much like brain from near by.
        centre_mm = rng.normal(0, 18, 3) - (0, 0, rng.exponential(40) * self.happens(head_share))
        scene = view(host, centre_mm, self.recipe.patch, 2, degrees, rng)
        if self.happens(self.recipe.pasted_share):
            scene.paste_tumour(self.cohort, rng.choice(host.landmarks[0]))
        return scene

    def render(self) -> Rendering:
        scene, rng = self.scene(head_share=0.3), self.rng
        present, inside = np.array(scene.host.present), scene.masks[:1] > 0.5
        if self.happens(self.recipe.skull_share):
            if scene.host.has_skull and present[0]:
                scene.images = skull.in_all_contrasts(
                    scene.host, scene.images, scene.distance_mm, rng
                )
                present = np.ones_like(present)
            scene.put_skull_on(self.cohort)
            inside = torch.ones_like(inside)
            if self.happens(0.35):
                inside = scanner.without_face(scene.points, scene.distance_mm, rng)
        seen = scanner.field_of_view(scene.points, rng) | self.happens(0.4)
        images = scanner.acquire(scene.images, 2, 0.55, rng)
        return Rendering(images, inside & seen, scene.masks[:1] * seen, present)

    def one_sequence(self, rendering: Rendering) -> tuple[int, Tensor, Tensor]:
        channel = int(self.rng.choice(np.flatnonzero(rendering.present)))
        image = rendering.images[channel : channel + 1] * rendering.inside
        if self.happens(0.2):
            image = image * (image > self.rng.uniform(0, 0.2))
        sample = image[0, ::3, ::3, ::3]
        top = torch.where(sample > 0.25, sample, torch.nan).nanquantile(0.99).nan_to_num(1)
        image = (image / top * float(np.exp(self.rng.normal(0, 0.15)))).clamp(0, 2)
        image, truth = self.mirror(image, rendering.truth)
        return channel, image, truth

    def vary(self, rendering: Rendering) -> Example:
        _, image, truth = self.one_sequence(rendering)
        return Example(image, truth, like(image, [1]))


class SequenceTask(BrainTask):
    """Sees stripped brains only, so that painted skulls cannot give the answer away."""

    outputs = tuple(Sequence)
    activation = "softmax"

    def render(self) -> Rendering:
        scene = self.scene(head_share=0.08)
        inside = scene.masks[:1] > self.rng.uniform(0.3, 0.99)
        if self.happens(self.recipe.skull_share):
            scene.put_skull_on(self.cohort)
            inside = scene.extracted_brain()
        inside = inside & (scanner.field_of_view(scene.points, self.rng) | self.happens(0.6))
        images = scanner.acquire(scene.images, 2, 0.5, self.rng)
        return Rendering(images, inside, inside.float(), np.array(scene.host.present))

    def vary(self, rendering: Rendering) -> Example:
        channel, image, brain = self.one_sequence(rendering)
        return Example(image, brain, like(image, np.eye(len(Sequence))[channel]))

    def loss(self, pyramid: list[Tensor], truth: Tensor, weights: Tensor) -> Tensor:
        return losses.vote_of_the_brain(pyramid[0], truth, weights)


TASKS: dict[str, type[Task]] = {"tumour": TumourTask, "brain": BrainTask, "sequence": SequenceTask}


def _sequences(present: list[bool] | np.ndarray) -> list[Sequence]:
    return [sequence for sequence, here in zip(Sequence, present, strict=True) if here]
