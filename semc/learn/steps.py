"""The calls that frameworks make on a head. Each maps a batch to a value and a result for each row."""

from typing import NamedTuple

from semc.engine.engine import Array
from semc.learn.operation import Decoder, Head, Loss
from semc.query.batch import Batch, Spans


class Step(NamedTuple):
    part: str  # of the head
    call: str  # "value", "with_gradient", "decode" or "curvature"

    def operation(self, head: Head) -> Loss | Decoder:
        return getattr(head, self.part)

    def derivative(self, head: Head) -> "Step | None":
        """The step that multiplies the derivative of this one's result by a direction, if there is one."""
        return Step(self.part, "curvature") if self.operation(head).has_curvature else None

    def result_width(self, head: Head, inputs: int, spans: Spans) -> int:
        operation = self.operation(head)
        if isinstance(operation, Loss):
            return 0 if self.call == "value" else inputs
        return self.first_state(head) + head.forms.columns.state_width(spans)

    def first_state(self, head: Head) -> int:
        """Where the columns of a state start in a decoder's result."""
        operation = self.operation(head)
        return head.forms.score_weights if isinstance(operation, Decoder) and operation.has_scores else 0

    def run(self, head: Head, batch: Batch, direction: Array = None) -> tuple[Array, Array]:
        """A step that has no value gives no columns in its place, and likewise for a result."""
        operation, nothing = self.operation(head), batch.inputs[:, :0]
        if self.call == "curvature":
            if not operation.has_curvature:
                raise no_derivative(self._replace(call="decode"))
            return nothing, operation.curvature(batch, direction)
        if isinstance(operation, Decoder):
            return nothing, operation.decode(batch)
        value, result = (
            (operation.value(batch), nothing) if self.call == "value" else operation.with_gradient(batch)
        )
        return value[:, None], result

    @property
    def has_value(self) -> bool:
        return self.call in ("value", "with_gradient")


VALUE, GRADIENT = Step("loss", "value"), Step("loss", "with_gradient")
PREDICT, MARGINALS, SOURCES = (Step(part, "decode") for part in ("predict", "marginals", "sources"))


def no_derivative(step: Step) -> NotImplementedError:
    if step.call == "curvature":
        return NotImplementedError("semc has no third derivatives of losses, and no second ones of marginals")
    if step.part == "loss":
        return NotImplementedError("only the semantic loss of an exact constraint has a second derivative")
    return NotImplementedError(
        "the marginals of the Semantic Probabilistic Layer, and those of a split constraint, have no "
        "derivative: stop the gradient of their inputs"
    )
