"""A theory as plain arrays, for storing it and for sending it to another process."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from semc.logic.formula import Bounds, Formula, Graph, Op, fold
from semc.logic.theory import ArraySpan, Clauses, Rule, Theory

_ARITY = {Op.VAR: 0, Op.NOT: 1, Op.IMPLIES: 2, Op.IFF: 2}


def flatten(theory: Theory) -> dict[str, np.ndarray]:
    nodes: dict[tuple[Op, tuple[int, ...], Any], int] = {}

    def index_of(formula: Formula, args: list[int]) -> int:
        data = theory.columns[formula.data] if formula.op is Op.VAR else formula.data
        return nodes.setdefault((formula.op, tuple(args), data), len(nodes))

    roots = fold([rule.formula for rule in theory.rules], index_of)
    names = {"variables": theory.variables, "hidden": theory.hidden, "arrays": dict(theory.arrays)}
    rules = [(rule.name, root, rule.line) for rule, root in zip(theory.rules, roots, strict=True)]
    arrays = {
        "names": _json_array(names),
        "rules": _json_array({"nodes": list(nodes), "rules": rules}),
        "clause_literals": theory.clauses.literals.astype(np.int32),
        "clause_starts": theory.clauses.starts.astype(np.int64),
        "clause_lines": theory.clauses.lines.astype(np.int32),
    }
    return arrays if theory.weights is None else arrays | {"weights": theory.weights.astype(np.float64)}


def names_of(arrays: Mapping[str, np.ndarray]) -> Theory:
    """The theory's variables and weights alone, which is all that evaluation needs."""
    names = json.loads(arrays["names"].tobytes())
    spans = {
        name: ArraySpan(int(start), tuple(map(int, shape)))
        for name, (start, shape) in names["arrays"].items()
    }
    variables, hidden, weights = tuple(names["variables"]), tuple(names["hidden"]), arrays.get("weights")
    _require(all(isinstance(name, str) for name in variables + hidden))
    _require(len(set(variables + hidden)) == len(variables + hidden))
    _require(all(0 <= start <= start + np.prod(shape) <= len(variables) for start, shape in spans.values()))
    _require(weights is None or weights.shape == (len(variables), 2))
    return Theory(variables, arrays=spans, hidden=hidden, weights=weights)


def unflatten(arrays: Mapping[str, np.ndarray]) -> Theory:
    """Raises ValueError, TypeError or LookupError on arrays that `flatten` cannot have written."""
    named = names_of(arrays)
    columns = named.variables + named.hidden
    stored = json.loads(arrays["rules"].tobytes())
    formulas: list[Formula] = []
    for name, args, data in stored["nodes"]:
        op, arity = Op(name), _ARITY.get(name, len(args))
        if op is Op.VAR:
            data = columns[data]
        elif op is Op.LINEAR:
            data = Bounds(tuple(map(int, data[0])), int(data[1]), int(data[2]))
            arity = len(data.weights)
        elif op is Op.PATH:
            data = Graph(int(data[0]), tuple((int(u), int(v)) for u, v in data[1]))
            arity = data.nodes + len(data.edges)
            _require(all(0 <= node < data.nodes for edge in data.edges for node in edge))
        _require(arity == len(args))
        formulas.append(Formula(op, [formulas[arg] for arg in args], data))
    rules = tuple(Rule(str(name), formulas[root], int(line)) for name, root, line in stored["rules"])
    literals, starts, lines = (arrays[f"clause_{part}"] for part in ("literals", "starts", "lines"))
    _require((literals.dtype, starts.dtype, literals.ndim, lines.ndim) == (np.int32, np.int64, 1, 1))
    _require(starts.shape == (len(lines) + 1,) and starts[0] == 0 and starts[-1] == len(literals))
    _require((starts[1:] >= starts[:-1]).all())
    _require(((literals != 0) & (literals >= -len(columns)) & (literals <= len(columns))).all())
    return Theory(
        named.variables, Clauses(literals, starts, lines), rules, named.arrays, named.hidden, named.weights
    )


def _json_array(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value, separators=(",", ":"), default=int).encode(), np.uint8)


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("the source formula is malformed")
