"""A head's steps in an exported program, which holds nothing but torch's own operators."""

import torch
from torch import Tensor

from semc.learn.steps import GRADIENT, VALUE, Step
from semc.query.batch import Batch
from semc.torch.binding import binding_named


@torch.compiler.assume_constant_result
def is_exporting() -> bool:
    """Asked outside the tracer, which in torch 2.11 says yes under `torch.compile` too."""
    return torch.compiler.is_exporting()


@torch.compiler.allow_in_graph  # `strict=True` must not look inside, where circuits are lowered
def exported(
    inputs: Tensor,
    given: Tensor | None,
    labels: Tensor | None,
    spans: list[int],
    part: str,
    call: str,
    digest: str,
) -> tuple[Tensor, Tensor]:
    """A loss has its exact first derivative there, unless it is bound for ONNX. Other results have none."""
    binding, step = binding_named(digest, None), Step(part, call)
    if not step.operation(binding.head).on_device:
        raise binding.source.artifact.needs_whole("exporting")
    if step == GRADIENT and torch.onnx.is_in_onnx_export():
        step = VALUE
    value, result = step.run(binding.head, Batch(inputs.detach(), given, labels, tuple(spans)))
    if step == GRADIENT:
        finite = torch.where(inputs.isfinite(), inputs, 0.0)
        value = value + (result * (finite - finite.detach())).sum(dim=1, keepdim=True)
    return value, result
