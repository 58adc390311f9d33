"""A tiny speaker network in ONNX, with the form of real ones: a layer over frames, pooling, and a projection."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HIDDEN, DIMENSION = 256, 64


def weights(bins):
    random = np.random.default_rng(0)
    return {
        "first": random.normal(0, bins**-0.5, (bins, HIDDEN)).astype(np.float32),
        "second": random.normal(size=(HIDDEN, DIMENSION)).astype(np.float32),
    }


def plain_vector(frames):
    """What the network gives for frames (T, bins) that it takes as they are."""
    first, second = weights(frames.shape[1]).values()
    return np.log(abs(frames @ first).mean(axis=0)) @ second


def write_network(path, shape=("B", "T", 80), metadata=None, more_inputs=(), **saving):
    nodes = [
        helper.make_node("MatMul", ["feats", "first"], ["hidden"]),
        helper.make_node("Abs", ["hidden"], ["rectified"]),
        helper.make_node("ReduceMean", ["rectified"], ["pooled"], axes=[1], keepdims=0),
        helper.make_node("Log", ["pooled"], ["logs"]),
        helper.make_node("MatMul", ["logs", "second"], ["embs"]),
    ]
    inputs = [helper.make_tensor_value_info("feats", TensorProto.FLOAT, shape)]
    inputs += [helper.make_tensor_value_info(name, TensorProto.INT64, ["B"]) for name in more_inputs]
    outputs = [helper.make_tensor_value_info("embs", TensorProto.FLOAT, [shape[0], DIMENSION])]
    bins = shape[2] if isinstance(shape[2], int) else 80
    constants = [numpy_helper.from_array(values, name) for name, values in weights(bins).items()]
    graph = helper.make_graph(nodes, "speakers", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path, **saving)
    return Path(path)
