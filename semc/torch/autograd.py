"""A head's steps under autograd: in either mode, under `torch.func`, and in compiled graphs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from semc.learn.steps import Step, no_derivative
from semc.query.batch import Batch
from semc.torch.binding import Binding, binding_named
from semc.torch.exporting import exported, is_exporting

Call = Callable[[Step, Batch, Tensor], tuple[Tensor, Tensor]]


def is_recording() -> bool:
    """Whether a graph is being made, which would hold a NumPy result as a constant."""
    if torch.compiler.is_compiling():
        return True
    if torch.jit.is_tracing():
        raise RuntimeError(
            "semc's modules cannot be traced by TorchScript, which the older ONNX exporter uses: "
            "use torch.export, or torch.onnx.export with dynamo=True"
        )
    return False


def differentiable(
    binding: Binding, step: Step, batch: Batch, direction: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """A step's value and result."""
    if is_exporting():
        return exported(*batch[:3], list(batch.spans), *step, binding.digest)
    if is_recording() or _is_watched(batch.inputs):
        return _recorded(binding, step, batch, direction)
    return _Step.apply(*batch[:3], direction, (binding, step, batch.spans))


def _is_watched(tensor: Tensor) -> bool:
    """By a tracer such as `make_fx`. `torch.func` needs the function, which it can transform."""
    return torch.overrides.has_torch_function((tensor,)) and not under_torch_func()


def under_torch_func() -> bool:
    return torch._C._are_functorch_transforms_active()  # torch has no public way to ask


def is_batched_gradient(tensor: Tensor) -> bool:
    """As under `is_grads_batched=True` and `vectorize=True`, which predate `torch.func`."""
    return not torch._C._has_storage(tensor) and not under_torch_func()


def _recorded(binding: Binding, step: Step, batch: Batch, direction: Tensor | None) -> tuple[Tensor, Tensor]:
    """The graph carries the description as a tensor, so one compiled graph serves any constraint of a shape.

    A CUDA graph cannot hold a tensor of the host's, so there it carries the digest alone.
    """
    width = step.result_width(binding.head, batch.inputs.shape[-1], batch.spans)
    arguments = (*batch[:3], direction, list(batch.spans), step.part, step.call, width)
    if binding.stays_on_device(step, batch.inputs):
        return _ON_DEVICE(*arguments, binding.digest, None)
    return _THROUGH_HOST(*arguments, "", binding.description)


def _pull_back(
    step: Step,
    derivative: Step | None,
    call: Call,
    batch: Batch,
    result: Tensor,
    by: tuple[Tensor | None, Tensor | None],
) -> tuple[Tensor | None, Tensor | None]:
    """The gradients by the inputs and by the direction."""
    by_value, by_result = by
    if step.call == "curvature":  # a symmetric map of the direction, whose inputs are `_Frozen`
        return None, None if by_result is None else call(step, batch, by_result)[1]
    gradient = by_value * result if step.call == "with_gradient" and by_value is not None else None
    if by_result is None:
        return gradient, None
    if derivative is None:
        raise no_derivative(step)
    bend, inputs = call(derivative, batch, by_result)[1], batch.inputs.shape[-1]
    if bend.shape[-1] > inputs:  # marginals have derived columns and ends too
        bend = bend[..., :inputs]
    return bend if gradient is None else gradient + bend, None


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(
        inputs: Tensor,
        given: Tensor | None,
        labels: Tensor | None,
        direction: Tensor | None,
        what: tuple[Any, ...],
    ) -> tuple[Tensor, Tensor]:
        binding, step, spans = what
        return binding.run(step, Batch(inputs, given, labels, spans), direction)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.binding, ctx.step, ctx.spans = inputs[4]
        ctx.save_for_backward(*inputs[:3], output[1])
        ctx.save_for_forward(*inputs[:3], output[1])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, by_value: Tensor | None, by_result: Tensor | None) -> tuple[Tensor | None, ...]:
        def call(step: Step, batch: Batch, direction: Tensor) -> tuple[Tensor, Tensor]:
            frozen = batch._replace(inputs=_Frozen.apply(batch.inputs), spans=ctx.spans)
            if is_batched_gradient(direction):  # torch can loop over an operator, but not over a function
                return _recorded(ctx.binding, step, frozen, direction)
            return _Step.apply(*frozen[:3], direction, (ctx.binding, step, ctx.spans))

        *matrices, result = ctx.saved_tensors
        derivative = ctx.step.derivative(ctx.binding.head)
        by_inputs, by_direction = _pull_back(
            ctx.step, derivative, call, Batch(*matrices), result, (by_value, by_result)
        )
        return by_inputs, None, None, by_direction, None

    @staticmethod
    def jvp(ctx: Any, along: Tensor | None, *others: Tensor | None) -> tuple[Tensor, Tensor]:
        step, (inputs, given, labels, result) = ctx.step, ctx.saved_tensors
        along = others[2] if step.call == "curvature" else along
        if along is None:
            return result.new_zeros((*result.shape[:-1], int(step.has_value))), torch.zeros_like(result)
        value = (result * along).sum(-1, keepdim=True) if step.has_value else along[..., :0].clone()
        derivative = step.derivative(ctx.binding.head)
        if derivative is None:  # the value's tangent is right, and the gradient's must not pass for 0
            return value, torch.full_like(result, torch.nan) + 0 * value
        direction = torch.nn.functional.pad(along, (0, result.shape[-1] - along.shape[-1]))
        return value, _Step.apply(
            _Frozen.apply(inputs), given, labels, direction, (ctx.binding, derivative, ctx.spans)
        )[1]

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[Any, ...], *inputs: Any
    ) -> tuple[tuple[Tensor, Tensor], tuple[int, int]]:
        def batched(tensor: Tensor | None, axis: int | None) -> Tensor | None:
            if tensor is None:
                return None
            return tensor.expand(info.batch_size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)

        return _Step.apply(*map(batched, inputs[:4], in_dims), inputs[4]), (0, 0)


