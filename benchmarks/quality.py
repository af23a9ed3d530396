"""`balanced` beside `exhaustive`, with the built-in ensemble: time, agreement and lost lesions."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SHARED, Row, isolated, timed, unpack

SCATTERED_CASES = 3
COPIES = {(25, 45, 25): 1.5, (-5, -50, -20): 3, (20, -35, 25): 5, (15, 40, -25): 8}
"""Where small tumours are set, in kji from the brain's centre, and their millilitres."""


def scatter(case: Path, folder: Path) -> Path:
    """The case with four shrunken copies of its own tumour, far apart."""
    import SimpleITK as sitk
    from scipy import ndimage

    from tumorseg.boxes import bounding_box, box_at, grown

    shutil.copytree(case, folder)
    tumour = sitk.GetArrayFromImage(sitk.ReadImage(next(case.glob("*-seg.nii.gz")))) > 0
    box = grown(bounding_box(tumour), 8, tumour.shape)
    soft = ndimage.gaussian_filter(tumour[box].astype("f4"), 2)
    for file in folder.glob("*-t[12]?.nii.gz"):
        image = sitk.ReadImage(file, sitk.sitkFloat32)
        voxels = sitk.GetArrayFromImage(image)
        original, centre = voxels[box].copy(), np.argwhere(voxels > 0).mean(0).astype(int)
        for offset, volume_ml in COPIES.items():
            zoom = np.cbrt(volume_ml * 1000 / tumour.sum())
            small, share = (ndimage.zoom(part, zoom, order=1) for part in (original, soft))
            place = voxels[box_at(centre + offset - np.array(small.shape) // 2, small.shape)]
            place += share * (small - place) * (place > 0) * (small > 0)
        changed = sitk.GetImageFromArray(voxels)
        changed.CopyInformation(image)
        sitk.WriteImage(changed, file)
    return folder


def segment_all(studies: list[Path], quality: str) -> tuple[float, list[np.ndarray]]:
    """The seconds of inference, and each study's three regions after post-processing."""
    import SimpleITK as sitk

    from tumorseg.inference.ensemble import predict_regions
    from tumorseg.inference.postprocess import postprocess
    from tumorseg.models.loading import load_models
    from tumorseg.options import Options
    from tumorseg.pipeline import prepare
    from tumorseg.study.loading import load_study

    total_s, masks = 0.0, []
    for study in studies:
        images, brain = prepare(load_study(study), Options(trust_names=True)).in_atlas_space()
        seconds, answer = timed(
            predict_regions, load_models(["builtin"]), images, brain, True, quality
        )
        arrays = {region: sitk.GetArrayFromImage(p) for region, p in answer.probabilities.items()}
        masks.append(np.stack(list(postprocess(arrays, 1).masks.values())))
        total_s += seconds
    return total_s, masks


def row(name: str, studies: list[Path]) -> Row:
    from tumorseg.measure.metrics import score

    ours, full = (isolated(segment_all, studies, quality) for quality in ("balanced", "exhaustive"))
    scores: list[list[Any]] = [
        [score(mine, other, (1, 1, 1)) for mine, other in zip(*pair, strict=True)]
        for pair in zip(ours.value, full.value, strict=True)
    ]
    dice = [np.mean([region.dice for region in study]) for study in scores]
    lost = sum(study[0].false_negatives for study in scores)
    lesions = lost + sum(study[0].true_positives for study in scores)
    note = f"mean Dice {np.mean(dice):.3f}, least {min(dice):.3f}; {lost} of {lesions} lesions lost"
    work = f"Inference on {len(studies)} {name}, balanced"
    return Row(work, ours, "exhaustive", full, "2x, Dice 0.98, none lost", note)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        cases = unpack("val", Path(name))
        raw, dicom = SHARED / "data" / "raw", Path(name) / "dicom"
        shutil.unpack_archive(raw / "ReMIND-022.tar.xz", dicom, filter="data")
        yield row("raw studies", [*sorted(raw.glob("TCGA-*")), dicom])
        some = cases[:: len(cases) // SCATTERED_CASES][:SCATTERED_CASES]
        scattered = [scatter(case, Path(name) / f"more-{case.name}") for case in some]
        yield row("cases with scattered small lesions", scattered)
        yield row("validation cases", cases)
