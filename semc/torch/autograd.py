"""An operation under autograd: eagerly, under `torch.func`, and under `torch.compile`."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from semc.learn.operation import Operation
from semc.query.arrays import as_rows, check_labels_shape, check_width
from semc.query.evidence import Given, evidence_of

_HAS_TRITON = find_spec("triton") is not None
_FLOATS = (torch.float32, torch.float64)

# A compiled graph can hold only plain values, so it names its operation.
_by_key: weakref.WeakValueDictionary[str, Binding] = weakref.WeakValueDictionary()
_keys = itertools.count()


class Binding:
    """An operation on tensors of shape (..., width), on any device."""

    def __init__(self, operation: Operation) -> None:
        self.operation, self.key = operation, f"operation{next(_keys)}"
        self.curvature = Binding(operation.curvature) if operation.curvature else None
        self.on_gpu = operation.on_gpu and _HAS_TRITON
        self.columns = operation.names.columns  # worked out now, where torch.compile is not tracing
        _by_key[self.key] = self

    def __reduce__(self) -> tuple[type, tuple[Operation]]:
        return Binding, (self.operation,)

    def __deepcopy__(self, memo: object) -> Binding:
        return self  # it never changes

    def loss(self, x: Tensor, labels: Tensor | None, given: Given, reduction: str) -> Tensor:
        x, labels, evidence = self._checked(x, labels, given)
        if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
            return _reduced(self.pair(x, labels, evidence, of_result=False)[0], reduction)
        if x.requires_grad and torch.is_grad_enabled():
            return _EagerLoss.apply(x, (self, labels, evidence, reduction))
        return _reduced(self.evaluate(x, labels, evidence, with_result=False)[0], reduction)

    def result(self, x: Tensor, given: Given = None) -> Tensor:
        """Differentiable if the operation has a curvature."""
        x, _, evidence = self._checked(x if self.curvature else x.detach(), None, given)
        return self.pair(x, None, evidence, of_result=True)[1]

    def on_host(self, logits: Tensor, given: Given) -> dict[str, Any]:
        """The keywords of a NumPy query."""
        x, _, evidence = self._checked(logits, None, given)
        return {
            "logits": x.numpy(force=True),
            "given": None if evidence is None else evidence.numpy(force=True),
        }

    def pair(
        self, x: Tensor, labels: Tensor | None, evidence: Tensor | None, of_result: bool
    ) -> tuple[Tensor, Tensor]:
        if torch.compiler.is_compiling():
            return self.traced(x, labels, evidence, of_result)
        return _Pair.apply(x, labels, evidence, self)

    def traced(
        self, x: Tensor, labels: Tensor | None, evidence: Tensor | None, of_result: bool
    ) -> tuple[Tensor, Tensor]:
        registered = _ON_DEVICE if self.on_gpu else _THROUGH_HOST
        return registered(x, labels, evidence, self.key, self.operation.result_width, of_result)

    def evaluate(
        self, x: Tensor, labels: Tensor | None, evidence: Tensor | None, with_result: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Outside autograd. Without the result, the value stands in for it."""
        arrays = self.arrays(x, labels, evidence)
        if with_result:
            value, result = self.operation(*arrays)
        else:
            rows = (None if array is None else as_rows(array) for array in arrays)
            value = result = self.operation.values(*rows).reshape(x.shape[:-1])
        return _tensor(value, x), _tensor(result, x)

    def arrays(self, x: Tensor, *others: Tensor | None) -> list[Any]:
        """As the operation takes them: CUDA tensors where it has a kernel, and NumPy arrays otherwise."""
        if x.is_cuda and self.on_gpu:
            return [x, *others]
        return [None if part is None else part.numpy(force=True) for part in (x, *others)]

    def _checked(
        self, x: Tensor, labels: Tensor | None, given: Given
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        names = self.operation.names
        check_width(x.shape, self.operation.width, "the outputs")
        if x.dtype not in _FLOATS:
            x = x.float()  # as the built-in losses do under autocast
        if labels is not None:
            check_labels_shape(labels.shape, x.shape, len(names.variables))
            labels = labels.detach().to(x)
        if given is None:
            return x, labels, None
        return (
            x,
            labels,
            evidence_of(torch, names, given, tuple(x.shape[:-1]), dtype=x.dtype, device=x.device),
        )


def _reduced(values: Tensor, reduction: str) -> Tensor:
    return values.mean() if reduction == "mean" else values.sum() if reduction == "sum" else values


def _pull_back(
    ctx: Any, by_value: Tensor | None, by_result: Tensor | None, curvature: Callable[..., Any] | None
) -> Tensor | None:
    x, evidence, result = ctx.saved_tensors
    gradient = None if by_value is None else by_value.unsqueeze(-1) * result
    if by_result is None:
        return gradient
    if curvature is None:
        raise NotImplementedError("in semc, only the semantic loss has a second derivative")
    bend = curvature(x, by_result, evidence, of_result=True)[1]
    return bend if gradient is None else gradient + bend


class _EagerLoss(torch.autograd.Function):
    """The common case. It folds in the reduction, and skips the cost of supporting `torch.func`.

    On the CPU it computes in NumPy: an operation of torch's would leave its threads spinning on the
    cores that the engine is about to use.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, call: tuple[Binding, Tensor | None, Tensor | None, str]) -> Tensor:
        binding, labels, evidence, reduction = ctx.call = call
        value, ctx.gradient = binding.operation(*binding.arrays(x, labels, evidence))
        ctx.save_for_backward(x)
        if reduction == "none":
            return _tensor(value, x)
        rows = math.prod(value.shape)
        ctx.share = 1 if reduction == "sum" else 1 / rows if rows else math.nan
        return _tensor(value.sum() if reduction == "sum" else value.sum() * ctx.share, x)

    @staticmethod
    def backward(ctx: Any, by_loss: Tensor) -> tuple[Tensor, None]:
        binding, labels, evidence, reduction = ctx.call
        gradient = ctx.gradient
        scale: Any = by_loss
        if torch.is_grad_enabled():
            gradient = binding.pair(ctx.saved_tensors[0], labels, evidence, of_result=True)[1]
        elif by_loss.is_cpu and torch._C._has_storage(by_loss):  # a batched gradient has none
            scale = by_loss.numpy(force=True) if reduction == "none" else by_loss.item()
        else:
            gradient = _tensor(gradient, by_loss)
        return _tensor(
            gradient * (scale[..., None] if reduction == "none" else scale * ctx.share), by_loss
        ), None


def _tensor(array: Any, like: Tensor) -> Tensor:
    if isinstance(array, Tensor):
        return array
    tensor = torch.from_numpy(np.asarray(array))
    return tensor if like.is_cpu else tensor.to(like.device)


class _Pair(torch.autograd.Function):
    @staticmethod
    def forward(
        x: Tensor, labels: Tensor | None, evidence: Tensor | None, binding: Binding
    ) -> tuple[Tensor, Tensor]:
        return binding.evaluate(x, labels, evidence)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        x, _, evidence, ctx.binding = inputs
        ctx.save_for_backward(x, evidence, output[1])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, by_value: Tensor | None, by_result: Tensor | None) -> tuple[Tensor | None, ...]:
        curvature = ctx.binding.curvature
        return _pull_back(ctx, by_value, by_result, curvature and curvature.pair), None, None, None

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[int | None, ...], *inputs: Any
    ) -> tuple[tuple[Tensor, Tensor], tuple[int, int]]:
        batched = [
            part
            if part is None
            else part.expand(info.batch_size, *part.shape)
            if axis is None
            else part.movedim(axis, 0)
            for part, axis in zip(inputs[:3], in_dims, strict=False)
        ]
        return _Pair.apply(*batched, inputs[3]), (0, 0)


def _by_name(
    x: Tensor, labels: Tensor | None, evidence: Tensor | None, key: str, result_width: int, of_result: bool
) -> tuple[Tensor, Tensor]:
    value, result = _by_key[key].evaluate(x, labels, evidence)
    return value.contiguous(), result.contiguous()


def _shapes(
    x: Tensor, labels: Tensor | None, evidence: Tensor | None, key: str, result_width: int, of_result: bool
) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape[:-1]), x.new_empty((*x.shape[:-1], result_width))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, _, evidence, ctx.key, _, ctx.of_result = inputs
    ctx.save_for_backward(x, evidence, output[1])


def _backward(ctx: Any, by_value: Tensor, by_result: Tensor) -> tuple[Tensor | None, ...]:
    curvature = _by_key[ctx.key].curvature
    if ctx.of_result:
        return _pull_back(ctx, None, by_result, curvature.traced if curvature else None), *[None] * 5
    return _pull_back(ctx, by_value, None, None), *[None] * 5


def _register(name: str, *tags: torch.Tag) -> Any:
    registered = torch.library.custom_op(f"semc::{name}", _by_name, mutates_args=(), tags=tags)
    registered.register_fake(_shapes)
    registered.register_autograd(_backward, setup_context=_save)
    return registered


_ON_DEVICE = _register("evaluate")
_THROUGH_HOST = _register("evaluate_on_host", torch.Tag.cudagraph_unsafe)