# torch asks for it at every call, which would take a fifth of the host's time for a loss on a GPU.
_Step.forward.__signature__ = inspect.signature(_Step.forward)  # type: ignore[attr-defined]


class _Frozen(torch.autograd.Function):
    """The inputs of a curvature. Autograd comes here only if it needs the derivative that semc lacks."""

    generate_vmap_rule = True

    @staticmethod
    def forward(inputs: Tensor) -> Tensor:
        return inputs.view_as(inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, by_inputs: Tensor) -> Tensor:
        raise no_derivative(Step("loss", "curvature"))

    jvp = backward


def _evaluate(
    inputs: Tensor,
    given: Tensor | None,
    labels: Tensor | None,
    direction: Tensor | None,
    spans: list[int],
    part: str,
    call: str,
    width: int,
    digest: str,
    description: Tensor | None,
) -> tuple[Tensor, Tensor]:
    batch = Batch(inputs, given, labels, tuple(spans))
    return binding_named(digest, description).run(Step(part, call), batch, direction)


def _shapes(inputs: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    *_, part, call, width, _, _ = others
    leading = inputs.shape[:-1]
    return inputs.new_empty((*leading, int(Step(part, call).has_value))), inputs.new_empty((*leading, width))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.spans, part, call, ctx.width, ctx.digest, description = inputs[4:]
    ctx.step = Step(part, call)
    ctx.save_for_backward(*inputs[:3], output[1], description)
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, by_value: Tensor | None, by_result: Tensor | None) -> tuple[Tensor | None, ...]:
    *matrices, result, description = ctx.saved_tensors
    operator = _ON_DEVICE if description is None else _THROUGH_HOST

    def call(step: Step, batch: Batch, direction: Tensor) -> tuple[Tensor, Tensor]:
        return operator(
            _Frozen.apply(batch.inputs),
            *batch[1:3],
            direction,
            ctx.spans,
            *step,
            ctx.width,
            ctx.digest,
            description,
        )

    # While a graph is traced the description has no data. A head that lacks a curvature says so when asked.
    curvature = Step(ctx.step.part, "curvature")
    by_inputs, by_direction = _pull_back(
        ctx.step, curvature, call, Batch(*matrices), result, (by_value, by_result)
    )
    return by_inputs, None, None, by_direction, *[None] * 6


def _register(name: str, *tags: torch.Tag) -> Any:
    registered = torch.library.custom_op(f"semc::{name}", _evaluate, mutates_args=(), tags=tags)
    registered.register_fake(_shapes)
    registered.register_autograd(_backward, setup_context=_save)
    return registered


_ON_DEVICE = _register("evaluate")
_THROUGH_HOST = _register("evaluate_on_host", torch.Tag.cudagraph_unsafe)
