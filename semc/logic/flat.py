"""A theory as plain arrays, for storing it and for sending it to another process."""

import json
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from semc.collector import collector_paused
from semc.logic.flat_formulas import at, formulas_of, stored_nodes
from semc.logic.flat_signature import json_array, require, signature_arrays, signature_of
from semc.logic.formula import Formula
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Last, Rule, ScoreRule, Tally, Theory, Transitions


@collector_paused()
def to_arrays(theory: Theory) -> dict[str, np.ndarray]:
    tallies = [score.counts for score in theory.scores.values() if isinstance(score.counts, Tally)]
    counted = chain.from_iterable(own for tally in tallies for own in tally.formulas)
    roots = [*(rule.formula for rule in theory.rules), *counted, *theory.indicated]
    nodes, root_places = stored_nodes(roots, theory.columns)
    places = iter(root_places)  # taken in the order of `roots`
    stored = {
        "nodes": nodes,
        "rules": [(rule.name, next(places), rule.line, rule.text) for rule in theory.rules],
        "scores": {name: _stored_score(score, places) for name, score in theory.scores.items()},
        "indicated": list(places),
    }
    return signature_arrays(theory.signature) | {
        "rules": json_array(stored),
        "clause_literals": theory.clauses.literals.astype(np.int32),
        "clause_starts": theory.clauses.starts.astype(np.int64),
        "clause_lines": theory.clauses.lines.astype(np.int32),
    }


def _stored_score(score: ScoreRule, places: Iterator[int]) -> tuple[str, Any, int, str]:
    counts, line, text = score
    if isinstance(counts, Tally):
        return "tally", [list(islice(places, len(own))) for own in counts.formulas], line, text
    return "transitions" if isinstance(counts, Transitions) else "last", counts.declaration, line, text


@collector_paused()
def from_arrays(arrays: Mapping[str, np.ndarray]) -> Theory:
    """Raises ValueError, TypeError or LookupError on arrays that `to_arrays` cannot have written."""
    signature = signature_of(arrays)
    stored = json.loads(arrays["rules"].tobytes())
    formulas = formulas_of(stored["nodes"], signature.names)

    def rule(name: Any, root: int, line: Any, text: Any = "") -> Rule:
        return Rule(str(name), at(formulas, root), int(line), str(text))

    theory = Theory(
        signature,
        _clauses(arrays, len(signature.names)),
        tuple(rule(*fields) for fields in stored["rules"]),
        {name: _score(formulas, *fields) for name, fields in stored.get("scores", {}).items()},
        tuple(at(formulas, root) for root in stored.get("indicated", ())),
    )
    require(len(theory.indicated) == signature.indicators, "indicators")
    require(theory.scores.keys() == signature.scores.keys(), "scores")
    require(all(_fits(signature, name, score) for name, score in theory.scores.items()), "scores")
    return theory


def _score(formulas: list[Formula], kind: str, data: Any, line: Any, text: Any) -> ScoreRule:
    counts: Tally | Transitions | Last
    if kind == "tally":
        counts = Tally(tuple(tuple(at(formulas, root) for root in own) for own in data))
    else:
        require(kind in ("transitions", "last"), "scores")
        counts = Transitions(data) if kind == "transitions" else Last(data)
    return ScoreRule(counts, int(line), str(text))


def _fits(signature: Signature, name: str, rule: ScoreRule) -> bool:
    score = signature.scores[name]
    if isinstance(rule.counts, Tally):
        return len(rule.counts.formulas) == len(score.default)
    array = signature.declarations[rule.counts.declaration]
    if array.values is None or len(array.shape) != 1:
        return False
    if isinstance(rule.counts, Transitions):
        return score.shape == (len(array.values), len(array.values))
    return score.shape == (len(array.values),) and array.first_end is not None


def _clauses(arrays: Mapping[str, np.ndarray], columns: int) -> Clauses:
    literals, starts, lines = (arrays[f"clause_{part}"] for part in ("literals", "starts", "lines"))
    require(
        (literals.dtype, starts.dtype, literals.ndim, lines.ndim) == (np.int32, np.int64, 1, 1), "clauses"
    )
    require(starts.shape == (len(lines) + 1,) and starts[0] == 0 and starts[-1] == len(literals), "clauses")
    require((starts[1:] >= starts[:-1]).all(), "clauses")
    require(((literals != 0) & (literals >= -columns) & (literals <= columns)).all(), "clauses")
    return Clauses(literals, starts, lines)
