"""Logarithms as sums of several floats, so that masks cancel and long chains keep their digits.

Each limb but the last holds multiples of a quantum, which is chosen for the row so that adding them never
rounds. The first limbs take the leading bits of the row's largest log-weights, and the next ones what is
left. Where the inputs are as precise as the arithmetic, one more takes the whole numbers. Only the last
limb, which is small, ever rounds. A sum of terms takes each limb's maximum in turn, and hands what each term
falls short by down to the next limb.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from semc.engine.engine import Array
from semc.engine.portable.backend import Backend

_MASK_SIZES = 2  # that a row can have, beside ordinary numbers
_MOST_LIMBS_FOR_A_MASK = 4
_SCALE = 2.0**60  # by which exact limbs are divided, where their sums could overflow
# Finite, so that differences are never NaN. Arrays, since torch's ONNX exporter rounds numbers to float32.
_ZEROS = {24: np.array([-(2.0**100)], np.float32), 53: np.array([-(2.0**996)])}
_LEAST_LOG_SHARE = -1e4  # of a share that is 0 anyway


class Format(NamedTuple):
    leading: int  # limbs whose quantum depends on the row
    has_wholes: bool
    digits: int  # of the arithmetic

    @classmethod
    def of(cls, xp: Any, inputs: Any, arithmetic: Any, addends: int) -> "Format":
        """For these two types, and products of so many weights."""
        given, digits = (24 if dtype == xp.float32 else 53 for dtype in (inputs, arithmetic))
        taken_by_a_limb = max(1, digits - 3 - addends.bit_length())
        leading = _MASK_SIZES * min(-(-given // taken_by_a_limb), _MOST_LIMBS_FOR_A_MASK)
        return cls(leading, given == digits, digits)

    @property
    def zero(self) -> np.ndarray:
        """The first limb of a weight of 0."""
        return _ZEROS[self.digits]

    @property
    def plain(self) -> "Format":
        """For rows that leave nothing to the leading limbs."""
        return self._replace(leading=0)

    @property
    def exact(self) -> int:
        return self.leading + self.has_wholes

    @property
    def scale(self) -> float:
        return _SCALE if self.has_wholes else 1.0

    @property
    def most_left(self) -> float:
        """How large what the leading limbs leave may add up to. Past that, it would round too much."""
        return 2.0 ** (self.digits - 1) if self.has_wholes else 2.0**31


def split(xp: Any, form: Format, scaled: Array, bound: Callable[[Array], Array]) -> tuple[list[Array], Array]:
    """The limbs of logarithms that were divided by the scale, and how much the leading ones left.

    `bound` gives, for each row, the most that such numbers can add up to in any product.
    """
    limbs, left = [], scaled
    for _ in range(form.leading):
        # Adding a larger number rounds to its last bit, which is at least 1 (Rump's extraction).
        large = 4 * bound(left) + 1.5 * 2.0**form.digits / form.scale
        limbs.append((large + left) - large)
        left = left - limbs[-1]
    if not form.has_wholes:
        return [*limbs, left], bound(left)
    left = left * form.scale
    wholes = xp.round(left)
    return [*limbs, wholes * (1 / form.scale), left - wholes], bound(left)


class Logarithms:
    """The arithmetic of weights. A term's slope is its share of the sum.

    A plane after the limbs is the rate at which the logarithm moves. Shares then have a rate too.
    """

    def __init__(
        self, backend: Backend, form: Format, *, has_slopes: bool, is_tempered: bool = False
    ) -> None:
        self._backend, self._xp, self._form = backend, backend.xp, form
        self._has_slopes, self._is_tempered = has_slopes, is_tempered
        self._add, self._subtract, _ = backend.overwriting

    def product(self, left: Array, right: Array) -> Array:
        planes = self._add(left, right)
        return self._carried(list(self._xp.unstack(planes))) if self._form.has_wholes else planes

    def total(self, left: Array, right: Array) -> tuple[Array, Array]:
        xp, planes = self._xp, self._xp.unstack(self._add(left, right))
        tops, last = self._tops(planes)
        top = xp.max(last, axis=0)
        lead = self._subtract(last, top)
        terms = xp.exp(lead)
        total = xp.sum(terms, axis=0)
        log_total, has_rates = xp.log(total), len(planes) > self._form.exact + 1
        if not has_rates:
            slopes = (terms / total)[None] if self._has_slopes else None
            return self._carried([*tops, top + log_total]), slopes
        shares, rates = terms / total, planes[-1]
        if self._is_tempered:  # measured from the sum's own logarithm, a rate is minus an entropy
            rates = rates + (xp.clip(lead, _LEAST_LOG_SHARE, None) - log_total)
        rate = xp.sum(shares * rates, axis=0)
        slopes = xp.stack([shares, shares * (rates - rate)]) if self._has_slopes else None
        return self._carried([*tops, top + log_total, rate]), slopes

    def _tops(self, planes: tuple[Array, ...]) -> tuple[list[Array], Array]:
        """The exact limbs of the sum, and each term's logarithm less those."""
        tops, own = [], planes[0]
        for limb in range(1, self._form.exact + 1):
            tops.append(self._xp.max(own, axis=0))
            shortfall = self._subtract(own, tops[-1])
            if limb == self._form.exact and self._form.has_wholes:
                shortfall = shortfall * self._form.scale
            own = self._add(shortfall, planes[limb])
        return tops, own

    def _carried(self, planes: list[Array]) -> Array:
        if self._form.has_wholes:
            last = self._form.exact
            carry = self._xp.round(planes[last])
            planes[last - 1 : last + 1] = (
                planes[last - 1] + carry * (1 / self._form.scale),
                planes[last] - carry,
            )
        return self._xp.stack(planes) if len(planes) > 1 else planes[0][None]


class BestLogarithms(Logarithms):
    """The maximum in place of the sum. Exactly one term has the slope 1, however many are tied."""

    def total(self, left: Array, right: Array) -> tuple[Array, Array]:
        tops, last = self._tops(self._xp.unstack(self._add(left, right)))
        top = self._xp.max(last, axis=0)
        return self._carried([*tops, top]), first_best(self._backend, last, top)[None]


def first_best(backend: Backend, terms: Array, top: Array) -> Array:
    """1 at the first maximum along the first axis, and 0 elsewhere."""
    xp, width = backend.xp, terms.shape[0]
    ranks = xp.reshape(xp.astype(width - backend.arange(width), terms.dtype), (width, 1, 1))
    claims = xp.astype(terms == top, terms.dtype) * ranks
    return xp.astype(ranks == xp.max(claims, axis=0), terms.dtype)
