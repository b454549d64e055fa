"""ONNX Runtime: its own LSTM operator, forward only."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from workloads import SYMBOLS


def forms(problem):
    work, packed = problem.work, problem.packed()

    def reordered(name):
        return np.concatenate([np.split(packed[name], 4)[gate] for gate in (0, 3, 1, 2)])[None]

    constants = {
        "eye": np.eye(SYMBOLS, dtype=np.float32),
        "W": reordered("W"),
        "R": reordered("R"),
        "B": np.concatenate([reordered("bias"), 0 * reordered("bias")], axis=1),
        "V": packed["readout.weight"],
        "offset": packed["readout.bias"],
        "rows": np.array([-1, work.units]),
    }
    nodes = [
        helper.make_node("Gather", ["eye", "seen"], ["X"]),
        helper.make_node("LSTM", ["X", "W", "R", "B"], ["Y"], hidden_size=work.units),
        helper.make_node("Reshape", ["Y", "rows"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "V", "offset"], ["logit"], transB=1),
        helper.make_node("LogSoftmax", ["logit"], ["logs"]),
        helper.make_node("GatherElements", ["logs", "wanted"], ["picked"], axis=1),
    ]
    shapes = {"seen": [work.steps, work.batch], "wanted": [work.steps * work.batch, 1]}
    graph = helper.make_graph(
        nodes,
        "score",
        [helper.make_tensor_value_info(n, TensorProto.INT32, shape) for n, shape in shapes.items()],
        [helper.make_tensor_value_info("picked", TensorProto.FLOAT, shapes["wanted"])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = problem.threads, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = [{"seen": seen, "wanted": wanted.reshape(-1, 1)} for seen, wanted in problem.padded()]
    yield lambda count: np.array([-session.run(None, feed)[0].mean() for feed in feeds[:count]])
