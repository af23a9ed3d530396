"""Five folds with mirrors: our `balanced` beside nnU-Net's default."""

from collections.abc import Iterator

from benchmarks import networks, stand_ins
from benchmarks.harness import Row

COMPARISON = networks.Comparison(
    "Five narrow trained folds, balanced",
    stand_ins.five_folds,
    "balanced",
    "nnUNetPredictor",
    networks.stock_nnunet,
    "10x",
)


def rows() -> Iterator[Row]:
    return networks.rows_of(COMPARISON, on_gpu=True)
