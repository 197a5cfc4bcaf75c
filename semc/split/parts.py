"""Compiling some pieces as a constraint of their own. Pieces that are alike share one circuit."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from semc.compiler.backends import Compiled, compile_theory
from semc.compiler.effort import Effort, OutOfWorkError
from semc.errors import LimitError
from semc.logic.formula import And, Formula, Iff, Linear, Or, Variable, Xor, fold
from semc.logic.signature import Declaration, Score, Signature
from semc.logic.theory import Rule, ScoreRule, Tally, Theory
from semc.split.pieces import Piece
from semc.split.variables import Variables, Whole

_STEPS_PER_EDGE = 15  # that an attempt may take
_LEAST_STEPS = 100_000


class Part(NamedTuple):
    compiled: Compiled
    names: list[str]  # of the whole constraint's column, for each output of the part
    weights: list[int]  # the whole constraint's, for each of the part's


class PartCompiler:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._shapes: dict[Hashable, int] = {}
        self._compiled: dict[Hashable, Compiled] = {}
        self._too_small: dict[Hashable, float] = {}  # the largest budget that has failed

    def attempt(self, pieces: Sequence[Piece], most_edges: float) -> Part | None:
        """None if their circuit has more edges, or takes more work than that many should."""
        wholes = self._in_order(pieces)
        names = [name for whole in wholes for name in whole.names]
        weights = list(dict.fromkeys(piece.weight for piece in pieces if piece.weight is not None))
        key = self._key(pieces, wholes, names, weights)
        if key not in self._compiled and self._too_small.get(key, -1) < most_edges:
            effort = Effort(budget=max(_LEAST_STEPS, _STEPS_PER_EDGE * most_edges))
            try:
                # The Shannon back end needs no PySDD, so the parts are the same wherever they are made.
                self._compiled[key] = compile_theory(_theory(pieces, wholes, weights), "shannon", effort)
            except (OutOfWorkError, LimitError):
                self._too_small[key] = most_edges
        compiled = self._compiled.get(key)
        if compiled is None or compiled.circuit.edges > most_edges:
            return None
        return Part(compiled, names[: len(compiled.theory.signature.outputs)], weights)

    def _in_order(self, pieces: Sequence[Piece]) -> list[Whole]:
        """By the pieces that they are in, so that like parts number them alike. The hidden ones come last."""
        places = defaultdict(list)
        for place, piece in enumerate(pieces):
            for number in piece.scope:
                places[number].append(place)
        wholes = self._variables.wholes
        return [wholes[n] for n in sorted(places, key=lambda n: (wholes[n].is_hidden, places[n], n))]

    def _key(
        self, pieces: Sequence[Piece], wholes: list[Whole], names: list[str], weights: list[int]
    ) -> Hashable:
        """Equal just where the parts are, but for the names of their columns and weights."""
        column_of = {name: column for column, name in enumerate(names)}

        def shape(formula: Formula, args: list[int]) -> int:
            if isinstance(formula, Variable):
                return -1 - column_of[formula.name]
            ordered = sorted(args) if _is_symmetric(formula) else args
            return self._shapes.setdefault((type(formula), formula.fields, *ordered), len(self._shapes))

        own_weight = {weight: own for own, weight in enumerate(weights)}
        return (
            tuple((len(whole.names), whole.has_values, whole.is_hidden) for whole in wholes),
            tuple(fold([piece.formula for piece in pieces], shape)),
            tuple(None if piece.weight is None else own_weight[piece.weight] for piece in pieces),
        )


def _is_symmetric(formula: Formula) -> bool:
    if isinstance(formula, Linear):
        return len(set(formula.bounds.weights)) == 1
    return isinstance(formula, And | Or | Xor | Iff)


def _theory(pieces: Sequence[Piece], wholes: list[Whole], weights: list[int]) -> Theory:
    """Each variable that is not hidden is an output here."""
    leaves: dict[str, Variable] = {}
    outputs: list[str] = []
    hidden: list[str] = []
    softmax, hidden_declarations = [], {}
    for whole in wholes:
        columns = hidden if whole.is_hidden else outputs
        if whole.has_values and whole.is_hidden:
            hidden_declarations[f"c{len(leaves)}"] = Declaration(len(columns), (), range(len(whole.names)))
        elif whole.has_values:
            softmax.append(tuple(range(len(columns), len(columns) + len(whole.names))))
        for name in whole.names:
            columns.append(f"c{len(leaves)}")
            leaves[name] = Variable(columns[-1])

    formulas = fold(
        [piece.formula for piece in pieces],
        lambda formula, args: (
            leaves[formula.name] if isinstance(formula, Variable) else formula.with_args(args)
        ),
    )
    by_weight = defaultdict(list)
    for piece, formula in zip(pieces, formulas, strict=True):
        by_weight[piece.weight].append(formula)
    tally = Tally(tuple(tuple(by_weight[weight]) for weight in weights))
    signature = Signature(
        tuple(outputs),
        hidden=tuple(hidden),
        softmax=tuple(softmax),
        scores={"score": Score(0, (len(weights),), (0.0,) * len(weights))} if weights else {},
        hidden_declarations=hidden_declarations,
    )
    rules = tuple(Rule("", formula) for formula in by_weight[None])
    return Theory(signature, rules=rules, scores={"score": ScoreRule(tally)} if weights else {})
