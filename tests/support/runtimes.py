"""Runs exported models as other libraries do."""

import onnx
import onnxruntime
import treelite


def run_onnx(exported, feeds):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def run_treelite(exported, matrix):
    copy = treelite.Model.deserialize_bytes(exported.serialize_bytes())
    return treelite.gtil.predict(copy, matrix, nthread=1)
