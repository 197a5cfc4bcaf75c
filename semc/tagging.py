"""The commonest constraint on a sequence, in one call."""

from collections.abc import Callable, Iterable
from typing import Any

from semc.api import compile
from semc.constraint import Constraint
from semc.logic.declarations import sequence
from semc.logic.scores import first, last, transitions


def crf(tags: Iterable[str] | int, *rules: Callable[[Any], Any], max_length: int = 512) -> Constraint:
    """A linear-chain CRF on the sequence `tag`, with the scores `transitions`, `first` and `last`.

    `tags` are names, or how many there are. Each rule is a function of the sequence.

    >>> import semc
    >>> semc.crf(["O", "B-PER", "I-PER"], semc.bio, max_length=2).model_count
    8
    """
    tag = sequence("tag", max_length, range(tags) if isinstance(tags, int) else tags)
    scores = {"transitions": transitions(tag), "first": first(tag), "last": last(tag)}
    return compile([rule(tag) for rule in rules], variables=[tag], scores=scores)
