"""Builds an ONNX graph one operator at a time. It knows nothing of trees."""

from typing import Any

import numpy as np

from .. import _core
from .._types import Array
from .._utils.extras import require

ML = "ai.onnx.ml"
_IR_VERSION, _OPSETS = 10, {"": 21, ML: 5}
_MAX_BYTES = 2**31 - 1  # protobuf's limit


class Graph:
    """Builds a model whose values have rows first. Each method returns the name of its value."""

    def __init__(self) -> None:
        self._onnx = require("onnx", "onnx")
        helper = self._onnx.helper
        self._model = helper.make_model(
            helper.make_graph([], "forestrs", [], []),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="forestrs",
            producer_version=_core.VERSION,
        )
        self._graph = self._model.graph
        self._names = {""}
        self._n_bytes = 0

    def type_of(self, dtype: Any) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def input(self, name: str, dtype: Any, row_shape: list[int]) -> str:
        name = self._unique(name)
        self._graph.input.append(self._declare(name, dtype, row_shape))
        return name

    def output(self, name: str, value: str, dtype: Any, row_shape: list[int]) -> None:
        name = self._unique(name)
        self._graph.node.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._graph.output.append(self._declare(name, dtype, row_shape))

    def constant(self, values: Array) -> str:
        name = self._unique(f"constant_{len(self._names)}")
        self._graph.initializer.append(self._tensor(values, name))
        return name

    def add(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        name = self._unique(f"{operator}_{len(self._names)}")
        node = self._graph.node.add(op_type=operator, input=inputs, output=[name], domain=domain)
        for key, value in attributes.items():
            if isinstance(value, list):
                # make_attribute would look at the type of each of millions of items.
                self._count_bytes(len(value) * (2 + max(value).bit_length() // 7))
                node.attribute.add(name=key, ints=value, type=self._onnx.AttributeProto.INTS)
            else:
                stored = self._tensor(value, key) if isinstance(value, np.ndarray) else value
                node.attribute.append(self._onnx.helper.make_attribute(key, stored))
        return name

    def require_version(self, ir_version: int) -> None:
        self._model.ir_version = max(self._model.ir_version, ir_version)

    def finish(self, metadata: dict[str, str]) -> Any:
        self._onnx.helper.set_model_props(self._model, metadata)
        return self._model

    def _declare(self, name: str, dtype: Any, row_shape: list[int]) -> Any:
        shape = ["rows", *row_shape]
        return self._onnx.helper.make_tensor_value_info(name, self.type_of(dtype), shape)

    def _tensor(self, values: Array, name: str) -> Any:
        self._count_bytes(values.nbytes)
        return self._onnx.numpy_helper.from_array(values, name)

    def _count_bytes(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes > _MAX_BYTES:
            raise ValueError(
                "ONNX cannot express a model of over 2 GB. Use fewer or smaller trees, or save."
            )

    def _unique(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name
