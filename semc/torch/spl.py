"""The Semantic Probabilistic Layer, which has parameters of its own."""

import hashlib
from typing import Any

import torch
from torch import Tensor, nn

from semc.api import constraint_from
from semc.errors import InputError
from semc.learn.heads import SplForm
from semc.torch.binding import binding_for
from semc.torch.calls import Tensors
from semc.torch.modules import Layer, Reduction


class SemanticProbabilisticLayer(Layer):
    """From features to a distribution over the constraint's models, in which outputs can be correlated.

    The form "mixture" multiplies the constraint by a mixture of independent outputs. The form "edges"
    weighs the sum edges of the constraint's own circuit, so its parameters belong to that one circuit.
    """

    def __init__(
        self,
        constraint: Any,
        in_features: int,
        form: SplForm = "mixture",
        components: int = 4,
        reduction: Reduction = "mean",
    ) -> None:
        alpha = constraint_from(constraint)
        super().__init__(binding_for("spl", alpha, form, components), reduction)
        self.gate = nn.Linear(in_features, self._binding.head.width or 0)
        if form == "edges":
            digest = hashlib.sha256(alpha.circuit.gates.tobytes()).digest()
            self.register_buffer("circuit", torch.tensor(list(digest), dtype=torch.uint8))
            self.register_load_state_dict_pre_hook(_require_same_circuit)

    def _outputs(self, inputs: Tensors) -> Tensor:
        return self.gate(inputs)


def _require_same_circuit(module: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if state.get(f"{prefix}circuit", module.circuit).tolist() != module.circuit.tolist():
        raise InputError(
            "these weights were trained on another circuit; load the artifact that they were trained with"
        )
