"""How the columns of `y`, and the classes in each, answer to a constraint's columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semc.errors import InputError, suggestion
from semc.formats.tables.columns import LABEL, Column, flat_columns, state_columns
from semc.formats.tables.kinds import signature_of, unnamed_columns
from semc.formats.tables.matching import find_columns
from semc.logic.signature import Signature


class Target(NamedTuple):
    """One column of `y`."""

    name: str
    columns: list[int]  # the constraint's: one for a Boolean, and else one for each value
    labels: np.ndarray  # as `y` writes false and true, or each value

    @property
    def is_boolean(self) -> bool:
        return len(self.labels) > len(self.columns)

    def codes(self, classes: Any) -> np.ndarray:
        """The place of each among the labels."""
        matches = np.asarray(classes)[:, None] == self.labels
        if not (is_known := matches.any(axis=1)).all():
            raise InputError(f"{self.name} has no class {np.asarray(classes)[is_known.argmin()]}")
        return matches.argmax(axis=1)

    def per_label(self, values: np.ndarray) -> np.ndarray:
        """From states or marginals of all the constraint's columns."""
        own = values[:, self.columns]
        return np.hstack([1 - own, own]) if self.is_boolean else own


def signature_for_targets(names: Sequence[str] | None, classes: Sequence[np.ndarray]) -> Signature:
    """Where there is no constraint to say what the variables are."""
    columns = []
    for name, own in zip(names or [""] * len(classes), classes, strict=True):
        is_boolean = set(own.tolist()) <= {0, 1}
        columns.append(Column(name, LABEL, None if is_boolean else tuple(map(str, own.tolist()))))
    return signature_of(columns if names else unnamed_columns(columns), "y")


def targets_of(
    signature: Signature, names: Sequence[str] | None, classes: Sequence[np.ndarray]
) -> list[Target]:
    """In the order of the columns of `y`, which have these classes, and perhaps names."""
    if signature.sequences:
        raise InputError("the constraint has a sequence, and scikit-learn's targets have one length")
    wanted = state_columns(signature.outputs, signature)
    if names is not None:
        wanted = _in_order_of(names, wanted)
    elif len(classes) == len(signature.outputs):
        wanted = flat_columns(wanted)
    elif len(classes) != len(wanted):
        counts = " or ".join(map(str, sorted({len(wanted), len(signature.outputs)})))
        raise InputError(f"y has {len(classes)} columns, and the constraint needs {counts}")
    return [
        Target(column.name, [signature.columns[part.name] for part in column.flat()], _labels(column, own))
        for column, own in zip(wanted, classes, strict=True)
    ]


def _in_order_of(names: Sequence[str], wanted: list[Column]) -> list[Column]:
    by_place = {}
    for column, places in find_columns(list(names), wanted):
        if len(places) > 1:
            raise InputError(f"y has two columns for {column.name!r}")
        if not places:
            hint = suggestion(column.name, names) or "; to take columns by position, pass .to_numpy()"
            raise InputError(f"y has no column for {column.name!r}{hint}")
        by_place[places[0]] = column
    if spare := [name for place, name in enumerate(names) if place not in by_place]:
        raise InputError(f"y has the column {spare[0]!r}, which is none of the constraint's variables")
    return [by_place[place] for place in range(len(names))]


def _labels(column: Column, classes: np.ndarray) -> np.ndarray:
    """For each value, the class that stands for it; or that would, if `y` happens to lack it."""
    seen, is_numeric = classes.tolist(), classes.dtype.kind in "biuf"
    labels: list[Any] = list(range(2) if column.values is None else column.values)
    codes = [column.read(str(label)) for label in seen]
    if is_numeric and isinstance(column.values, tuple):
        if None in codes or not all(value.lstrip("-").isdecimal() for value in column.values):
            labels = list(range(len(labels)))  # positions in the list, as in any array
            codes = seen
        labels = list(map(int, labels))
    for label, code in zip(seen, codes, strict=True):
        if code is None or code not in range(len(labels)):
            values = ", ".join(map(str, labels[:12]))
            raise InputError(
                f"y has {label!r} for {column.name}, whose values are {values}; none can be unknown"
            )
        labels[int(code)] = label
    return np.array(labels, classes.dtype if is_numeric else object)
