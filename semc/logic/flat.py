"""A theory as plain arrays, for storing it and for sending it to another process."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from semc.logic.formula import (
    And,
    Bounds,
    Formula,
    Graph,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    SimplePath,
    Variable,
    Xor,
    fold,
)
from semc.logic.signature import Declaration, Signature
from semc.logic.theory import Clauses, Rule, Theory

_KINDS: dict[str, type[Formula]] = {
    "var": Variable,
    "not": Not,
    "and": And,
    "or": Or,
    "xor": Xor,
    "implies": Implies,
    "iff": Iff,
    "linear": Linear,
    "path": SimplePath,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_ARITY = {Variable: 0, Not: 1, Implies: 2, Iff: 2}


def to_arrays(theory: Theory) -> dict[str, np.ndarray]:
    nodes: dict[tuple[str, tuple[int, ...], Any], int] = {}

    def index_of(formula: Formula, args: list[int]) -> int:
        data = (
            theory.columns[formula.name]
            if isinstance(formula, Variable)
            else next(iter(formula.fields), None)
        )
        return nodes.setdefault((_NAMES[type(formula)], tuple(args), data), len(nodes))

    roots = fold([rule.formula for rule in theory.rules], index_of)
    signature = theory.signature
    spans = {name: (found.start, found.shape) for name, found in signature.declarations.items()}
    names = {"variables": signature.outputs, "hidden": signature.hidden, "arrays": spans}
    rules = [(rule.name, root, rule.line) for rule, root in zip(theory.rules, roots, strict=True)]
    arrays = {
        "names": _json_array(names),
        "rules": _json_array({"nodes": list(nodes), "rules": rules}),
        "clause_literals": theory.clauses.literals.astype(np.int32),
        "clause_starts": theory.clauses.starts.astype(np.int64),
        "clause_lines": theory.clauses.lines.astype(np.int32),
    }
    return (
        arrays
        if signature.file_weights is None
        else arrays | {"weights": signature.file_weights.astype(np.float64)}
    )


def signature_of(arrays: Mapping[str, np.ndarray]) -> Signature:
    names = json.loads(arrays["names"].tobytes())
    spans = {
        name: Declaration(int(start), tuple(map(int, shape)))
        for name, (start, shape) in names["arrays"].items()
    }
    variables, hidden, weights = tuple(names["variables"]), tuple(names["hidden"]), arrays.get("weights")
    _require(all(isinstance(name, str) for name in variables + hidden))
    _require(len(set(variables + hidden)) == len(variables + hidden))
    _require(all(0 <= span.start <= span.stop <= len(variables) for span in spans.values()))
    _require(weights is None or weights.shape == (len(variables), 2))
    return Signature(variables, hidden=hidden, declarations=spans, file_weights=weights)


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Theory:
    """Raises ValueError, TypeError or LookupError on arrays that `to_arrays` cannot have written."""
    signature = signature_of(arrays)
    columns = signature.names
    stored = json.loads(arrays["rules"].tobytes())
    formulas: list[Formula] = []
    for name, args, data in stored["nodes"]:
        kind = _KINDS[name]
        arity = _ARITY.get(kind, len(args))
        if kind is Linear:
            data = Bounds(tuple(map(int, data[0])), int(data[1]), int(data[2]))
            arity = len(data.weights)
        elif kind is SimplePath:
            data = Graph(int(data[0]), tuple((int(u), int(v)) for u, v in data[1]))
            arity = data.nodes + len(data.edges)
            _require(all(0 <= node < data.nodes for edge in data.edges for node in edge))
        _require(arity == len(args))
        fields = () if data is None else (data,)
        formulas.append(
            Variable(columns[data]) if kind is Variable else kind([formulas[arg] for arg in args], *fields)
        )
    rules = tuple(Rule(str(name), formulas[root], int(line)) for name, root, line in stored["rules"])
    literals, starts, lines = (arrays[f"clause_{part}"] for part in ("literals", "starts", "lines"))
    _require((literals.dtype, starts.dtype, literals.ndim, lines.ndim) == (np.int32, np.int64, 1, 1))
    _require(starts.shape == (len(lines) + 1,) and starts[0] == 0 and starts[-1] == len(literals))
    _require((starts[1:] >= starts[:-1]).all())
    _require(((literals != 0) & (literals >= -len(columns)) & (literals <= len(columns))).all())
    return Theory(signature, Clauses(literals, starts, lines), rules)


def _json_array(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value, separators=(",", ":"), default=int).encode(), np.uint8)


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("the source formula is malformed")
