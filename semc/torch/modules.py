"""The modules. Each takes a `Constraint`, an artifact's path, a source file or a formula."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from semc.api import constraint_from
from semc.errors import InputError
from semc.learn.fuzzy import Logic
from semc.learn.steps import MARGINALS, SOURCES
from semc.logic.theory import Theory
from semc.query.forms import Context, scores_by_name
from semc.query.states import Given
from semc.torch.autograd import is_recording
from semc.torch.binding import Binding, binding_for, theory_bytes, theory_of
from semc.torch.calls import LossCall, Tensors, loss_of, result_of, states_of
from semc.torch.exporting import is_exporting
from semc.torch.library import TORCH, as_arrays
from semc.torch.scores import Scores

Reduction = Literal["mean", "sum", "none"]
Weights = Mapping[str, Tensor | float] | None


class _Module(nn.Module):
    _made_by_constructor: tuple[str, ...] = ("reduction", "_binding", "_has_scores")

    def __init__(self, binding: Binding, reduction: Reduction, learns_scores: bool = False) -> None:
        if reduction not in ("mean", "sum", "none"):
            raise InputError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
        super().__init__()
        self.reduction, self._binding = reduction, binding
        self._has_scores = bool(binding.head.forms.default_scores)
        if self._has_scores:
            self.scores = Scores(binding.head.forms, learns_scores)

    def extra_repr(self) -> str:
        source, text = (
            self._binding.source,
            f"variables={self._binding.head.forms.width}, reduction={self.reduction!r}",
        )
        return text if isinstance(source, Theory) or source.exact else f"{text}, approximate"

    def __getstate__(self) -> dict[str, Any]:
        """The constructor's arguments, which later releases will take too, and what torch keeps."""
        kept = {
            name: value
            for name, value in super().__getstate__().items()
            if name not in self._made_by_constructor
        }
        return {"arguments": self._arguments(), "kept": kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "kept" in state:
            arguments, state = dict(state["arguments"]), state["kept"]
            if isinstance(arguments["constraint"], bytes):
                arguments["constraint"] = theory_of(arguments["constraint"])
            own: Any = next(
                kind for kind in type(self).__mro__ if kind.__module__.startswith(f"{__package__}.")
            )
            # Its tensors are about to be replaced, and must draw no random numbers.
            with torch.device("meta"):
                own.__init__(self, **arguments)
        super().__setstate__(state)

    def _arguments(self) -> dict[str, Any]:
        source = self._binding.source
        return {
            "constraint": theory_bytes(source) if isinstance(source, Theory) else source,
            "reduction": self.reduction,
        }

    def _context(
        self, given: Given, scores: Weights = None, lengths: Any = None, mask: Any = None
    ) -> Context:
        if self._has_scores:
            scores = {**dict(self.scores.items()), **scores_by_name(scores)}
        elif scores is not None:
            scores = scores_by_name(scores)
        return Context(given, scores, lengths, mask)


class _Loss(_Module):
    def forward(
        self,
        logits: Tensors,
        given: Given = None,
        scores: Weights = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> Tensor:
        """`given` fixes variables, once or for each row. `scores` replace the source's weights and costs."""
        return loss_of(
            LossCall(self._binding, logits, None, self._context(given, scores, lengths, mask), self.reduction)
        )


class SemanticLoss(_Loss):
    """-log of the probability that the outputs obey the constraint."""

    def __init__(self, constraint: Any, reduction: Reduction = "mean") -> None:
        super().__init__(binding_for("semantic", constraint), reduction)


class EntropyLoss(_Loss):
    """The entropy of the outputs, given that they obey the constraint."""

    def __init__(self, constraint: Any, reduction: Reduction = "mean") -> None:
        super().__init__(binding_for("entropy", constraint), reduction)


class FuzzyLoss(_Loss):
    """The sum, over the source's conjuncts, of one minus their fuzzy truth. Nothing is compiled."""

    def __init__(self, constraint: Any, logic: Logic = "product", reduction: Reduction = "mean") -> None:
        super().__init__(binding_for("fuzzy", constraint, logic), reduction)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"logic": self._binding.options[0]}


class Layer(_Module):
    """Its methods take `given`, `scores`, `lengths` and `mask`, as `forward` does."""

    def __init__(self, binding: Binding, reduction: Reduction) -> None:
        super().__init__(binding, reduction, learns_scores=True)

    def forward(
        self,
        inputs: Tensors,
        labels: Any = None,
        given: Given = None,
        scores: Weights = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> Any:
        """With labels, in which -1 and -100 are unobserved, the training loss. Without, the prediction.

        `scores` take the place of the layer's own parameters.
        """
        if labels is None:
            return self.predict(inputs, given, scores=scores, lengths=lengths, mask=mask)
        context = self._context(given, scores, lengths, mask)
        return loss_of(LossCall(self._binding, self._outputs(inputs), labels, context, self.reduction))

    def predict(self, inputs: Tensors, given: Given = None, **others: Any) -> Any:
        """States that obey the constraint."""
        return states_of(self._binding, self._outputs(inputs), self._context(given, **others))

    def marginals(self, inputs: Tensors, given: Given = None, **others: Any) -> Any:
        """Each value's probability. Those of `ConstraintLayer` are differentiable."""
        head = self._binding.head
        flows, form = result_of(
            self._binding, MARGINALS, self._outputs(inputs), self._context(given, **others)
        )
        return head.forms.marginals(form, flows[:, MARGINALS.first_state(head) :])

    def _outputs(self, inputs: Tensors) -> Tensors:
        return inputs


class ConstraintLayer(Layer):
    """Independent logits and any scores, conditioned on the constraint. It predicts the best model."""

    _made_by_constructor = (*Layer._made_by_constructor, "constraint", "_entropy")

    def __init__(self, constraint: Any, reduction: Reduction = "mean") -> None:
        self.constraint = constraint_from(constraint)
        super().__init__(binding_for("conditioned", self.constraint), reduction)
        self._entropy = binding_for("entropy", self.constraint)

    def expected_counts(self, logits: Tensors, given: Given = None, **others: Any) -> dict[str, Tensor]:
        """For each score's weight, the mean number of its formulas that hold. They are differentiable."""
        flows, form = result_of(self._binding, MARGINALS, logits, self._context(given, **others))
        return self._binding.head.forms.by_score(form, flows)

    def entropy(self, logits: Tensors, given: Given = None, **others: Any) -> Tensor:
        """Of each row, under the layer's own scores."""
        return loss_of(LossCall(self._entropy, logits, None, self._context(given, **others), "none"))

    def top_k(self, k: int, logits: Tensors, given: Given = None, **others: Any) -> tuple[Any, Tensor]:
        """States along an axis of k after the leading ones, best first, and their log-probabilities."""
        states, log_prob = self.constraint.top_k(k, **self._on_host(logits, given, others))
        return _beside(states, logits), _beside(log_prob, logits)

    def sample(
        self, n: int, logits: Tensors, given: Given = None, seed: int | None = None, **others: Any
    ) -> Any:
        """States along an axis of n after the leading ones. With no seed, follows `torch.manual_seed`."""
        seed = int(torch.randint(2**62, ())) if seed is None else seed
        return _beside(self.constraint.sample(n, **self._on_host(logits, given, others), seed=seed), logits)

    def _on_host(self, logits: Tensors, given: Given, others: dict[str, Any]) -> dict[str, Any]:
        """The keywords of a NumPy query."""
        if is_recording() and is_exporting():
            raise RuntimeError("top_k and sample cannot be exported")
        return as_arrays({"logits": logits, **self._context(given, **others)._asdict()})


def _beside(result: np.ndarray | dict[str, np.ndarray], logits: Tensors) -> Any:
    if isinstance(result, dict):
        return {name: _beside(array, logits) for name, array in result.items()}
    first = next(iter(logits.values())) if isinstance(logits, Mapping) else logits
    return torch.tensor(result, device=TORCH.floats(first, "logits").device)


class HierarchyLayer(_Module):
    """Gives each class the highest score among it and its descendants, so no child outscores a parent."""

    def __init__(self, constraint: Any, reduction: Reduction = "mean") -> None:
        super().__init__(binding_for("max", constraint), reduction)

    def forward(self, scores: Tensors, labels: Any = None) -> Any:
        """Without labels, the lifted logits or probabilities. With labels, the training loss of logits."""
        if labels is not None:
            return loss_of(LossCall(self._binding, scores, labels, Context(), self.reduction))
        forms = self._binding.head.forms
        batch, form = forms.read(TORCH, scores, "outputs", Context())
        lifted = batch.inputs.gather(-1, result_of(self._binding, SOURCES, batch.inputs, Context())[0].long())
        return forms.marginals(form, lifted.to(scores.dtype) if isinstance(scores, Tensor) else lifted)
