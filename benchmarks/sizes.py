"""One labelled study at two sizes, to find the work that grows faster than its input."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Cost, Row, isolated, unpack

CASE = "BraTS-SSA-00117-000"
GROWTH = 10


def at_both_sizes(measure: Callable[[Path], dict[str, Cost]]) -> Iterator[Row]:
    """A row for each thing measured. Its ratio is how much longer the large study takes."""
    with tempfile.TemporaryDirectory() as folder:
        (case,) = unpack(CASE, Path(folder))
        few, many = (
            measure(isolated(write_scaled, case, Path(folder, f"x{growth}", CASE), growth).value)
            for growth in (1, GROWTH)
        )
    for work, cost in few.items():
        yield Row(work, cost, f"{GROWTH} times the voxels", many[work], f"at most {GROWTH}x")


def write_scaled(study: Path, folder: Path, growth: int) -> tuple[float, Path]:
    """The study with so many times the voxels, in 16 bits as scanners store them."""
    import SimpleITK as sitk

    folder.mkdir(parents=True)
    zoom = growth ** (1 / 3)
    for path in study.glob("*.nii.gz"):
        image = sitk.ReadImage(path)
        finer = sitk.Resample(
            image,
            [round(side * zoom) for side in image.GetSize()],
            interpolator=sitk.sitkNearestNeighbor if "-seg" in path.name else sitk.sitkLinear,
            outputOrigin=image.GetOrigin(),
            outputSpacing=[step / zoom for step in image.GetSpacing()],
            outputDirection=image.GetDirection(),
        )
        sitk.WriteImage(sitk.Cast(finer, sitk.sitkInt16), folder / path.name)
    return 0.0, folder
