"""States as users write them: each variable with its value, and no one-hot or end column."""

import json
from collections.abc import Collection, Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np

from semc.logic.signature import Declaration, Signature

UNKNOWN_VALUE = "?"


def values_of(signature: Signature, state: Mapping[str, int]) -> dict[str, Any]:
    """For JSON. A Boolean is 0 or 1 under its column's name; other arrays and sequences are lists."""
    return dict(_readings(signature, state))


def describe(signature: Signature, state: Mapping[str, int], only: Collection[str] | None = None) -> str:
    """Such as `colour=red, a=[1, 2]; true: sunny; all others false`."""
    values, booleans = assignments(signature, state, only)
    phrases = [", ".join(values)] if values else []
    if true := [name for name, value in booleans.items() if value == 1]:
        phrases.append(f"true: {', '.join(true)}")
    if booleans:
        phrases.append("all others false" if phrases else "every variable false")
    return "; ".join(phrases)


def assignments(
    signature: Signature, state: Mapping[str, int], only: Collection[str] | None = None
) -> tuple[list[str], dict[str, int]]:
    """Phrases such as `a=[1, 2]`, and the plain Booleans. With `only`, of those that own these columns."""
    values, booleans = [], {}
    for name, value in _readings(signature, state):
        found = signature.declarations.get(name)
        if found is None or not _is_read_whole(found):
            if only is None or name in only:
                booleans[name] = value
        elif only is None or any(signature.names[column] in only for column in _columns(found)):
            values.append(f"{name}={_text(value)}")
    return values, booleans


def cell_names(signature: Signature) -> list[str]:
    """For each visible column, the one variable that it belongs to, such as `a[3]` for `a[3]=7`."""
    names = list(signature.names[: signature.visible])
    for found in signature.declarations.values():
        for column, value in zip(range(found.start, found.stop), cycle(found.values or ()), strict=False):
            names[column] = names[column].removesuffix(f"={value}")
    return names


def _is_read_whole(found: Declaration) -> bool:
    return found.values is not None or found.first_end is not None


def _columns(found: Declaration) -> list[int]:
    ends = () if found.first_end is None else range(found.first_end, found.first_end + found.shape[0])
    return [*range(found.start, found.stop), *ends]


def _readings(signature: Signature, state: Mapping[str, int]) -> Iterator[tuple[str, Any]]:
    """In the order of the columns, leaving out what the state does not cover."""
    whole = {found.start: name for name, found in signature.declarations.items() if _is_read_whole(found)}
    column = 0
    while column < signature.visible:
        name = whole.get(column, signature.names[column])
        found = signature.declarations[name] if column in whole else None
        if signature.names[column] in state:
            yield name, _value(signature, found, state) if found else state[name]
        column = found.stop if found else column + 1


def _value(signature: Signature, found: Declaration, state: Mapping[str, int]) -> Any:
    bits = [state[name] for name in signature.names[found.start : found.stop]]
    cells = np.empty(found.shape, object)
    if found.values is None:
        cells[:] = [UNKNOWN_VALUE if bit < 0 else bit for bit in bits]
    else:
        for index, group in enumerate(np.reshape(bits, (-1, len(found.values)))):
            true = [found.values[place] for place in np.flatnonzero(group == 1)]
            if len(true) == 1:
                cells.flat[index] = true[0]
            else:  # unknown; or the state, of a faulty circuit or of one-hot labels, has not one value
                cells.flat[index] = "&".join(map(str, true)) or (UNKNOWN_VALUE if group.any() else None)
    if found.first_end is None:
        return cells.tolist()
    ends = signature.names[found.first_end : found.first_end + len(cells)]
    return [cell for cell, end in zip(cells, ends, strict=True) if state[end] != 1]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, str) and not set(value).isdisjoint(" ,;[]"):
        return json.dumps(value, ensure_ascii=False)
    return "no value" if value is None else str(value)
