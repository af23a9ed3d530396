"""Rigid registration, and the geometry under it."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from tumorseg.demo.anatomy import make_head
from tumorseg.demo.head import head_pose, scan
from tumorseg.measure.grid import Grid
from tumorseg.preprocess import grids, rigid
from tumorseg.preprocess.alignment import align
from tumorseg.preprocess.atlas import atlas_grid, load_atlas, template, template_brain
from tumorseg.preprocess.build_template import build_template
from tumorseg.preprocess.checks import check_alignment
from tumorseg.preprocess.registration import edge_agreement, register_rigid
from tumorseg.preprocess.rigid import Rigid
from tumorseg.preprocess.scout import scout
from tumorseg.sequences import Sequence
from tumorseg.study.loading import load_study

AXIS_ORDERS = [
    "".join(letters)
    for pairs in itertools.permutations(("LR", "PA", "SI"))
    for letters in itertools.product(*pairs)
]
triples = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array)
rigids = st.builds(lambda c, a, t: Rigid(50 * c, *a, 50 * t), triples, triples, triples)
sizes = st.tuples(*[st.integers(17, 30)] * 3)


@pytest.fixture(scope="module")
def head():
    return make_head()


def noise(size, spacing_mm=(0.7, 1.0, 3.0)):
    values = np.random.default_rng(0).integers(0, 100, size[::-1]).astype("f4")
    return Grid(size, spacing_mm, (3.0, -7.0, 11.0)).image(values)


@given(rigids, rigids, triples)
def test_a_composed_transform_does_the_first_and_then_the_second(first, then, point):
    expected = then.TransformPoint(first.TransformPoint(100 * point))
    assert rigid.compose(first, then).TransformPoint(100 * point) == pytest.approx(
        expected, abs=1e-3
    )


@given(sizes, st.sampled_from(AXIS_ORDERS))
def test_shrinking_does_not_depend_on_the_axis_order(size, order):
    expected, found = (grids.shrink(sitk.DICOMOrient(noise(size), o), 2) for o in ("LPS", order))
    assert np.allclose(sitk.GetArrayViewFromImage(found), sitk.GetArrayViewFromImage(expected))
    assert Grid.of(found) == Grid.of(expected)


@given(sizes, rigids)
def test_a_carried_image_comes_back_voxel_for_voxel(size, transform):
    mask = noise(size) > 50
    back = grids.resample_mask(grids.carried(mask, transform), mask, transform)
    assert np.array_equal(sitk.GetArrayViewFromImage(back), sitk.GetArrayViewFromImage(mask))


@given(sizes, rigids)
def test_the_box_around_a_mask_holds_its_whole_field_of_view(size, transform):
    mask = grids.carried(noise(size) >= 0, transform)
    box = grids.box_around([mask], Grid.of(atlas_grid()), margin_mm=0)
    seen = grids.field_of_view(mask, box)
    assert grids.volume_ml(seen) == pytest.approx(grids.volume_ml(mask), rel=0.08)
    assert np.allclose(box.GetOrigin(), np.round(box.GetOrigin()))


@pytest.mark.parametrize("turn_degrees", [(30, 0, 0), (-20, 15, 15)])
def test_a_tilted_head_in_thick_slices_is_found(head, turn_degrees):
    poses = (
        head_pose(head.brain, (0, 0, 0), (0, 0, 0)),
        head_pose(head.brain, turn_degrees, (5, -8, 6)),
    )
    fixed = scan(head.images[Sequence.T1], poses[0], (1.5, 1.5, 6))
    moving = scan(head.images[Sequence.T2], poses[1], (1.5, 1.5, 6))
    found = register_rigid(fixed, moving)
    brain = grids.resample_mask(head.brain, fixed, poses[0])
    assert rigid.distance_mm(rigid.compose(found, poses[1]), poses[0], grids.points_mm(brain)) < 0.8
    assert found.GetParameters() == register_rigid(fixed, moving).GetParameters()
    assert edge_agreement(fixed, moving, found, brain) > 0.2
    assert edge_agreement(fixed, moving, Rigid(), brain) < 0.05


def test_images_that_do_not_overlap_end_the_search(head):
    far = rigid.shift(np.array([900.0, 0, 0]))
    image = head.images[Sequence.T1]
    assert register_rigid(image, image, [far]).GetParameters() == far.GetParameters()
    assert edge_agreement(image, image, far, head.brain) == 0


def test_the_template_lies_in_sri24_space(shared):
    sri24 = sitk.ReadImage(shared / "data/atlas/spgr.nii.gz")
    found = register_rigid(template(Sequence.T1), sri24)
    assert rigid.distance_mm(found, Rigid(), grids.points_mm(template_brain())) < 3


def test_a_template_of_one_case_is_that_case_without_its_tumour(val_case, tmp_path):
    build_template([val_case], tmp_path)
    flair, brain = (sitk.ReadImage(tmp_path / f"{name}.nii.gz") for name in ("flair", "brain"))
    labels = grids.shrink(sitk.ReadImage(next(val_case.glob("*-seg.nii.gz")), sitk.sitkFloat32), 2)
    flair, brain, labels = map(sitk.GetArrayFromImage, (flair, brain, labels))
    assert np.median(flair[(brain == 255) & (labels == 0)]) == pytest.approx(100, abs=2)
    assert np.median(flair[labels == 2]) == 0


def aligned(images):
    """As the pipeline does it, checks included."""
    scouts, atlas = {s: scout(image) for s, image in images.items()}, load_atlas()
    alignment = align(images, scouts, atlas, "auto")
    check_alignment(scouts, alignment, atlas, registered=True)
    return alignment.transforms


def rescanned(images, brain, random):
    """A head tilted by 30 degrees that moves between sequences of 6 mm slices, and its poses."""
    tilt = np.array([random.choice([-30, 30]), *random.uniform(-10, 10, 2)])
    poses = {
        s: head_pose(brain, tilt + random.uniform(-6, 6, 3), random.uniform(-6, 6, 3))
        for s in images
    }
    return {s: scan(images[s], poses[s], (1, 1, 6), (200, 230, 190)) for s in images}, poses


def errors_mm(transforms, poses, points):
    """For each pair of sequences: how far apart one atlas point lands in the unmoved head."""
    back = [rigid.compose(transforms[s], poses[s]) for s in transforms]
    return [rigid.distance_mm(a, b, points) for a, b in itertools.combinations(back, 2)]


def in_skull(brain, skull):
    tissue = sitk.GetArrayViewFromImage(brain)
    scaled = brain * float(100 / np.median(tissue[tissue > 0]))
    grid = grids.box_around([skull > 0], Grid.of(brain), margin_mm=0)
    inside = grids.resample(scaled, grid)
    return inside + sitk.MaskNegated(grids.resample(skull, grid), inside > 0)


@pytest.mark.slow
@pytest.mark.parametrize("skull", ["off", "on"])
def test_known_movements_of_the_val_cases_are_undone(unpack, head, skull):
    random, points, errors = np.random.default_rng(0), grids.points_mm(template_brain()), []
    for labels in sorted(unpack("val").rglob("*-seg.nii.gz")):
        images = load_study(labels.parent).images
        brain = images[Sequence.T1] > 0
        if skull == "on":
            images = {s: in_skull(image, head.images[s]) for s, image in images.items()}
        moved, poses = rescanned(images, brain, random)
        transforms = aligned(moved)
        errors += errors_mm(transforms, poses, points)
        in_atlas = rigid.compose(transforms[Sequence.T1], poses[Sequence.T1])
        assert rigid.distance_mm(in_atlas, Rigid(), points) < 12, labels.parent.name
    print(f"skull {skull}: median {np.median(errors):.2f} mm, worst {max(errors):.2f} mm")
    assert len(errors) == 16 * 6
    assert np.median(errors) <= 0.8
    assert max(errors) <= 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["MS-01", "MS-03"])
def test_known_movements_of_a_real_head_are_undone(shared, name):
    images = load_study(Path(shared / "data/heads" / name)).images
    before = aligned(images)
    moved, poses = rescanned(images, scout(images[Sequence.T1]).brain, np.random.default_rng(0))
    after, points = aligned(moved), grids.points_mm(template_brain())
    to_atlas = {s: rigid.compose(poses[s], Rigid(before[s].GetInverse())) for s in images}
    worst_mm = max(errors_mm(after, to_atlas, points))
    print(f"{name}: worst {worst_mm:.2f} mm")
    assert worst_mm <= 0.8
