"""A constraint as an ONNX graph, from logits to the loss, the marginals and the best state.

It needs the package `onnx` alone. The graph is traced from the same code that runs on devices.
"""

from semc.onnx.model import to_model

__all__ = ["to_model"]
