"""The Semantic Probabilistic Layer, which has parameters of its own."""

import hashlib
from typing import Any

import torch
from torch import Tensor, nn

from semc.api import constraint_from
from semc.errors import InputError
from semc.learn.heads import SplForm
from semc.learn.known_sets import KnownSets, as_known_sets
from semc.torch.binding import binding_for
from semc.torch.calls import Tensors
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
        known = as_known_sets(alpha, sets)
        super().__init__(binding_for("spl", alpha, form, components, known), reduction)
        self.gate = nn.Linear(in_features, self._binding.head.width or 0)
        if form == "edges":
            digest = hashlib.sha256(alpha.circuit.gates.tobytes()).digest()
            self.register_buffer("circuit", torch.tensor(list(digest), dtype=torch.uint8))
        if form == "sets":
            self._keep(known or KnownSets((), (), 0))

    def _arguments(self) -> dict[str, Any]:
        form, components, sets = (*self._binding.options, None)[:3]
        own = {"form": form, "components": components, "sets": sets and KnownSets(*sets)}
        return super()._arguments() | own | {"in_features": getattr(self.gate, "in_features", 1)}

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *others: Any) -> None:
        if self._binding.options[0] == "edges":
            _require_same_circuit(self, state, prefix)
        if self._binding.options[0] == "sets":
            _adopt_sets(self, state, prefix)
        super()._load_from_state_dict(state, prefix, *others)

    def _outputs(self, inputs: Tensors) -> Tensor:
        return self.gate(inputs)

    def _keep(self, sets: KnownSets) -> None:
        """The binding computes with the sets. These copies put them in the `state_dict`."""
        device = next(self.parameters(), torch.empty(0)).device
        self.register_buffer("sets", torch.tensor(sets.states(), device=device))
        self.register_buffer("set_counts", torch.tensor(sets.counts, dtype=torch.int64, device=device))


def _require_same_circuit(module: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if state.get(f"{prefix}circuit", module.circuit).tolist() != module.circuit.tolist():
        raise InputError(
            "these weights were trained on another circuit; load the artifact that they were trained with"
        )


def _adopt_sets(module: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    states, counts = state.get(f"{prefix}sets"), state.get(f"{prefix}set_counts")
    if states is None or counts is None:  # torch reports the missing keys
        return
    sets = KnownSets.from_arrays(states.long().numpy(force=True), counts.long().numpy(force=True))
    module._binding = binding_for(
        "spl", module._binding.source, *module._binding.options[:2], sets if sets.counts else None
    )
    module._keep(sets)
