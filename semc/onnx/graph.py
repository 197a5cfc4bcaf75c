"""An ONNX graph in the making."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

# It stands for the batch size in a shape. No other axis is so long, and as a prime it is no product either.
ROWS = 2**31 - 1


class Graph:
    """The graph of a loop's body has its parent's names and constants. Equal nodes are made once."""

    def __init__(self, parent: "Graph | None" = None) -> None:
        self._numbers: itertools.count[int] = parent._numbers if parent else itertools.count()
        self._constants: dict[Any, TensorProto] = parent._constants if parent else {}
        self._nodes: dict[Any, NodeProto] = {}
        self._is_outermost = parent is None

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, array: np.ndarray) -> str:
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, self.new_name())
        return self._constants[key].name

    def add(self, operator: str, inputs: Sequence[str], outputs: int = 1, **attributes: Any) -> list[str]:
        key = (
            operator,
            *inputs,
            *(own.name if isinstance(own, GraphProto) else str(own) for own in attributes.values()),
            *attributes,
        )
        if key not in self._nodes:
            names = [self.new_name() for _ in range(outputs)]
            self._nodes[key] = helper.make_node(operator, inputs, names, **attributes)
        return list(self._nodes[key].output)

    def finished(
        self, inputs: Sequence[ValueInfoProto], outputs: Sequence[tuple[str, ValueInfoProto]]
    ) -> GraphProto:
        """Each output is a value under a name of its own. What none of them needs is left out."""
        copies = [helper.make_node("Identity", [value], [declared.name]) for value, declared in outputs]
        needed, kept = {declared.name for _, declared in outputs}, []
        for node in reversed([*self._nodes.values(), *copies]):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(_names_read(node))
        constants = [own for own in self._constants.values() if self._is_outermost and own.name in needed]
        return helper.make_graph(
            kept[::-1], self.new_name(), inputs, [declared for _, declared in outputs], constants
        )


def _names_read(node: NodeProto) -> list[str]:
    inner = [own for attribute in node.attribute for own in attribute.g.node]
    return [*node.input, *(name for own in inner for name in _names_read(own))]


def declaration(name: str, dtype: np.dtype, shape: Sequence[int | str]) -> ValueInfoProto:
    axes = ["batch" if size == ROWS else size for size in shape]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), axes)
