"""Labels must follow their voxels through every augmentation."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tumorseg.training import lesions, skull
from tumorseg.training.recipe import Recipe
from tumorseg.training.scenes import Cohort, view
from tumorseg.training.subject import load_subject, read_field, write_subject
from tumorseg.training.tasks import TumourTask

seeds = st.integers(0, 2**32 - 1)


def ellipsoid(folder, radii_mm, spacing_mm, has_skull):
    """A brain whose sequences spell out its levels, with a tumour unless it is a head."""
    offsets = (np.indices((64, 72, 80)) - np.reshape([32, 36, 40], (3, 1, 1, 1))) * spacing_mm
    levels = (np.linalg.norm(offsets / np.reshape(radii_mm, (3, 1, 1, 1)), axis=0) < 1).astype(int)
    radius = np.linalg.norm(offsets - np.reshape([4, -6, 10], (3, 1, 1, 1)), axis=0)
    levels += sum(radius < limit for limit in (12, 8, 5)) * (not has_skull)
    write_subject(
        folder,
        np.stack([levels * 1.0] * 4) + 0.01 * (levels > 0) * offsets[0] / 30,
        levels,
        spacing_mm,
        has_skull,
    )
    return load_subject(folder, torch.device("cpu"), resident=True)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    case = ellipsoid(tmp_path_factory.mktemp("case"), (28, 33, 36), 1.0, has_skull=False)
    head = ellipsoid(tmp_path_factory.mktemp("head"), (40, 36, 44), 2.0, has_skull=True)
    return Cohort([case], [head])


def seeded(seed):
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


@given(seed=seeds, degrees=st.sampled_from([0, 30]))
def test_a_view_keeps_labels_on_their_voxels(cohort, seed, degrees):
    rng, case = seeded(seed), cohort.cases[0]
    scene = view(case, rng.choice(case.landmarks[-1]), 24, 1, degrees, rng)
    assert scene.masks[3, 10:14, 10:14, 10:14].max() > 0
    assert np.corrcoef(scene.images[0].ravel(), scene.masks.sum(0).ravel())[0, 1] > 0.999
    if not degrees:
        assert torch.allclose(scene.masks, scene.masks.round(), atol=1e-3)


@given(seed=seeds)
def test_a_fitted_skull_meets_the_brain(cohort, seed):
    rng, (case,), (head,) = seeded(seed), cohort.cases, cohort.heads
    scene = view(case, np.zeros(3), 24, 3.5, 30, rng)
    distance_mm = read_field(head.distance_mm, skull.fitted_points(case, head, scene.points, 0))
    assert distance_mm[scene.distance_mm.abs() < 0.5].abs().mean() < 1


@given(seed=seeds)
def test_examples_are_nested_and_ask_for_no_core_without_t1c(cohort, seed):
    task = TumourTask(cohort, Recipe(patch=24, pasted_share=0.5), seeded(seed))
    images, truth, weights = task.vary(task.render())
    assert images.isfinite().all()
    assert (truth[1:] <= truth[:-1] + 1e-5).all()
    assert weights.any()
    assert weights[1] == weights[2] <= images[1].any() or not images.any()


@given(seed=seeds)
def test_a_core_that_lost_its_enhancement_is_not_labelled_as_enhancing(cohort, seed):
    rng, case = seeded(seed), cohort.cases[0]
    scene = view(case, rng.choice(case.landmarks[-1]), 24, 1, 30, rng)
    scene.images[1] += 2 * scene.masks[3]
    images, masks = lesions.without_enhancement(scene.images, scene.masks, rng)
    assert (images[1] <= 1.06 * images[0])[scene.masks[3] > 0.5].all()
    assert not masks[3].any()
    assert torch.equal(masks[:3], scene.masks[:3])
    assert torch.equal(images[[0, 2, 3]], scene.images[[0, 2, 3]])


@given(seed=seeds)
def test_a_point_reads_the_same_whatever_is_read_with_it(cohort, seed):
    rng, case = seeded(seed), cohort.cases[0]
    near = torch.tensor(rng.uniform(-45, 45, 3) + rng.normal(0, 3, (1, 1, 9, 3))).float()
    corners = torch.tensor([[[[-99.0] * 3, [99.0] * 3]]])
    among_others = torch.cat(case.read(torch.cat([near, corners], 2)))[..., :9]
    assert torch.allclose(torch.cat(case.read(near)), among_others, atol=1e-4)
