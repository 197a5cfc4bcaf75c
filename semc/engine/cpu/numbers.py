"""The number systems in which a kernel can run a program. A number is a tuple of vectors.

`Real` and `Dual` have the range of a float. `ranges` extends either.
"""

import math
from abc import ABC, abstractmethod

from semc.engine.cpu import floats
from semc.engine.cpu.emit import F64, Value
from semc.engine.queries import LARGE_UNIT

Number = tuple[Value, ...]


def choose(condition: Value, a: Number, b: Number) -> Number:
    return tuple(x.where(condition, y) for x, y in zip(a, b, strict=True))


def difference(a: Value, b: Value | None) -> Value:
    """a - b, which is 0 between equal infinities."""
    return a if b is None else a.like(0.0).where(a.equals(b), a - b)


class Semiring(ABC):
    """What the instructions of a program need."""

    parts: int

    def __init__(self, zeros: Value) -> None:
        self.zeros = zeros

    @property
    @abstractmethod
    def zero(self) -> Number: ...

    @property
    @abstractmethod
    def one(self) -> Number: ...

    @abstractmethod
    def exp(self, a: Value, b: Value | None = None, rate: Value | None = None) -> Number:
        """exp(a - b), up to 1. Along the direction its logarithm grows at `rate`: by default, a - b."""

    def any_exp(self, x: Value, rate: Value | None = None) -> Number:
        """As `exp`, for an x of either sign."""
        return self.exp(x, rate=rate)

    @abstractmethod
    def multiply(self, a: Number, b: Number) -> Number: ...

    @abstractmethod
    def add(self, a: Number, b: Number) -> Number: ...

    def add_product(self, total: Number, a: Number, b: Number) -> Number:
        return self.add(total, self.multiply(a, b))

    def settle(self, a: Number) -> Number:
        """The form in which a number is stored."""
        return a

    @abstractmethod
    def is_zero(self, a: Number) -> Value: ...


class Field(Semiring):
    """A system of true sums, which can also divide."""

    @property
    def zero(self) -> Number:
        return self.of(self.zeros)

    @property
    def one(self) -> Number:
        return self.of(self.zeros.like(1.0))

    @abstractmethod
    def of(self, x: Value) -> Number:
        """A constant."""

    @abstractmethod
    def divide(self, a: Number, b: Number) -> Number: ...

    @abstractmethod
    def floats(self, a: Number) -> Number:
        """The value as a float, and then its derivative if it has one."""


class Real(Field):
    parts = 1

    def __init__(self, zeros: Value, degree: int) -> None:
        super().__init__(zeros)
        self.degree = degree  # of the series for exp

    def of(self, x: Value) -> Number:
        return (x,)

    def growing(self, x: Value, rate: Value) -> Number:
        """x, whose logarithm grows at this rate along the direction."""
        return (x,)

    def exp(self, a: Value, b: Value | None = None, rate: Value | None = None) -> Number:
        x = difference(a, b)
        return self.growing(floats.exp(x, self.degree), x if rate is None else rate)

    def any_exp(self, x: Value, rate: Value | None = None) -> Number:
        largest = x.like(floats.largest_log(x))
        return self.exp(largest.where(x > largest, x), rate=rate)  # NaN stays, and so gives 0

    def scaled(self, a: Number, factor: Value) -> Number:
        return tuple(part * factor for part in a)

    def multiply(self, a: Number, b: Number) -> Number:
        return (a[0] * b[0],)

    def add(self, a: Number, b: Number) -> Number:
        return tuple(x + y for x, y in zip(a, b, strict=True))

    def add_product(self, total: Number, a: Number, b: Number) -> Number:
        return (a[0].times_plus(b[0], total[0]),)

    def divide(self, a: Number, b: Number) -> Number:
        return (a[0] / b[0],)

    def is_zero(self, a: Number) -> Value:
        return a[0].equals(0.0)

    def floats(self, a: Number) -> Number:
        return a

    def log(self, a: Number) -> Value:
        return floats.log(a[0].to(F64))


class Dual(Real):
    """A float, then its derivative along one direction."""

    parts = 2

    def of(self, x: Value) -> Number:
        return x, self.zeros

    def growing(self, x: Value, rate: Value) -> Number:
        return x, (x * rate).where(x > 0.0, 0.0)  # the rate of a weight of 0 may be infinite

    def multiply(self, a: Number, b: Number) -> Number:
        return a[0] * b[0], a[0].times_plus(b[1], a[1] * b[0])

    def add_product(self, total: Number, a: Number, b: Number) -> Number:
        return a[0].times_plus(b[0], total[0]), a[0].times_plus(b[1], a[1].times_plus(b[0], total[1]))

    def divide(self, a: Number, b: Number) -> Number:
        inverse = 1.0 / b[0]
        quotient = a[0] * inverse
        return quotient, (-quotient).times_plus(b[1], a[1]) * inverse


class Best(Semiring):
    """A system of logarithms, with the maximum in place of the sum."""

    @abstractmethod
    def divide(self, a: Number, b: Number) -> Number: ...

    @abstractmethod
    def lead(self, a: Number, b: Number) -> Value:
        """log(a / b), which is NaN between zeros."""

    @abstractmethod
    def reaches(self, a: Number, b: Number) -> Value:
        """Whether a is at least b."""


class MaxPlus(Best):
    """Logarithms are held in a unit in which no sum of finite ones overflows."""

    parts = 1
    UNIT = LARGE_UNIT

    @property
    def zero(self) -> Number:
        return (self.zeros.like(-math.inf),)

    @property
    def one(self) -> Number:
        return (self.zeros,)

    def exp(self, a: Value, b: Value | None = None, rate: Value | None = None) -> Number:
        return (difference(a * (1 / self.UNIT), None if b is None else b * (1 / self.UNIT)),)

    def multiply(self, a: Number, b: Number) -> Number:
        return (a[0] + b[0],)

    def divide(self, a: Number, b: Number) -> Number:
        return (a[0] - b[0],)

    def add(self, a: Number, b: Number) -> Number:
        return (b[0].at_least(a[0]),)

    def is_zero(self, a: Number) -> Value:
        return a[0].equals(-math.inf)

    def lead(self, a: Number, b: Number) -> Value:
        return (a[0] - b[0]) * self.UNIT

    def reaches(self, a: Number, b: Number) -> Value:
        return a[0] >= b[0]
