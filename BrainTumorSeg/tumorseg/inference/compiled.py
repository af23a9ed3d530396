"""Networks compiled for this processor by OpenVINO. A cached graph needs no torch."""

import hashlib
import json
import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from tumorseg import __version__
from tumorseg.inference.backend import Backend
from tumorseg.inference.graph import convert
from tumorseg.inference.runtime import core, ov
from tumorseg.models.home import home
from tumorseg.models.model import Model

GRAPH_VERSION = 2
GRAPH = "network.xml"
UNUSED_DAYS = 30
CONVERTING = threading.Lock()
"""Tracing is not safe in two threads at once."""


class Compiled(Backend):
    """Uses bfloat16 where the processor has it, for twice the speed, unless it must be `exact`."""

    def __init__(self, model: Model, exact: bool) -> None:
        super().__init__(model)
        native = "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._precision = "bf16" if native and not exact else "f32"
        self.name = f"OpenVINO, cpu, {'bfloat16' if self._precision == 'bf16' else 'float32'}"
        self._network: ov.CompiledModel | None = None
        self._graph(0)  # A network that cannot be converted is found out before the work begins.

    def run(self, fold: int, batch: np.ndarray) -> np.ndarray:
        # A graph compiled for one size is faster, and needs little more than half the memory.
        fixed = len(batch) == 1 and batch.shape[2:] == self.model.spec.patch
        network = self._compile(fold, batch.shape if fixed else None)
        if network is not self._network:
            self.release()
            self._network, self._request = network, network.create_infer_request()
        return self._request.infer([np.ascontiguousarray(batch)], share_inputs=True)[0]

    def release(self) -> None:
        if self._network is not None:
            self._network.release_memory()

    def _compile(self, fold: int, shape: tuple[int, ...] | None) -> ov.CompiledModel:
        key = (self._precision, fold, shape)
        if key not in self.model.prepared:
            graph = self._graph(fold).clone()
            if shape:
                graph.reshape(list(shape))
            settings = {
                "INFERENCE_PRECISION_HINT": self._precision,
                "PERFORMANCE_HINT": "LATENCY",
                # The jobs of a batch share the cores: they must not all take the same ones.
                "ENABLE_CPU_PINNING": False,
                "INFERENCE_NUM_THREADS": int(os.environ.get("OMP_NUM_THREADS") or 0),
            }
            self.model.prepared[key] = core().compile_model(graph, "CPU", settings)
        return self.model.prepared[key]

    def _graph(self, fold: int) -> ov.Model:
        if ("graph", fold) not in self.model.prepared:
            self.model.prepared["graph", fold] = _cached_graph(self.model, fold)
        return self.model.prepared["graph", fold]


def _cached_graph(model: Model, fold: int) -> ov.Model:
    """One fold's graph for windows of any size, from the cache if it is there."""
    spec = model.spec
    identity = [GRAPH_VERSION, __version__, ov.__version__, model.hashes[fold], spec.network]
    identity += [len(spec.sequences), len(spec.outputs)]
    entry = home() / "compiled" / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]
    with suppress(OSError, RuntimeError):
        os.utime(entry)
        return core().read_model(entry / GRAPH)
    with CONVERTING:
        graph = convert(model, fold)
        with suppress(OSError, RuntimeError):  # A full or read-only disk costs only time.
            _store(graph, entry)
    return graph


def _store(graph: ov.Model, entry: Path) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    for old in entry.parent.iterdir():
        if old == entry or time.time() - old.stat().st_mtime > UNUSED_DAYS * 24 * 3600:
            shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        fresh = Path(scratch) / "entry"
        ov.save_model(graph, fresh / GRAPH, compress_to_fp16=False)
        fresh.rename(entry)
