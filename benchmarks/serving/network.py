"""The model as the peers run it: the same file and one thread, as in Hexad."""

import os

import numpy as np
import onnxruntime

_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = 1
_session = onnxruntime.InferenceSession(os.environ["TINY_ONNX"], _options)
BATCHED = os.environ["TINY_BATCHED"] == "1"


def run(rows: object) -> np.ndarray:
    return _session.run(None, {"input0": np.asarray(rows, np.float32)})[0]
