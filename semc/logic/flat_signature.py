"""A signature as plain arrays. Reading checks every index, since kernels trust them."""

import json
import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from semc import limits
from semc.logic.signature import MOST_AXES, Declaration, Score, Signature, Values


def json_array(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value, separators=(",", ":"), default=int).encode(), np.uint8)


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} are malformed")


def signature_arrays(signature: Signature) -> dict[str, np.ndarray]:
    names = {
        "variables": signature.outputs,
        "derived": signature.derived,
        "hidden": signature.hidden,
        "arrays": _stored_declarations(signature.declarations),
        "hidden_arrays": _stored_declarations(signature.hidden_declarations),
        "softmax": signature.softmax,
        "scores": dict(signature.scores),
        "indicators": signature.indicators,
    }
    arrays = {"names": json_array(names)}
    if signature.file_weights is not None:
        arrays["weights"] = signature.file_weights.astype(np.float64)
    return arrays


def signature_of(arrays: Mapping[str, np.ndarray]) -> Signature:
    """Raises ValueError, TypeError or LookupError on what `signature_arrays` cannot have written."""
    names = json.loads(arrays["names"].tobytes())
    signature = Signature(
        outputs=tuple(names["variables"]),
        derived=tuple(names.get("derived", ())),
        hidden=tuple(names["hidden"]),
        declarations={name: _declaration(*stored) for name, stored in names["arrays"].items()},
        softmax=tuple(tuple(map(int, group)) for group in names.get("softmax", ())),
        scores={name: _score(*stored) for name, stored in names.get("scores", {}).items()},
        indicators=int(names.get("indicators", 0)),
        file_weights=arrays.get("weights"),
        hidden_declarations={
            name: _declaration(*stored) for name, stored in names.get("hidden_arrays", {}).items()
        },
    )
    _check_declarations(signature)
    _check_columns(signature)
    _check_softmax(signature)
    _check_weights(signature)
    return signature


def _stored_declarations(declarations: Mapping[str, Declaration]) -> dict[str, Any]:
    return {
        name: (start, shape, _stored_values(values), first_end)
        for name, (start, shape, values, first_end) in declarations.items()
    }


def _stored_values(values: Values | None) -> Any:
    return {"first": values[0], "last": values[-1]} if isinstance(values, range) else values


def _declaration(start: Any, shape: Any, values: Any = None, first_end: Any = None) -> Declaration:
    if isinstance(values, dict):
        values = range(int(values["first"]), int(values["last"]) + 1)
        require(values and values[0] >= 0 and values[-1] <= limits.INTEGER.most, "values")
    elif values is not None:
        values = tuple(values)
        require(values and _are_distinct_names(values), "values")
    return Declaration(int(start), _shape(shape), values, None if first_end is None else int(first_end))


def _score(start: Any, shape: Any, default: Any, is_cost: Any, is_fixed: Any) -> Score:
    return Score(int(start), _shape(shape), tuple(map(float, default)), bool(is_cost), bool(is_fixed))


def _shape(stored: Any) -> tuple[int, ...]:
    shape = tuple(map(int, stored))
    require(len(shape) <= MOST_AXES and all(size >= 1 for size in shape), "shapes")
    return shape


def _are_distinct_names(names: tuple[Any, ...]) -> bool:
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)


def _lie_apart(spans: Iterable[tuple[int, int]], first: int, stop: int) -> bool:
    """Whether these (start, stop) spans share nothing, and stay between `first` and `stop`."""
    edges = [first, *(edge for span in sorted(spans) for edge in span), stop]
    return all(left <= right for left, right in pairwise(edges))


def _check_declarations(signature: Signature) -> None:
    outputs, hidden = len(signature.outputs), signature.hidden_declarations.values()
    spans = [(found.start, found.stop) for found in signature.declarations.values()]
    require(_lie_apart([*spans, (outputs, outputs)], 0, signature.visible), "arrays")
    require(_lie_apart([(found.start, found.stop) for found in hidden], 0, len(signature.hidden)), "arrays")
    require(all(found.first_end is None for found in hidden), "sequences")
    ends = []
    for found in signature.declarations.values():
        if found.first_end is not None:
            require(len(found.shape) == 1 and found.stop <= outputs, "sequences")
            ends.append((found.first_end, found.first_end + found.shape[0]))
    require(_lie_apart(ends, signature.visible, signature.visible + signature.ends), "sequences")


def _check_columns(signature: Signature) -> None:
    require(signature.indicators >= 0, "columns")
    limits.VARIABLES.check(signature.compiled)
    require(_are_distinct_names(signature.names), "names")


def _check_softmax(signature: Signature) -> None:
    is_free = np.ones(len(signature.outputs), np.bool_)
    for found in signature.declarations.values():
        if found.values is not None or found.first_end is not None:
            is_free[found.start : found.stop] = False
    members = [column for group in signature.softmax for column in group]
    require(all(signature.softmax) and len(set(members)) == len(members), "softmax groups")
    require(all(0 <= column < len(is_free) and is_free[column] for column in members), "softmax groups")


def _check_weights(signature: Signature) -> None:
    scores = signature.scores.values()
    total = sum(len(score.default) for score in scores)
    require(all(len(score.default) == math.prod(score.shape) for score in scores), "scores")
    require(_lie_apart([(score.start, score.stop) for score in scores], 0, total), "scores")
    require(all(math.isfinite(weight) for score in scores for weight in score.default), "scores")
    if (weights := signature.file_weights) is not None:
        require(weights.dtype == np.float64 and weights.shape == (len(signature.outputs), 2), "weights")
