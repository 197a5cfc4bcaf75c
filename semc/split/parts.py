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
_SLOWDOWN = 8  # in steps for each edge, that a larger part may have beside a smaller one like it


class Part(NamedTuple):
    compiled: Compiled
    names: list[str]  # of the whole constraint's column, for each output of the part
    weights: list[int]  # the whole constraint's, for each of the part's
    steps: float  # that it took to compile

    @property
    def edges(self) -> int:
        return max(1, self.compiled.circuit.edges)

    def room_to_grow(self, most_edges: int) -> float:
        """By what factor its edges and its steps could both grow within that budget."""
        return min(most_edges / self.edges, _allowed_steps(most_edges) / max(1, self.steps))


def _allowed_steps(most_edges: float, like: Part | None = None) -> float:
    for_each_edge = min(_STEPS_PER_EDGE, _SLOWDOWN * like.steps / like.edges) if like else _STEPS_PER_EDGE
    return max(_LEAST_STEPS, for_each_edge * most_edges)


class PartCompiler:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._shapes: dict[Hashable, int] = {}
        self._compiled: dict[Hashable, tuple[Compiled, float]] = {}  # with the steps taken
        self._too_few_steps: dict[Hashable, float] = {}  # the most that have failed

    def attempt(self, pieces: Sequence[Piece], most_edges: float, like: Part | None = None) -> Part | None:
        """None if their circuit has more edges, or takes more work than that many should.

        `like` is a part made of some of these pieces, which tells how much work that is.
        """
        wholes = self._in_order(pieces)
        names = [name for whole in wholes for name in whole.names]
        weights = list(dict.fromkeys(piece.weight for piece in pieces if piece.weight is not None))
        key = self._key(pieces, wholes, names, weights)
        effort = Effort(budget=_allowed_steps(most_edges, like))
        if key not in self._compiled and self._too_few_steps.get(key, -1) < effort.budget:
            try:
                # The Shannon back end needs no PySDD, so the parts are the same wherever they are made.
                compiled = compile_theory(_theory(pieces, wholes, weights), "shannon", effort)
                self._compiled[key] = compiled, effort.spent
            except (OutOfWorkError, LimitError):
                self._too_few_steps[key] = effort.budget
        if key not in self._compiled:
            return None
        compiled, steps = self._compiled[key]
        if compiled.circuit.edges > most_edges:
            return None
        return Part(compiled, names[: len(compiled.theory.signature.outputs)], weights, steps)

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
