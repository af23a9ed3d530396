"""The choice of back end, and the steps down from one that runs out of memory."""

from collections.abc import Callable

from tumorseg.devices import Device
from tumorseg.inference.backend import Backend
from tumorseg.models.model import Model

GPU_STEPS: tuple[tuple[dict[str, bool], str], ...] = (
    ({"batched": True}, "ran one window at a time"),
    ({}, "kept its sums in main memory"),
    ({"on_host": True}, "ran on the CPU, which takes longer"),
)
"""Ever more frugal ways to use a GPU, each with what is done when it runs out of memory."""
OUT_OF_MEMORY = ("out of memory", "_ALLOC_FAILED", "unable to find an engine")
"""CUDA and MPS say the first; cuBLAS and cuDNN, which allocate for themselves, the others."""


def on_best_backend[Answer](
    model: Model, device: Device, exact: bool, work: Callable[[Backend], Answer]
) -> tuple[Answer, tuple[str, ...]]:
    """Do the work as fast as memory allows. Returns its answer and what the user should know."""
    warnings: tuple[str, ...] = ()
    if device.name != "cpu":
        from tumorseg.inference.eager import Eager

        for options, remedy in GPU_STEPS:
            backend: Backend = Eager(model, device.name, **options)
            try:
                return _finish(work, backend), warnings
            except RuntimeError as error:
                if not any(words in str(error) for words in OUT_OF_MEMORY):
                    raise
            # Only here has the error let go of the tensors in its traceback.
            backend.release()
            warnings = (f"The GPU ran out of memory, so {model.name} {remedy}.",)
        model.prepared.clear()
        backend.release()
    return _finish(work, cpu_backend(model, exact)), warnings


def _finish[Answer](work: Callable[[Backend], Answer], backend: Backend) -> Answer:
    try:
        return work(backend)
    finally:
        backend.release()


def cpu_backend(model: Model, exact: bool) -> Backend:
    """OpenVINO, or torch where that cannot be loaded."""
    try:
        from tumorseg.inference.compiled import Compiled

        return Compiled(model, exact)
    except (ImportError, OSError, RuntimeError):
        from tumorseg.inference.eager import Eager

        return Eager(model, "cpu")
