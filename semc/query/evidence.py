"""Turning `given={name: values}` into one array, in NumPy, torch or JAX."""

import math
from collections.abc import Mapping
from typing import Any

from semc.errors import InputError, suggestion
from semc.logic.theory import Theory
from semc.query.arrays import UNKNOWN

Given = Mapping[str, Any] | Any


def span_of(names: Theory, name: str) -> tuple[int, tuple[int, ...]]:
    """The first column and the shape of a variable or an array."""
    if name in names.arrays:
        return names.arrays[name]
    column = names.columns.get(name, names.columns.get(str(name).replace(" ", ""), len(names.variables)))
    if column >= len(names.variables):
        hint = suggestion(str(name), [*names.arrays, *names.variables])
        raise InputError(f"no variable or array is named {name!r}{hint}")
    return column, ()


def evidence_of(xp: Any, names: Theory, given: Given, batch: tuple[int, ...], **like: Any) -> Any:
    """Shape (*batch, variables), holding 0, 1, or -1 where nothing is given. `like` sets type and device."""
    width = len(names.variables)
    if not isinstance(given, Mapping):
        return _spread(xp, "given", given, (width,), batch, like)
    pieces, end = [], 0
    spans = [(*span_of(names, name), name) for name in given]
    for start, shape, name in sorted(spans):
        if start < end:
            raise InputError(f"{name!r} is given twice, by itself and in its array")
        pieces.append(xp.full((*batch, start - end), UNKNOWN, **like))
        pieces.append(_spread(xp, f"given[{name!r}]", given[name], shape, batch, like))
        end = start + math.prod(shape)
    return xp.concatenate([*pieces, xp.full((*batch, width - end), UNKNOWN, **like)], axis=-1)


def _spread(xp: Any, what: str, value: Any, shape: tuple[int, ...], batch: tuple[int, ...], like: Any) -> Any:
    size = math.prod(shape)
    if isinstance(value, int | float):
        return xp.full((*batch, size), float(value), **like)
    array = xp.asarray(value, **like)
    found = tuple(array.shape)
    for own in (shape, (size,)):
        if found == (*batch, *own):
            return array.reshape((*batch, size))
        if found in (own, ()):
            return xp.broadcast_to(array.reshape((-1,)), (*batch, size))
    raise InputError(
        f"{what} has shape {found}, but needs {shape} for every row or {(*batch, *shape)} for each row"
    )
