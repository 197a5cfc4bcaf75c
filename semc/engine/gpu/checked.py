"""Using the kernel only where it builds, and agrees with plain tensor operations.

Triton compiles a kernel for each kind of call, so each is tried before its first use. One failure retires the
kernel for the rest of the process.
"""

import logging
from collections.abc import Hashable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from semc.engine.leaves import Leaves
from semc.engine.portable.primitive import LossParts, Outcome, Primitive, Weights
from semc.engine.queries import Readout
from semc.engine.weighted import Weighted
from semc.forks import cached_property

if TYPE_CHECKING:
    from semc.engine.gpu.launch import Kernel

_SPREADS = 1.0, 60.0, 1000.0  # of the trial's logits, which reach each tier
_ROWS_COMPARED = 6  # half from each end of the batch
_TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-9}


class CheckedKernel:
    is_retired = False

    def __init__(self, source: Weighted, portable: Primitive) -> None:
        self._source, self._portable = source, portable
        self._passed: set[Hashable] = set()

    def __call__(self, weights: Weights, readout: Readout, *, in_parts: bool) -> Outcome:
        may_run = not CheckedKernel.is_retired and len(weights.logits) > 0
        primitive = self._kernel if may_run and self._passes(weights, readout, in_parts) else self._portable
        return primitive(weights, readout, in_parts=in_parts)

    @cached_property
    def _kernel(self) -> "Kernel":
        from semc.engine.gpu.launch import Kernel

        return Kernel(self._source)

    def _passes(self, weights: Weights, readout: Readout, in_parts: bool) -> bool:
        try:
            variant = self._kernel.variant(weights, readout, in_parts)
            if variant not in self._passed:
                if weights.logits.is_cuda and torch.cuda.is_current_stream_capturing():
                    return False  # a comparison would have to wait for the device
                self._compare(_trial(weights), readout, in_parts)
                self._passed.add(variant)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # Triton may be missing, or lack a C compiler, or not know the card
            CheckedKernel.is_retired = True
            logging.getLogger("semc").warning(
                "semc's GPU kernel cannot be used, so plain tensor operations take its place, which is "
                "slower. %s: %s",
                type(error).__name__,
                str(error).strip().partition("\n")[0],
            )
            return False
        return True

    def _compare(self, weights: Weights, readout: Readout, in_parts: bool) -> None:
        """The kernel takes the whole batch, since its size decides how the kernel is compiled."""
        half = _ROWS_COMPARED // 2
        rows = torch.arange(-half, half, device=weights.logits.device) % len(weights.logits)
        found = _tensors(self._kernel(weights, readout, in_parts=in_parts))
        expected = _tensors(self._portable(weights.rows(rows), readout, in_parts=in_parts))
        if readout is not Readout.FLOWS:  # the kernel leaves out the flows of derived variables
            for flows in (found[2], expected[2]):
                _clear_derived(flows, self._source.leaves)
        tolerance = _TOLERANCES[weights.logits.dtype]
        for own, right in zip(found, expected, strict=True):
            if not torch.allclose(own[rows].double(), right.double(), tolerance, tolerance, equal_nan=True):
                raise ArithmeticError("its answers differ from those of the tensor operations")


def _trial(weights: Weights) -> Weights:
    """The same call with other numbers, since a first batch may be all zeros or full of masks."""
    generator = torch.Generator().manual_seed(0)
    spreads = torch.tensor(_SPREADS)[torch.arange(len(weights.logits)) % len(_SPREADS), None]

    def drawn(like: Tensor) -> Tensor:
        return (torch.randn(like.shape, generator=generator, device="cpu") * spreads.cpu()).to(like)

    trial = weights._replace(logits=drawn(weights.logits))
    if weights.factors is None:
        return trial
    return trial._replace(logs=-drawn(weights.logs).abs(), tops=torch.zeros_like(weights.tops))


def _clear_derived(flows: Tensor, leaves: Leaves) -> None:
    first = leaves.first_derived_pair
    flows[:, : leaves.first_member - first] = 0
    flows[:, leaves.first_derived_member - first : leaves.first_score - first] = 0


def _tensors(outcome: Outcome) -> list[Tensor]:
    loss = outcome.loss.total() if isinstance(outcome.loss, LossParts) else outcome.loss
    return [loss, outcome.by_sigmoids, outcome.flows.clone()]
