"""What a kernel can be asked for: one record for each query, and the tiers of arithmetic that answer it."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache

from semc.engine.leaves import Leaves
from semc.forks import cached_property


class Input(Enum):
    """What the columns of a variable hold. Those of a score always hold its weight."""

    LOGITS = auto()
    PROBS = auto()
    NOTHING = auto()  # every value that is not ruled out weighs 1


class Algebra(Enum):
    SUMS = auto()
    BEST = auto()  # the maximum in place of the sum
    ALONG = auto()  # sums, each with its derivative along a direction that the caller supplies
    TEMPERED = auto()  # sums, each with its derivative along the log-weights themselves


class Measure(Enum):
    """The value of a row."""

    LOSS = auto()  # -log of the total
    ENTROPY = auto()
    LABEL_COST = auto()  # -log of the share of the total that agrees with the labels


class Readout(Enum):
    """The results of a row. Under an algebra with derivatives, they are the derivatives of these."""

    NOTHING = auto()
    GRADIENT = auto()  # of the value, by each input
    NEGATED_FLOWS = auto()  # for each input, to an absolute rounding error
    LOSS_BY_PROBS = auto()
    TOTAL_BY_PROBS = auto()
    FLOWS = auto()  # for every column, to a relative rounding error
    STATE = auto()
    RANKS = auto()  # a state for each repeat of the row, best first, and as its value how far it falls short


@dataclass(frozen=True, eq=False)
class Query:
    name: str
    readout: Readout = Readout.NOTHING
    algebra: Algebra = Algebra.SUMS
    measure: Measure = Measure.LOSS
    input: Input = Input.LOGITS
    two_floats: bool = False  # each value is a × LARGE_UNIT + b, so that values can be subtracted
    components: int = 0  # of a mixture: a row then has logits for each, and a mixing logit

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def has_derivatives(self) -> bool:
        return self.algebra in (Algebra.ALONG, Algebra.TEMPERED)

    @cached_property
    def has_second_input(self) -> bool:
        """A direction, or labels."""
        return self.algebra is Algebra.ALONG or self.measure is Measure.LABEL_COST

    @cached_property
    def is_gradient(self) -> bool:
        """Whether it has one result for each input."""
        return self.readout not in (Readout.NOTHING, Readout.FLOWS) and not self.gives_states

    @cached_property
    def gives_states(self) -> bool:
        return self.readout in (Readout.STATE, Readout.RANKS)

    @cached_property
    def needs_flows(self) -> bool:
        return self.readout is not Readout.NOTHING and not self.gives_states

    @property
    def on_device(self) -> bool:
        """Whether it takes other arrays than NumPy's."""
        is_draw = self.readout is Readout.STATE and self.algebra is Algebra.SUMS
        return self.input is Input.LOGITS and self.readout is not Readout.RANKS and not is_draw

    @property
    def has_gpu_kernel(self) -> bool:
        return self.on_device and self.algebra in (Algebra.SUMS, Algebra.ALONG)

    def input_width(self, leaves: Leaves) -> int:
        if self.components:
            return leaves.scores + self.components * (leaves.inputs - leaves.scores + 1)
        return 0 if self.input is Input.NOTHING else leaves.inputs

    def result_width(self, leaves: Leaves) -> int:
        if self.is_gradient:
            return self.input_width(leaves)
        return {Readout.NOTHING: 0, Readout.FLOWS: leaves.columns}.get(self.readout, leaves.state_columns)

    def second_width(self, leaves: Leaves) -> int:
        """Of the labels, or of the direction."""
        return leaves.state_columns if self.measure is Measure.LABEL_COST else self.result_width(leaves)

    @property
    def needs_every_leaf(self) -> bool:
        """Whether it reads flows that a gradient can do without: of derived variables, and of free ones."""
        return self.readout is Readout.FLOWS


LOSS = Query("loss")
GRADIENT = Query("gradient", Readout.GRADIENT)
CURVATURE = Query("curvature", Readout.GRADIENT, Algebra.ALONG)
MARGINALS = Query("marginals", Readout.FLOWS)
COVARIANCE = Query("covariance", Readout.FLOWS, Algebra.ALONG)
LABEL_COST = Query("label cost", measure=Measure.LABEL_COST)
LABEL_GRADIENT = Query("label gradient", Readout.GRADIENT, measure=Measure.LABEL_COST)
ENTROPY = Query("entropy", algebra=Algebra.TEMPERED, measure=Measure.ENTROPY)
ENTROPY_GRADIENT = Query("entropy gradient", Readout.NEGATED_FLOWS, Algebra.TEMPERED, Measure.ENTROPY)
SAMPLE = Query("sample", Readout.STATE)
BEST = Query("best", Readout.STATE, Algebra.BEST)
RANKED = Query("ranked", Readout.RANKS, Algebra.BEST)
HOLDS = Query("holds", algebra=Algebra.BEST, input=Input.NOTHING)
LOSS_OF_PROBS = Query("loss of probs", input=Input.PROBS)
GRADIENT_BY_PROBS = Query("gradient by probs", Readout.LOSS_BY_PROBS, input=Input.PROBS)
WMC_GRADIENT_BY_PROBS = Query("wmc gradient by probs", Readout.TOTAL_BY_PROBS, input=Input.PROBS)

# A mixture weighs its components by the differences of their losses, which masks can make huge.
LARGE_UNIT = 2.0**32  # in which no sum of finite logits overflows
COMPONENT_LOSS = replace(LOSS, name="component loss", two_floats=True)
COMPONENT_GRADIENT = replace(GRADIENT, name="component gradient", two_floats=True)
COMPONENT_MARGINALS = replace(MARGINALS, name="component marginals", two_floats=True)
COMPONENT_LABEL_GRADIENT = replace(LABEL_GRADIENT, name="component label gradient", two_floats=True)


@cache
def mixture_gradient(components: int) -> Query:
    """All of the above in one, which only the CPU kernel answers."""
    return replace(LABEL_GRADIENT, name=f"label gradient of a mixture of {components}", components=components)


class Tier(Enum):
    SINGLE = auto()
    DOUBLE = auto()
    WIDE = auto()  # doubles with an exponent of their own
    VAST = auto()  # doubles with an exponent so long that sums of any finite logits are exact


MOST_COLUMNS_IN_SINGLE = 128  # rounding grows with the columns, and has to stay within 1e-5


def tiers(query: Query, may_use_single: bool) -> tuple[Tier, ...]:
    """The tiers to try in turn. A row moves on unless its tier can vouch for it."""
    if query.input is Input.NOTHING:
        return (Tier.SINGLE,)  # every log-weight is 0 or -inf
    if query.algebra is Algebra.BEST:
        return Tier.DOUBLE, Tier.VAST
    if may_use_single and query.readout is not Readout.STATE:
        return Tier.SINGLE, Tier.DOUBLE, Tier.WIDE, Tier.VAST
    return Tier.DOUBLE, Tier.WIDE, Tier.VAST
