"""From users' tensors to a loss or a result. The common case, a loss on the CPU, has a short way."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from semc.learn.steps import GRADIENT, MARGINALS, PREDICT, VALUE, Step
from semc.query.batch import Batch
from semc.query.forms import Context, Form
from semc.torch.autograd import differentiable, is_recording, under_torch_func
from semc.torch.binding import Binding, as_tensor, suits_the_host
from semc.torch.library import ON_HOST, TORCH

Tensors = Tensor | Mapping[str, Tensor]  # flat, in a declaration's own shape, or by name
_VALUES_WORTH_GIVING_AWAY = 2**15


class LossCall(NamedTuple):
    binding: Binding
    outputs: Tensors
    labels: Any
    context: Context
    reduction: str


def loss_of(call: LossCall) -> Tensor:
    if is_recording() or not _are_plain(tensors := _tensors(call.outputs, call.context)):
        return _through_torch(call, GRADIENT)
    needs_gradient = torch.is_grad_enabled() and (
        tensors[0].requires_grad or any(t.requires_grad for t in tensors)
    )
    if not suits_the_host(tensors[0]):
        return _through_torch(call, GRADIENT if needs_gradient else VALUE)
    if needs_gradient:
        return _OnHost.apply(call, *tensors)
    batch, form = _read(call, ON_HOST)
    return _reduced_on_host(call.binding.head.loss.value(batch), form, call.reduction)


def states_of(binding: Binding, outputs: Tensors, context: Context) -> Any:
    head = binding.head
    if (
        is_recording()
        or not _are_plain(tensors := _tensors(outputs, context))
        or not suits_the_host(tensors[0])
    ):
        states, form = result_of(binding, PREDICT, outputs, context)
        return head.forms.states(TORCH, form, states)
    batch, form = head.forms.read(ON_HOST, outputs, "outputs", context, width=head.width)
    found = head.forms.states(ON_HOST, form, PREDICT.run(head, batch)[1])
    if isinstance(found, dict):
        return {name: as_tensor(array, tensors[0]) for name, array in found.items()}
    return as_tensor(found, tensors[0]).contiguous()


def result_of(binding: Binding, step: Step, outputs: Tensors, context: Context) -> tuple[Tensor, Form]:
    """A row for each of the batch's.

    Only marginals of logits follow autograd. A split constraint's do too, so that a backward pass through
    them is an error and does not pass for zero.
    """
    head = binding.head
    batch, form = head.forms.read(TORCH, outputs, "outputs", context, width=head.width)
    is_followed = step == MARGINALS and head.width is None
    return differentiable(binding, step, _constant(batch, but_inputs=is_followed))[1], form


def _read(call: LossCall, library: Any) -> tuple[Batch, Form]:
    head = call.binding.head
    return head.forms.read(library, call.outputs, "outputs", call.context, call.labels, head.width)


def _constant(batch: Batch, but_inputs: bool) -> Batch:
    detached = batch.map(Tensor.detach)
    return detached._replace(inputs=batch.inputs) if but_inputs else detached


def _through_torch(call: LossCall, step: Step) -> Tensor:
    batch, form = _read(call, TORCH)
    values = differentiable(call.binding, step, _constant(batch, but_inputs=True))[0].reshape(form.batch)
    return values.mean() if call.reduction == "mean" else values.sum() if call.reduction == "sum" else values


def _reduced_on_host(values: np.ndarray, form: Form, reduction: str) -> Tensor:
    if reduction == "none":
        return torch.from_numpy(values.reshape(form.batch))
    total = np.add.reduce(values)
    if reduction == "mean":
        total = total / len(values) if len(values) else total * math.nan
    return torch.from_numpy(np.asarray(total))


def _tensors(outputs: Tensors, context: Context) -> list[Tensor]:
    """Whatever a loss may have a gradient by: the outputs, then the scores."""
    found = (
        [outputs] if isinstance(outputs, Tensor) or not isinstance(outputs, Mapping) else [*outputs.values()]
    )
    if context.scores:
        found += [weights for weights in context.scores.values() if isinstance(weights, Tensor)]
    return found


def _are_plain(tensors: list[Tensor]) -> bool:
    """Whether nothing but reverse-mode autograd is following them."""
    if not tensors or under_torch_func() or torch.overrides.has_torch_function(tensors):
        return False
    for tensor in tensors:
        if not isinstance(tensor, Tensor) or unpack_dual(tensor).tangent is not None:
            return False
    return True


class _OnHost(torch.autograd.Function):
    """It folds in the shaping and the reduction, and computes in NumPy.

    Each operation of torch's would cost more than a small kernel.
    """

    @staticmethod
    def forward(ctx: Any, call: LossCall, *tensors: Tensor) -> Tensor:
        batch, ctx.form = _read(call, ON_HOST)
        values, ctx.gradient = call.binding.head.loss.with_gradient(batch)
        ctx.call = call
        ctx.save_for_backward(*tensors)
        return _reduced_on_host(values, ctx.form, call.reduction)

    @staticmethod
    def backward(ctx: Any, by_loss: Tensor) -> tuple[Tensor | None, ...]:
        call, form, forms = ctx.call, ctx.form, ctx.call.binding.head.forms
        if torch.is_grad_enabled() or ctx.gradient is None:
            return None, *_gradients_anew(call, ctx.saved_tensors, by_loss, torch.is_grad_enabled())
        share = 1 / max(1, len(ctx.gradient)) if call.reduction == "mean" else 1
        if not torch._C._has_storage(by_loss):  # a batched gradient
            scaled: Any = torch.from_numpy(ctx.gradient) * (by_loss.reshape(-1, 1) * share)
        elif call.reduction == "none":
            scaled = ctx.gradient * by_loss.numpy().reshape(-1, 1)
        elif ctx.gradient.size > _VALUES_WORTH_GIVING_AWAY:  # scaled in place, while it is in the cache
            scaled, ctx.gradient = ctx.gradient, None
            if (factor := by_loss.item() * share) != 1:
                torch.from_numpy(scaled).mul_(factor)
        else:
            scaled = ctx.gradient * (by_loss.item() * share)

        if form.is_matrix:
            return None, as_tensor(scaled, by_loss)
        if isinstance(call.outputs, Tensor):
            gradients = [
                (scaled[:, forms.score_weights :] if forms.score_weights else scaled).reshape(form.shown)
            ]
        else:
            by_name = forms.gradient(form, scaled)
            gradients = [by_name[forms.ports.find(name).name] for name in call.outputs]
        if call.context.scores:
            by_score = forms.by_score(form, scaled)
            for name, weights in call.context.scores.items():
                if isinstance(weights, Tensor):
                    own = by_score[name]
                    own = own.sum(tuple(range(own.ndim - weights.ndim))) if own.ndim > weights.ndim else own
                    gradients.append(-own if forms.signature.scores[name].is_cost else own)
        return None, *[as_tensor(gradient, by_loss) for gradient in gradients]


@torch.enable_grad()
def _gradients_anew(
    call: LossCall, tensors: tuple[Tensor, ...], by_loss: Tensor, create_graph: bool
) -> list[Tensor | None]:
    """For a second backward pass, or one that is to be differentiated itself."""
    # Views tell apart the uses of a tensor that was passed twice, or was computed from another one.
    views = [tensor.view_as(tensor) for tensor in tensors]
    unused = iter(views)
    outputs = (
        next(unused) if isinstance(call.outputs, Tensor) else {name: next(unused) for name in call.outputs}
    )
    scores = {
        name: next(unused) if isinstance(value, Tensor) else value
        for name, value in (call.context.scores or {}).items()
    }
    loss = _through_torch(
        call._replace(outputs=outputs, context=call.context._replace(scores=scores)), GRADIENT
    )
    found = iter(
        torch.autograd.grad(
            loss, [view for view in views if view.requires_grad], by_loss, create_graph=create_graph
        )
    )
    return [next(found) if view.requires_grad else None for view in views]
