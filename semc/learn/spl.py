"""The Semantic Probabilistic Layer, in either of its forms."""

from typing import Literal

from semc.constraint import Constraint
from semc.errors import InputError
from semc.learn.edges import EdgeLayer
from semc.learn.mixture import MixtureLayer
from semc.learn.operation import ProbabilisticLayer

Form = Literal["mixture", "edges"]


def spl_layer(constraint: Constraint, form: Form, components: int) -> ProbabilisticLayer:
    """`components` applies to the mixture alone."""
    if form not in ("mixture", "edges"):
        raise InputError(f"form must be 'mixture' or 'edges', not {form!r}")
    return MixtureLayer(constraint, components) if form == "mixture" else EdgeLayer(constraint)
