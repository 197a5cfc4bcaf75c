"""The modules. Each takes a `Constraint`, an artifact's path, a source file or a formula."""

import hashlib
from typing import Any, Literal

import torch
from torch import Tensor, nn

from semc.api import constraint_from
from semc.errors import InputError
from semc.learn import losses
from semc.learn.fuzzy import FuzzyPenalty, Logic
from semc.learn.hierarchy import MaxLayer
from semc.learn.mixture import ConditionedLayer
from semc.learn.operation import Operation, ProbabilisticLayer
from semc.learn.spl import Form, spl_layer
from semc.query.evidence import Given
from semc.torch.autograd import Binding

Reduction = Literal["mean", "sum", "none"]


class _Reducing(nn.Module):
    def __init__(self, loss: Operation, reduction: Reduction) -> None:
        if reduction not in ("mean", "sum", "none"):
            raise InputError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
        super().__init__()
        self.reduction, self._loss = reduction, Binding(loss)

    def extra_repr(self) -> str:
        return f"variables={len(self._loss.operation.names.variables)}, reduction={self.reduction!r}"


class _Loss(_Reducing):
    def forward(self, logits: Tensor, given: Given = None) -> Tensor:
        """`logits` has shape (..., variables). `given` fixes variables, once or for each row."""
        return self._loss.loss(logits, None, given, self.reduction)


class SemanticLoss(_Loss):
    """-log of the probability that the outputs obey the constraint."""

    def __init__(self, constraint: Any, reduction: Reduction = "mean") -> None:
        super().__init__(losses.SemanticLoss(constraint_from(constraint)), reduction)


class EntropyLoss(_Loss):
    """The entropy of the outputs, given that they obey the constraint."""

    def __init__(self, constraint: Any, reduction: Reduction = "mean") -> None:
        super().__init__(losses.Entropy(constraint_from(constraint)), reduction)


class FuzzyLoss(_Loss):
    """The sum, over the source's conjuncts, of one minus their fuzzy truth. Nothing is compiled."""

    def __init__(self, constraint: Any, logic: Logic = "product", reduction: Reduction = "mean") -> None:
        super().__init__(FuzzyPenalty(constraint, logic), reduction)


class _Layer(_Reducing):
    def __init__(self, layer: ProbabilisticLayer, reduction: Reduction) -> None:
        super().__init__(layer.loss, reduction)
        self._predict, self._marginals = Binding(layer.predict), Binding(layer.marginals)

    def forward(self, inputs: Tensor, labels: Tensor | None = None, given: Given = None) -> Tensor:
        """With labels (0, 1, or -1 for unobserved), the training loss. Without, the prediction."""
        if labels is None:
            return self.predict(inputs, given)
        return self._loss.loss(self._outputs(inputs), labels, given, self.reduction)

    def predict(self, inputs: Tensor, given: Given = None) -> Tensor:
        """Zeros and ones that obey the constraint."""
        return self._predict.result(self._outputs(inputs), given)

    def marginals(self, inputs: Tensor, given: Given = None) -> Tensor:
        """Each variable's probability. Those of `ConstraintLayer` are differentiable."""
        return self._marginals.result(self._outputs(inputs), given)

    def _outputs(self, inputs: Tensor) -> Tensor:
        return inputs


class ConstraintLayer(_Layer):
    """Independent logits, conditioned on the constraint. It predicts the most probable model."""

    def __init__(self, constraint: Any, reduction: Reduction = "mean") -> None:
        self.constraint = constraint_from(constraint)
        super().__init__(ConditionedLayer(self.constraint), reduction)

    def top_k(self, k: int, logits: Tensor, given: Given = None) -> tuple[Tensor, Tensor]:
        """(..., k, variables) states, best first, and their log-probabilities."""
        found = self.constraint.top_k(k, **self._marginals.on_host(logits, given))
        return torch.tensor(found.states, device=logits.device), torch.tensor(
            found.log_prob, device=logits.device
        )

    def sample(self, n: int, logits: Tensor, given: Given = None, seed: int | None = None) -> Tensor:
        """(..., n, variables) states. Without a seed, they follow `torch.manual_seed`."""
        seed = int(torch.randint(2**62, ())) if seed is None else seed
        states = self.constraint.sample(n, **self._marginals.on_host(logits, given), seed=seed)
        return torch.from_numpy(states).to(logits.device)


class SemanticProbabilisticLayer(_Layer):
    """From features to a distribution over the constraint's models, in which outputs can be correlated.

    The form "mixture" multiplies the constraint by a mixture of independent outputs. The form "edges"
    weighs the sum edges of the constraint's own circuit, so its parameters belong to that one circuit.
    """

    def __init__(
        self,
        constraint: Any,
        in_features: int,
        form: Form = "mixture",
        components: int = 4,
        reduction: Reduction = "mean",
    ) -> None:
        alpha = constraint_from(constraint)
        layer = spl_layer(alpha, form, components)
        super().__init__(layer, reduction)
        self.gate = nn.Linear(in_features, layer.loss.width)
        if form == "edges":
            digest = hashlib.sha256(alpha.circuit.gates.tobytes()).digest()
            self.register_buffer("circuit", torch.tensor(list(digest), dtype=torch.uint8))
            self.register_load_state_dict_pre_hook(_require_same_circuit)

    def _outputs(self, inputs: Tensor) -> Tensor:
        return self.gate(inputs)


def _require_same_circuit(module: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if state.get(f"{prefix}circuit", module.circuit).tolist() != module.circuit.tolist():
        raise InputError(
            "these weights were trained on another circuit; load the artifact that they were trained with"
        )


class HierarchyLayer(_Reducing):
    """Gives each class the highest score among it and its descendants, so no child outscores a parent."""

    def __init__(self, constraint: Any, reduction: Reduction = "mean") -> None:
        layer = MaxLayer(constraint)
        super().__init__(layer.loss, reduction)
        self._sources = Binding(layer.sources)

    def forward(self, scores: Tensor, labels: Tensor | None = None) -> Tensor:
        """Without labels, the lifted logits or probabilities. With labels, the training loss of logits."""
        if labels is None:
            return scores.gather(-1, self._sources.result(scores).long())
        return self._loss.loss(scores, labels, None, self.reduction)
