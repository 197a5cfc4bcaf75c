"""Running queries on arrays that are not NumPy's: by the Triton kernel, or in plain tensor operations."""

from array_api_compat import is_torch_array

from semc.engine.engine import Array
from semc.engine.portable.answers import answer
from semc.engine.portable.backend import backend_of, preference
from semc.engine.portable.evaluator import Evaluator
from semc.engine.portable.layout import Layout
from semc.engine.portable.primitive import Primitive
from semc.engine.queries import Query
from semc.engine.weighted import Weighted
from semc.forks import cached_property


class DeviceRunner:
    def __init__(self, source: Weighted) -> None:
        self._source, self._layout, self._evaluator = source, Layout(source.leaves), Evaluator(source)

    def run(self, query: Query, inputs: Array, given: Array, second: Array) -> tuple[Array, Array]:
        """As `Engine.run`. The kernel reads raw memory, so what it is given is checked here."""
        leaves, backend = self._source.leaves, backend_of(inputs)
        if not query.on_device:
            raise TypeError(f"the query '{query}' runs on the host only: give the engine NumPy arrays")
        is_float = inputs.dtype in (backend.xp.float32, backend.xp.float64)
        if not is_float or inputs.shape[1:] != (leaves.inputs,):
            raise TypeError(f"the engine cannot take {inputs.dtype} of shape {tuple(inputs.shape)}")
        if given is not None:
            given = _like(inputs, given, min(given.shape[-1], leaves.state_columns))
        if query.has_second_input:
            second = _like(inputs, second, query.second_width(leaves))
        wants_kernel = query.has_gpu_kernel and not backend.makes_graph and not preference.is_portable
        primitive = self._kernel if wants_kernel and suits_the_kernel(inputs) else self._evaluator
        return answer(primitive, self._layout, query, inputs, given, second)

    @cached_property
    def _kernel(self) -> Primitive:
        from semc.engine.gpu.checked import CheckedKernel

        return CheckedKernel(self._source, self._evaluator)


def suits_the_kernel(inputs: Array) -> bool:
    """Whether it is a tensor on one of NVIDIA's cards. torch calls AMD's "cuda" too."""
    if not (is_torch_array(inputs) and inputs.is_cuda):
        return False
    import torch

    return torch.version.hip is None


def _like(inputs: Array, matrix: Array, width: int) -> Array:
    if matrix is None or tuple(matrix.shape) != (inputs.shape[0], width):
        found = None if matrix is None else tuple(matrix.shape)
        raise TypeError(f"the engine needs shape {(inputs.shape[0], width)}, and got {found}")
    return backend_of(inputs).xp.astype(matrix, inputs.dtype, copy=False)
