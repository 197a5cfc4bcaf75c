"""An operation under autograd: eagerly, under `torch.func`, and under `torch.compile`."""

from __future__ import annotations

import itertools
import weakref
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from semc.learn.arrays import as_rows, check_labels_shape, check_width
from semc.learn.evidence import Given, evidence_of
from semc.learn.operation import Operation

_HAS_TRITON = find_spec("triton") is not None
_FLOATS = (torch.float32, torch.float64)

# A compiled graph can hold only plain values, so it names its operation.
_by_key: weakref.WeakValueDictionary[str, Binding] = weakref.WeakValueDictionary()
_keys = itertools.count()


class Binding:
    """An operation on tensors of shape (..., width), on any device."""

    def __init__(self, operation: Operation) -> None:
        self.operation, self.key = operation, f"operation{next(_keys)}"
        self.curvature = operation.curvature and Binding(operation.curvature)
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
            return _registered(x, labels, evidence, self.key, self.operation.result_width, of_result)
        return _Pair.apply(x, labels, evidence, self)

    def evaluate(
        self, x: Tensor, labels: Tensor | None, evidence: Tensor | None, with_result: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Outside autograd. Without the result, the value stands in for it."""
        inputs = x, labels, evidence
        stays = x.is_cuda and self.operation.on_gpu and _HAS_TRITON
        arrays = inputs if stays else [None if part is None else part.numpy(force=True) for part in inputs]
        if with_result:
            value, result = self.operation(*arrays)
        else:
            value = result = self.operation.values(
                *(None if a is None else as_rows(a) for a in arrays)
            ).reshape(x.shape[:-1])
        if stays:
            return value, result
        value, result = torch.from_numpy(value), torch.from_numpy(result)
        return (value, result) if x.is_cpu else (value.to(x.device), result.to(x.device))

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
    ctx: Any, binding: Binding, by_value: Tensor | None, by_result: Tensor | None
) -> Tensor | None:
    x, evidence, result = ctx.saved_tensors
    gradient = None if by_value is None else by_value.unsqueeze(-1) * result
    if by_result is None:
        return gradient
    if binding.curvature is None:
        raise NotImplementedError("in semc, only the semantic loss has a second derivative")
    bend = binding.curvature.pair(x, by_result, evidence, of_result=True)[1]
    return bend if gradient is None else gradient + bend


class _EagerLoss(torch.autograd.Function):
    """The common case, with the reduction folded in and none of the cost of supporting `torch.func`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, call: tuple[Binding, Tensor | None, Tensor | None, str]) -> Tensor:
        binding, labels, evidence, reduction = ctx.call = call
        value, ctx.gradient = binding.evaluate(x, labels, evidence)
        ctx.save_for_backward(x)
        if reduction == "mean":
            ctx.share = 1 / max(1, value.numel())
        return _reduced(value, reduction)

    @staticmethod
    def backward(ctx: Any, by_loss: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        binding, labels, evidence, reduction = ctx.call
        gradient = ctx.gradient
        if torch.is_grad_enabled():
            gradient = binding.pair(ctx.saved_tensors[0], labels, evidence, of_result=True)[1]
        if reduction == "none":
            return gradient * by_loss.unsqueeze(-1), None
        return gradient * (by_loss * ctx.share if reduction == "mean" else by_loss), None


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
    def backward(ctx: Any, by_value: Tensor | None, by_result: Tensor | None) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        return _pull_back(ctx, ctx.binding, by_value, by_result), None, None, None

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


@torch.library.custom_op("semc::evaluate", mutates_args=())
def _registered(
    x: Tensor, labels: Tensor | None, evidence: Tensor | None, key: str, result_width: int, of_result: bool
) -> tuple[Tensor, Tensor]:
    value, result = _by_key[key].evaluate(x, labels, evidence)
    return value.contiguous(), result.contiguous()


@_registered.register_fake
def _shapes(
    x: Tensor, labels: Tensor | None, evidence: Tensor | None, key: str, result_width: int, of_result: bool
) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape[:-1]), x.new_empty((*x.shape[:-1], result_width))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, _, evidence, ctx.key, _, ctx.of_result = inputs
    ctx.save_for_backward(x, evidence, output[1])


def _backward(ctx: Any, by_value: Tensor, by_result: Tensor) -> tuple[Tensor | None, ...]:
    cotangents = (None, by_result) if ctx.of_result else (by_value, None)
    return _pull_back(ctx, _by_key[ctx.key], *cotangents), None, None, None, None, None


_registered.register_autograd(_backward, setup_context=_save)
