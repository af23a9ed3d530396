"""MedNeXt-B with kernel 5, beside MONAI's network and inferer."""

from collections.abc import Iterator

from benchmarks import networks, stand_ins
from benchmarks.harness import Row

COMPARISON = networks.Comparison(
    "MedNeXt-B, kernel 5, exhaustive",
    stand_ins.mednext_b5,
    "exhaustive",
    "MONAI",
    networks.monai_mednext,
    "4x",
    cpu_sides=(128, 128, 128),
)


def rows() -> Iterator[Row]:
    return networks.rows_of(COMPARISON, on_gpu=False)
