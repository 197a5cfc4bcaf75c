"""`mine: true`: rules mined from the training rows, which any other row may break."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from semc.constraint import Constraint
from semc.formats.tables.examples import Examples
from semc.mining.result import Mined
from semc.mining.steps import with_mined_rules
from semc.query.arrays import UNKNOWN
from semc.train.states import are_valid


@dataclass(frozen=True)
class MinedRules:
    source: Mined
    constraint: Constraint  # the given rules and the mined ones, over the same columns
    broken: dict[str, int]  # how many rows of each part break them

    @classmethod
    def of(cls, given_rules: Constraint, parts: dict[str, Examples], is_given: np.ndarray) -> "MinedRules":
        """From the part "train". Evidence is left out: a rule on it would refuse rows for their inputs."""
        states = parts["train"].states.copy()
        states[:, np.flatnonzero(is_given[: given_rules.signature.visible])] = UNKNOWN
        source, constraint = with_mined_rules(states, given_rules)
        broken = {name: int((~are_valid(constraint, rows.states)).sum()) for name, rows in parts.items()}
        return cls(source, constraint, broken)

    def as_json(self) -> dict[str, Any]:
        rules = [
            {"name": rule.name, "rule": rule.text, "support": rule.support} for rule in self.source.found
        ]
        return {"rules": rules, "broken": self.broken}
