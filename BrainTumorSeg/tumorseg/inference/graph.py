"""A network as an OpenVINO graph, with its slow operations replaced by equal ones."""

import itertools

import numpy as np

from tumorseg.inference import skeletons
from tumorseg.inference.runtime import ov
from tumorseg.models.model import Model

ops = ov.opset13


def convert(model: Model, fold: int) -> ov.Model:
    """The graph of one fold, for any number of windows of any size."""
    from openvino.passes import ConstantFolding

    if skeletons.has_skeleton(model):
        graph = skeletons.with_weights(model, fold)
    else:
        from tumorseg.inference.tracing import trace

        graph = trace(model, fold)
    ConstantFolding().run_on_model(graph)
    for node in graph.get_ordered_ops():
        if (faster := _faster(node)) is not None:
            node.output(0).replace(faster.output(0))
    graph.validate_nodes_and_infer_types()
    return graph


def _faster(node: ov.Node) -> ov.Node | None:
    match node.get_type_name():
        case "Convolution" if _source(node, 0).get_type_name() == "Concat":
            return _without_concatenation(node)
        case "GroupConvolutionBackpropData" if node.get_attributes()["strides"] == [2, 2, 2]:
            return _by_phases(node)
        case "GroupNormalization" if node.get_attributes()["num_groups"] == _width(node.output(0)):
            return _by_channel(node)
    return None


def _source(node: ov.Node, index: int) -> ov.Node:
    return node.input_value(index).get_node()


def _width(value: ov.Output) -> int:
    return value.get_partial_shape()[1].get_length()


def _by_channel(node: ov.Node) -> ov.Node:
    """Groups of one as instance normalisation, which can leave the channels last in memory."""
    normal = ops.mvn(
        node.input_value(0), [2, 3, 4], True, node.get_attributes()["epsilon"], "inside_sqrt"
    )
    scale, shift = (_source(node, index).get_data().reshape(1, -1, 1, 1, 1) for index in (1, 2))
    return ops.add(ops.multiply(normal, scale.copy()), shift.copy())


def _without_concatenation(node: ov.Node) -> ov.Node:
    """Convolve a U-Net's skip and its upsampled partner apart, and so never copy them together."""
    parts = _source(node, 0).input_values()
    halves = np.split(_source(node, 1).get_data(), [_width(parts[0])], axis=1)
    return ops.add(
        *(
            ops.convolution(part, ops.constant(half.copy()), **node.get_attributes())
            for part, half in zip(parts, halves, strict=True)
        )
    )


def _by_phases(node: ov.Node) -> ov.Node:
    """MedNeXt's transposed depthwise convolution as eight small plain ones, interleaved.

    With stride 2, each of the eight kinds of output voxel (even or odd along each axis) meets
    only every second tap of the kernel.
    """
    kernel = np.flip(_source(node, 1).get_data(), (3, 4, 5))
    reach = kernel.shape[-1] // 2
    phases = []
    for parities in itertools.product((0, 1), repeat=3):
        starts = [(reach + parity) % 2 for parity in parities]
        taps = kernel[..., *(slice(start, None, 2) for start in starts)]
        before = [(reach - p - start) // 2 for p, start in zip(parities, starts, strict=True)]
        after = [side - 1 - pad for side, pad in zip(taps.shape[3:], before, strict=True)]
        weights = ops.constant(taps.copy())
        phases.append(
            ops.group_convolution(node.input_value(0), weights, [1] * 3, before, after, [1] * 3)
        )
    interleaved = ops.depth_to_space(ops.concat(phases, 1), "blocks_first", 2)
    return ops.slice(interleaved, [0] * 3, [-1] * 3, [1] * 3, [2, 3, 4])
