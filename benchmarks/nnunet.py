"""A full-size 3D nnU-Net, with the same windows, mirrors and result on both sides."""

from collections.abc import Iterator

from benchmarks import networks, stand_ins
from benchmarks.harness import Row

COMPARISON = networks.Comparison(
    "Full-size nnU-Net, exhaustive",
    stand_ins.full_size_nnunet,
    "exhaustive",
    "nnUNetPredictor",
    networks.stock_nnunet,
    "2x",
    cpu_sides=(128, 160, 128),
)


def rows() -> Iterator[Row]:
    return networks.rows_of(COMPARISON, on_gpu=True)
