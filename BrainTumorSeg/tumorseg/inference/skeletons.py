"""The built-in networks' traced graphs without their weights, which spare a first run torch."""

from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
from safetensors.numpy import load_file

from tumorseg.inference.runtime import core, ov
from tumorseg.models.home import BUILTIN
from tumorseg.models.model import Model
from tumorseg.models.spec import read_spec

SKELETON = "skeleton.zip"
PARTS = ("graph.xml", "graph.bin")


def has_skeleton(model: Model) -> bool:
    """Only our own are read: a graph in a stranger's folder could compute anything."""
    return model.folder.parent == BUILTIN


def with_weights(model: Model, fold: int) -> ov.Model:
    """The graph that tracing this fold would give."""
    with ZipFile(model.folder / SKELETON) as archive:
        graph = core().read_model(*map(archive.read, PARTS))
    weights = load_file(model.files[fold])
    image, *slots = graph.get_parameters()
    for slot in slots:
        values = weights[slot.get_friendly_name()].astype(np.float32)
        slot.output(0).replace(ov.opset13.constant(values).output(0))
    return ov.Model(graph.get_results(), [image])


def write_skeleton(model: Model) -> None:
    """Trace a model, and keep its graph with an input in the place of each weight."""
    from tumorseg.inference.tracing import trace

    graph, weights = trace(model, 0), load_file(model.files[0])
    for node in graph.get_ordered_ops():
        name = node.get_friendly_name().removeprefix("self.")
        if name in weights:
            slot = ov.opset13.parameter(node.shape, np.float32, name=name)
            node.output(0).replace(slot.output(0))
            graph.add_parameters([slot])
    with TemporaryDirectory() as scratch, ZipFile(model.folder / SKELETON, "w") as archive:
        ov.save_model(graph, Path(scratch, PARTS[0]), compress_to_fp16=False)
        for name in PARTS:
            archive.writestr(ZipInfo(name), Path(scratch, name).read_bytes(), ZIP_DEFLATED)


if __name__ == "__main__":
    for folder in BUILTIN.iterdir():
        write_skeleton(Model(read_spec(folder), folder))
