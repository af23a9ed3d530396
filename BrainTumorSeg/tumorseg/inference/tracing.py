"""From a torch network to an OpenVINO graph."""

import warnings

import torch

from tumorseg.inference.runtime import ov
from tumorseg.models.model import Model


def trace(model: Model, fold: int) -> ov.Model:
    """One fold, for any number of windows of any size. Its weights keep their names."""
    # Not before `runtime`, which keeps the telemetry out.
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

    channels, strides = len(model.spec.sequences), model.spec.strides
    # Instance normalisation needs two voxels at the coarsest level.
    example = torch.zeros(1, channels, *strides[:-1], 2 * strides[-1])
    network = model.network(fold)
    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(network, example, check_trace=False)
        decoder = TorchScriptPythonDecoder(traced, example_input=example, shared_memory=False)
    frontend = ov.frontend.FrontEndManager().load_by_framework("pytorch")
    source = frontend.load(decoder)
    place = source.get_inputs()[0]
    source.set_partial_shape(place, ov.PartialShape([-1, channels, *[-1] * len(strides)]))
    source.set_element_type(place, ov.Type.f32)
    return frontend.convert(source)
