"""Integer expressions, as in `3*a + 2*b <= 4`. They stay as they were written until they are compared."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

from semc import limits
from semc.errors import InputError
from semc.forks import no_fork
from semc.logic.written import Written

if TYPE_CHECKING:
    from semc.logic.formula import Formula


class Term:
    """Something that can be added, scaled and compared: a formula or an expression.

    Its methods import what they need when called, since those modules extend this class.
    """

    __slots__ = ("written",)
    written: Written  # unset where the term's own structure says it all
    kind = "a formula"  # in the words of a message

    def __add__(self, other: Term | int) -> Sum:
        return Sum((1, self), (1, other))

    def __radd__(self, other: int) -> Sum:
        return Sum((1, other), (1, self))

    def __sub__(self, other: Term | int) -> Sum:
        return Sum((1, self), (-1, other))

    def __rsub__(self, other: int) -> Sum:
        return Sum((1, other), (-1, self))

    def __neg__(self) -> Sum:
        return Sum((-1, self))

    def __mul__(self, factor: int) -> Sum:
        if isinstance(factor, Term):
            advice = "one side must be a constant"
            if not isinstance(self, Expression) and not isinstance(factor, Expression):
                advice = "write a & b in place of a * b"
            raise InputError(f"a product of variables is not linear: {advice}")
        return Sum((as_integer(factor), self))

    __rmul__ = __mul__

    def __floordiv__(self, divisor: int) -> Expression:
        with no_fork():
            from semc.logic.normalise import Division

        return Division(self, "//", divisor)

    def __mod__(self, divisor: int) -> Expression:
        with no_fork():
            from semc.logic.normalise import Division

        return Division(self, "%", divisor)

    def __le__(self, other: Term | int) -> Formula:
        return _compare(self, "<=", other)

    def __lt__(self, other: Term | int) -> Formula:
        return _compare(self, "<", other)

    def __ge__(self, other: Term | int) -> Formula:
        return _compare(self, ">=", other)

    def __gt__(self, other: Term | int) -> Formula:
        return _compare(self, ">", other)

    def __repr__(self) -> str:
        with no_fork():
            from semc.logic.text import WIDEST_TEXT, show

        return show(self, WIDEST_TEXT)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Expression(Term):
    """A term that has a value and no truth. `==` on it makes a formula."""

    __slots__ = ("size",)
    size: int  # its terms, once flat

    def __eq__(self, other: Term | int | str) -> Formula:  # type: ignore[override]
        return _compare(self, "==", other)

    def __ne__(self, other: Term | int | str) -> Formula:  # type: ignore[override]
        return _compare(self, "!=", other)

    def isin(self, values: Iterable[Any]) -> Formula:
        """Whether it equals one of these values or expressions."""
        with no_fork():
            from semc.logic.comparisons import membership

        return membership(self, "in", values)

    def notin(self, values: Iterable[Any]) -> Formula:
        """Whether it has a value, which is none of these."""
        with no_fork():
            from semc.logic.comparisons import membership

        return membership(self, "not in", values)

    def __bool__(self) -> bool:
        raise TypeError(f"{self.kind} has no truth value: compare it, as in a + b <= 1")


class Sum(Expression):
    """A weighted sum. Its parts stay nested until it is compared, so that `sum(...)` takes linear time."""

    __slots__ = ("parts",)
    kind = "a sum"

    def __init__(self, *parts: tuple[int, Term | int]) -> None:
        self.parts: list[tuple[int, Term | int]] = []
        self.size = 0
        for weight, part in parts:
            self.parts.append((weight, part if isinstance(part, Term) else as_integer(part)))
            self.size += part.size if isinstance(part, Expression) else 1

    def __reduce__(self) -> tuple[Any, ...]:
        """With nested sums spliced in, since pickle would recurse on their depth."""
        limits.EXPANSION.check(self.size)
        parts, stack = [], self.parts[::-1]
        while stack:
            weight, part = stack.pop()
            if type(part) is Sum:
                stack += [(weight * factor, inner) for factor, inner in reversed(part.parts)]
            else:
                parts.append((weight, part))
        return type(self), tuple(parts)


class Total(Sum):
    """The sum of a collection, to which a position past the end of its sequence adds nothing."""

    __slots__ = ()


class Number(Expression):
    """Digits, the most significant first."""

    __slots__ = ("base", "digits")
    kind = "a number"
    __array_ufunc__ = None  # so that NumPy leaves `label == number` to us

    def __init__(self, digits: Sequence[Term], base: int) -> None:
        self.digits, self.base, self.size = digits, base, len(digits)


def as_integer(value: Any) -> int:
    if type(value) is int or isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and float(value).is_integer():
        return int(float(value))
    raise InputError(f"expected an integer, and got {value if isinstance(value, Real) else kind_of(value)}")


def small_integer(value: Any) -> int:
    """For a size, an index or a count."""
    limits.INTEGER.check(abs(number := as_integer(value)))
    return number


def check_digits(bits: float) -> None:
    limits.DIGITS.check(int(bits * math.log10(2)))


def kind_of(value: object) -> str:
    """What a value is, in the words of a message."""
    if isinstance(kind := getattr(value, "kind", None), str):
        return kind
    if isinstance(value, int) and abs(value) > limits.INTEGER.most:
        return "an integer"
    if isinstance(value, Real | str):
        return repr(value)
    name = type(value).__name__.lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def _compare(left: Term, relation: str, right: Term | int | str) -> Formula:
    with no_fork():
        from semc.logic.comparisons import compare

    return compare(left, relation, right)
