"""Integer arithmetic on formulas, as in `3*a + 2*b <= 4`."""

from __future__ import annotations

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from semc.errors import InputError

if TYPE_CHECKING:
    from semc.logic.formula import Formula


class Term:
    """Something that can be added, scaled and compared: a formula or a sum."""

    __slots__ = ()

    def __add__(self, other: Term | int) -> Sum:
        return Sum((1, self), (1, other))

    __radd__ = __add__

    def __sub__(self, other: Term | int) -> Sum:
        return Sum((1, self), (-1, other))

    def __rsub__(self, other: int) -> Sum:
        return Sum((-1, self), (1, other))

    def __neg__(self) -> Sum:
        return Sum((-1, self))

    def __mul__(self, factor: int) -> Sum:
        if isinstance(factor, Term):
            raise InputError("a product of variables is not linear: write a & b in place of a * b")
        return Sum((integer(factor), self))

    __rmul__ = __mul__

    def __le__(self, other: Term | int) -> Formula:
        return _compare(self, "<=", other)

    def __lt__(self, other: Term | int) -> Formula:
        return _compare(self, "<", other)

    def __ge__(self, other: Term | int) -> Formula:
        return _compare(self, ">=", other)

    def __gt__(self, other: Term | int) -> Formula:
        return _compare(self, ">", other)


class Sum(Term):
    """A weighted sum. Its parts stay nested until it is compared, so that `sum(...)` takes linear time."""

    __slots__ = ("parts", "size")

    def __init__(self, *parts: tuple[int, Term | int]) -> None:
        self.parts = [(weight, part if isinstance(part, Term) else integer(part)) for weight, part in parts]
        self.size: int = sum(part.size if isinstance(part, Sum) else 1 for _, part in parts)  # once flat

    def __eq__(self, other: Term | int) -> Formula:  # type: ignore[override]
        return _compare(self, "==", other)

    def __ne__(self, other: Term | int) -> Formula:  # type: ignore[override]
        return _compare(self, "!=", other)

    def __bool__(self) -> bool:
        raise TypeError("a sum has no truth value: compare it, as in a + b <= 1")


def integer(value: Any) -> int:
    if type(value) is int or isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and float(value).is_integer():
        return int(float(value))
    raise InputError(f"expected an integer, and got {value if isinstance(value, Real) else kind_of(value)}")


def kind_of(value: object) -> str:
    """What a value is, in the words of a message."""
    if isinstance(value, Term):
        return "a sum" if isinstance(value, Sum) else "a formula"
    if isinstance(value, Real | str):
        return repr(value)
    name = type(value).__name__.lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def _compare(left: Term, relation: str, right: Term | int) -> Formula:
    from semc.logic.linear import compare  # it needs Formula, which extends Term

    return compare(left, relation, right)
