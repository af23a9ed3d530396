"""The four rigid registrations of a raw study, beside Greedy, from images in memory."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.harness import SHARED, Cost, Row, isolated, timed

STUDIES = [SHARED / "data/raw" / name for name in ("TCGA-FG-6692", "TCGA-DU-7294")]
GREEDY = "-i fixed moving -a -m NMI -ia-image-centers -n 100x50x10 -dof 6 -o matrix"
MOVING = ("t1c", "t2", "flair")


def rows() -> Iterator[Row]:
    for study in STUDIES:
        ours, theirs = isolated(_ours, study), greedy_cost(study)
        note = f"mm from the ANTs transforms (T1c, T2, FLAIR): {ours.value}; Greedy {theirs.value}"
        yield Row(f"Four registrations, {study.name}", ours, "Greedy", theirs, "12x", note)


@cache
def greedy_cost(study: Path) -> Cost:
    return isolated(_greedy, study)


def _ours(folder: Path) -> tuple[float, str]:
    from tumorseg.preprocess import grids, rigid
    from tumorseg.preprocess.alignment import align
    from tumorseg.preprocess.atlas import load_atlas
    from tumorseg.preprocess.scout import SPACING_MM, scout
    from tumorseg.sequences import Sequence
    from tumorseg.study.loading import load_study

    images = load_study(folder).images
    scouts = {sequence: scout(image) for sequence, image in images.items()}
    assert all(one.brain_only() for one in scouts.values())  # brain extraction is not counted

    def register() -> Any:
        for image in images.values():  # the scouts did this, but registration needs it too
            grids.shrink(image, SPACING_MM)
        return align(images, scouts, load_atlas(), "full").transforms

    seconds, transforms = timed(register)
    from_t1 = rigid.Rigid(transforms[Sequence.T1].GetInverse())
    found = [rigid.compose(from_t1, transforms[Sequence(name)]) for name in MOVING]
    return seconds, _errors_mm(folder, found)


def _greedy(folder: Path) -> tuple[float, str]:
    import numpy as np
    import SimpleITK as sitk
    from picsl_greedy import Greedy3D

    def read(path: Path) -> sitk.Image:
        return sitk.ReadImage(path, sitk.sitkFloat32)

    def register(fixed: sitk.Image, moving: sitk.Image) -> sitk.Transform:
        greedy = Greedy3D()
        greedy.execute(GREEDY, fixed=fixed, moving=moving, matrix=None)
        to_ras = np.diag([-1, -1, 1, 1])
        matrix = to_ras @ greedy["matrix"] @ to_ras
        return sitk.AffineTransform(matrix[:3, :3].ravel(), matrix[:3, 3])

    t1 = read(folder / "t1.nii.gz")
    pairs = [(t1, read(folder / f"{name}.nii.gz")) for name in MOVING]
    pairs.append((read(SHARED / "data/atlas/spgr.nii.gz"), sitk.Mask(t1, _brain(folder))))
    seconds, found = timed(lambda: [register(*pair) for pair in pairs])
    return seconds, _errors_mm(folder, found[:3])


def _brain(folder: Path) -> Any:
    """On the T1: HD-BET's mask, or the tissue of a study that is stripped already."""
    import SimpleITK as sitk

    t1, mask = folder / "t1.nii.gz", folder / "reference/t1_hdbet_mask.nii.gz"
    brain = sitk.ReadImage(mask if mask.exists() else t1) > 0
    brain.CopyInformation(sitk.ReadImage(t1))
    return brain


def _errors_mm(folder: Path, from_t1: list[Any]) -> str:
    import SimpleITK as sitk

    from tumorseg.preprocess import grids, rigid

    points = grids.points_mm(_brain(folder))
    references = [sitk.ReadTransform(folder / f"reference/{name}_to_t1.mat") for name in MOVING]
    pairs = zip(from_t1, references, strict=True)
    return ", ".join(f"{rigid.distance_mm(*pair, points):.1f}" for pair in pairs)
