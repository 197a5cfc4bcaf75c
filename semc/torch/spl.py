"""The Semantic Probabilistic Layer, which has parameters of its own."""

import hashlib
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from semc.api import constraint_from
from semc.errors import InputError
from semc.learn.heads import SplForm
from semc.learn.known_sets import KnownSets, as_known_sets
from semc.torch.binding import binding_for
from semc.torch.calls import Tensors
from semc.torch.library import as_arrays
from semc.torch.modules import Layer, Reduction


class SemanticProbabilisticLayer(Layer):
    """From features to a distribution over the constraint's models, in which outputs can be correlated.

    The form "mixture" multiplies the constraint by a mixture of independent outputs. The form "edges"
    weighs the sum edges of the constraint's own circuit, so its parameters belong to that one circuit.
    The form "sets" also learns to pick among the labels that recur in training. It takes all the training
    labels as `sets`, or their `known_sets`; a layer that is to load a `state_dict` gets them from that.
    """

    def __init__(
        self,
        constraint: Any,
        in_features: int,
        form: SplForm = "mixture",
        components: int = 4,
        reduction: Reduction = "mean",
        *,
        sets: Any = None,
    ) -> None:
        alpha = constraint_from(constraint)
        known = as_known_sets(alpha, as_arrays(sets))
        super().__init__(binding_for("spl", alpha, form, components, known), reduction)
        self.gate = nn.Linear(in_features, self._binding.head.width or 0)
        self._record(self.gate.weight.device)

    def _arguments(self) -> dict[str, Any]:
        form, components, sets = self._options()
        own = {"form": form, "components": components, "sets": sets}
        return super()._arguments() | own | {"in_features": getattr(self.gate, "in_features", 1)}

    def _options(self) -> tuple[SplForm, int, KnownSets | None]:
        form, components, sets = self._binding.options
        return form, components, sets and KnownSets(*sets)  # JSON makes it a list

    def _outputs(self, inputs: Tensors) -> Tensor:
        return self.gate(inputs)

    def _record(self, device: torch.device) -> None:
        """Nothing computes with these buffers. They tell a `state_dict` what its weights belong to."""
        form, _, sets = self._options()
        if form == "edges":
            self.register_buffer("circuit", torch.tensor(self._circuit(), dtype=torch.uint8, device=device))
        if form == "sets":
            sets = sets or KnownSets((), (), 0)
            self.register_buffer("sets", torch.tensor(sets.states(), device=device))
            self.register_buffer("set_counts", torch.tensor(sets.counts, dtype=torch.int64, device=device))

    def _circuit(self) -> list[int]:
        return list(hashlib.sha256(self._binding.source.circuit.gates.tobytes()).digest())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """`to_empty` would leave noise in the records."""
        super()._apply(fn, recurse)
        if records := list(self.buffers(recurse=False)):
            self._record(records[0].device)
        return self

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *others: Any) -> None:
        """torch reports any missing keys."""
        form, components, _ = self._options()
        circuit, states, counts = (state.get(prefix + name) for name in ("circuit", "sets", "set_counts"))
        if form == "edges" and circuit is not None and circuit.tolist() != self._circuit():
            raise InputError(
                "these weights were trained on another circuit; load the artifact that they were trained with"
            )
        if form == "sets" and states is not None and counts is not None:
            sets = KnownSets.from_arrays(states.long().numpy(force=True), counts.long().numpy(force=True))
            self._binding = binding_for(
                "spl", self._binding.source, form, components, sets if sets.counts else None
            )
            self._record(self.get_buffer("sets").device)
        super()._load_from_state_dict(state, prefix, *others)
