"""Formulas as the back ends take them: over the circuit's literals, and simplified."""

from collections import Counter
from collections.abc import Container, Mapping
from typing import Any

from semc.circuit.circuit import true_leaf
from semc.logic.formula import (
    FALSE,
    TRUE,
    And,
    Bounds,
    Formula,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    Variable,
    Xor,
    fold,
    negation,
    postorder,
)


class Leaf(Formula):
    """A literal of the circuit: `2 + 2c` for column c, and that plus one for its negation."""

    __slots__ = __match_args__ = ("literal",)

    def __init__(self, literal: int) -> None:
        self.args, self.literal = (), literal

    @property
    def column(self) -> int:
        return (self.literal >> 1) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Leaf, (self.literal,)

    def __repr__(self) -> str:
        return f"Leaf({self.literal})"


def lowered(formulas: list[Formula], columns: Mapping[str, int]) -> list[Formula]:
    def lower(formula: Formula, args: list[Formula]) -> Formula:
        if isinstance(formula, Variable):
            return Leaf(true_leaf(columns[formula.name]))
        return _simplified(formula, args)

    return fold(_flattened(formulas), lower)


def given(formulas: list[Formula], true: Container[int]) -> list[Formula]:
    """What is left of lowered formulas once these literals hold."""

    def substitute(formula: Formula, args: list[Formula]) -> Formula:
        if not isinstance(formula, Leaf):
            return _simplified(formula, args)
        return TRUE if formula.literal in true else FALSE if formula.literal ^ 1 in true else formula

    return fold(formulas, substitute)


def _flattened(roots: list[Formula]) -> list[Formula]:
    """`a | b | c ...` as one wide gate, which compiles in linear time where a chain would not."""
    parts = list(postorder(roots))
    uses = Counter(id(arg) for part in [*parts, And(roots)] for arg in part.args)
    chained = (part for part in parts if isinstance(part, And | Or | Xor))
    inner = {
        id(arg) for part in chained for arg in part.args if type(arg) is type(part) and uses[id(arg)] == 1
    }
    if not inner:
        return roots
    flat: dict[int, Formula] = {}
    for part in parts:
        if id(part) not in inner:
            args, stack = [], list(reversed(part.args))
            while stack:
                if id(arg := stack.pop()) in inner:
                    stack += reversed(arg.args)
                else:
                    args.append(flat[id(arg)])
            flat[id(part)] = part.with_args(args)
    return [flat[id(root)] for root in roots]


def _negated(formula: Formula) -> Formula:
    return formula.args[0] if isinstance(formula, Not) else negation(formula)


def _simplified(formula: Formula, args: list[Formula]) -> Formula:
    """The formula over new arguments, without `Implies`, `Iff`, or constants in a connective or a sum."""
    match formula:
        case Not():
            return _negated(args[0])
        case Implies():
            return _simplified(Or(()), [_negated(args[0]), args[1]])
        case And() | Or():
            neutral, absorbing = (TRUE, FALSE) if isinstance(formula, And) else (FALSE, TRUE)
            kept = [arg for arg in args if arg is not neutral]
            if any(arg is absorbing for arg in kept):
                return absorbing
            return type(formula)(kept) if len(kept) > 1 else kept[0] if kept else neutral
        case Xor() | Iff():
            kept = [arg for arg in args if arg is not TRUE and arg is not FALSE]
            odd = Xor(kept) if len(kept) > 1 else kept[0] if kept else FALSE
            flips = sum(arg is TRUE for arg in args) + isinstance(formula, Iff)
            return _negated(odd) if flips % 2 else odd
        case Linear():
            return _simplified_sum(formula.bounds, args)
    return formula.with_args(args)


def _simplified_sum(bounds: Bounds, args: list[Formula]) -> Formula:
    """With positive weights, and bounds within what the sum can reach."""
    offset, terms = 0, []
    for weight, arg in zip(bounds.weights, args, strict=True):
        if weight < 0:
            offset, weight, arg = offset + weight, -weight, _negated(arg)
        if arg is TRUE:
            offset += weight
        elif weight and arg is not FALSE:
            terms.append((weight, arg))
    total = sum(weight for weight, _ in terms)
    low, high = max(0, bounds.low - offset), min(total, bounds.high - offset)
    if low > high or (low, high) == (0, total):
        return FALSE if low > high else TRUE
    return Linear([arg for _, arg in terms], Bounds(tuple(w for w, _ in terms), low, high))
