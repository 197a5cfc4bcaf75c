"""Every loss and layer by name, so that one can be described in plain data and made again."""

from collections.abc import Callable
from typing import Any, Literal, get_args

from semc.constraint import Constraint
from semc.errors import InputError
from semc.learn.edges import edge_layer
from semc.learn.fuzzy import fuzzy_penalty
from semc.learn.hierarchy import max_layer
from semc.learn.known_sets import KnownSets
from semc.learn.losses import conditioned_layer, entropy_loss, semantic_loss
from semc.learn.mixture import mixture_layer
from semc.learn.operation import Head
from semc.learn.sets import sets_layer

SplForm = Literal["mixture", "edges", "sets"]


def spl_layer(constraint: Constraint, form: SplForm, components: int, sets: KnownSets | None = None) -> Head:
    """The Semantic Probabilistic Layer. `components` applies to the mixture alone."""
    if form not in get_args(SplForm):
        raise InputError(f"form must be 'mixture', 'edges' or 'sets', not {form!r}")
    if form == "sets":
        return sets_layer(constraint, sets and KnownSets(*sets))  # JSON makes it a list
    if sets is not None:
        raise InputError(f"sets= is for the form 'sets', and not for {form!r}")
    return mixture_layer(constraint, components) if form == "mixture" else edge_layer(constraint)


# These take a constraint, and then their options.
ON_CIRCUITS: dict[str, Callable[..., Head]] = {
    "semantic": semantic_loss,
    "entropy": entropy_loss,
    "conditioned": conditioned_layer,
    "spl": spl_layer,
}
# These take a theory, and need nothing compiled.
ON_THEORIES: dict[str, Callable[..., Head]] = {"fuzzy": fuzzy_penalty, "max": max_layer}


def make_head(kind: str, source: Any, *options: Any) -> Head:
    return (ON_CIRCUITS | ON_THEORIES)[kind](source, *options)
