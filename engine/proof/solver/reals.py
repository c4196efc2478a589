"""Real numbers, as polynomials over atoms: input elements, and functions of other polynomials.

Most identities hold once both sides are multiplied out, and only the rest needs the solver. A rule
rounds the weights that it computes, so a coefficient has a radius: how far rounding may have moved
it. The model's own constants have none. A truth value is the number 0 or 1.
"""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from engine.model import DType
from engine.proof.question import NoMeaning

Monomial = tuple[int, ...]  # the numbers of its atoms, in order
Coefficient = tuple[Fraction, float]  # with its radius

_MOST_PRODUCTS = 200_000
_INCREASING: dict[str, Callable[[float], float]] = {
    "Sqrt": math.sqrt,
    "Exp": math.exp,
    "Log": math.log,
    "Erf": math.erf,
    "Tanh": math.tanh,
}


class Atom(NamedTuple):
    name: str
    operands: tuple[Real, ...] = ()
    dtype: DType | None = None  # of an input element


class Reals:
    """The atoms of one question."""

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.is_rounded = False  # whether a radius was needed to call two numbers equal
        self._similar: dict[object, list[int]] = defaultdict(list)

    def symbol(self, name: str, dtype: DType) -> Real:
        return self.atom(Atom(name, dtype=dtype))

    def number(self, number: Any, radius: float = 0.0) -> Real:
        if not math.isfinite(number):
            raise NoMeaning("an infinite or NaN constant")
        return Real(self, {(): (Fraction(number), radius)} if number or radius else {})

    def atom(self, atom: Atom) -> Real:
        """Atoms with equal operands are one atom."""
        outline = (frozenset(each.significant().terms) for each in atom.operands)
        similar = self._similar[atom.name, *outline]
        for index in similar:
            if all(map(Real.equals, atom.operands, self.atoms[index].operands)):
                break
        else:
            similar.append(index := len(self.atoms))
            self.atoms.append(atom)
        return Real(self, {(index,): (Fraction(1), 0.0)})


class Real:
    """One element of a tensor."""

    def __init__(self, reals: Reals, terms: dict[Monomial, Coefficient]) -> None:
        self.reals, self.terms = reals, terms

    @property
    def constant(self) -> Fraction | None:
        return None if any(self.terms) else self.terms.get((), (Fraction(0),))[0]

    def significant(self) -> Real:
        """Without the terms that rounding explains."""
        return Real(self.reals, {m: c for m, c in self.terms.items() if abs(c[0]) > c[1]})

    def minus(self, other: Real) -> Real:
        """The difference that rounding does not explain."""
        rest = (difference := self - other).significant()
        if any(mid for m, (mid, _) in difference.terms.items() if m not in rest.terms):
            self.reals.is_rounded = True
        return rest

    def equals(self, other: Real) -> bool:
        return not (self - other).significant().terms and not self.minus(other).terms

    def like(self, other: Any) -> Real:
        return other if isinstance(other, Real) else self.reals.number(other)

    def __add__(self, other: Any) -> Real:
        terms = dict(self.terms)
        for monomial, coefficient in self.like(other).terms.items():
            _add_term(terms, monomial, *coefficient)
        return Real(self.reals, terms)

    def __neg__(self) -> Real:
        return Real(self.reals, {m: (-mid, radius) for m, (mid, radius) in self.terms.items()})

    def __sub__(self, other: Any) -> Real:
        return self + -self.like(other)

    def __mul__(self, other: Any) -> Real:
        terms: dict[Monomial, Coefficient] = {}
        factor = self.like(other).terms
        if len(self.terms) * len(factor) > _MOST_PRODUCTS:
            raise TimeoutError
        for left, (a, r) in self.terms.items():
            for right, (b, s) in factor.items():
                radius = abs(a) * s + abs(b) * r + r * s if r or s else 0.0
                _add_term(terms, tuple(sorted(left + right)), a * b, radius)
        return Real(self.reals, terms)

    def __truediv__(self, other: Any) -> Real:
        """Nothing is assumed of a divisor. Where it is 0, its inverse is an unknown number."""
        _, inverse, rest = self.like(other)._factored()
        return self * inverse if rest.constant == 1 else self * inverse * rest.call("inverse")

    def _factored(self) -> tuple[Real, Real, Real]:
        """(c, 1 / c, self / c) for the last coefficient c, so that multiples share their atoms."""
        if not (terms := self.significant().terms):
            return self.like(1), self.like(1), self
        mid, radius = terms[last := max(terms)]
        spread = radius / float(abs(mid) * (abs(mid) - Fraction(radius))) if radius else 0.0
        inverse = Real(self.reals, {(): (1 / mid, spread)})
        rest = Real(self.reals, (self * inverse).terms | {last: (Fraction(1), 0.0)})
        return Real(self.reals, {(): (mid, radius)}), inverse, rest

    def _relu(self) -> Real:
        if self.constant is not None:
            return self if self.constant > 0 else self.like(0)
        factor, _, rest = self._factored()
        relu = rest._relu() if rest.constant is not None else rest.call("relu")
        return factor * (relu if (factor.constant or 0) > 0 else rest - relu)

    def less(self, other: Any) -> Real:
        if (gap := self.like(other) - self).constant is not None:
            return self.like(int(gap.constant > 0))
        factor, _, rest = gap._factored()
        return (rest if (factor.constant or 0) > 0 else -rest).call("is positive")

    def equal(self, other: Any) -> Real:
        if (gap := self - other).constant is not None:
            return self.like(int(gap.constant == 0))
        return gap._factored()[2].call("is zero")

    def pick(self, yes: Real, no: Any) -> Real:
        return self * yes + (-self + 1) * no

    def max(self, other: Any) -> Real:
        if self.constant is not None and self.like(other).constant is not None:
            return self.less(other).pick(self.like(other), self)
        return self if other == -math.inf else (self - other)._relu() + other

    def min(self, other: Any) -> Real:
        return -(-self).max(-other)

    def abs(self) -> Real:
        return self._relu() * 2 - self

    def sign(self) -> Real:
        return self.like(0).less(self) - self.less(0)

    def floor(self) -> Real:
        return self.call("floor") if self.constant is None else self.like(self.constant // 1)

    def round(self) -> Real:
        up = (self + 0.5).floor()
        return up - up.equal(self + 0.5) * (up - (up / 2).floor() * 2)  # a tie goes to even

    def is_nan(self) -> Real:
        """Unknown, not false: a rule that drops a test for NaN is not right as algebra."""
        return self.call("IsNaN", to=np.dtype(bool))

    def cast(self, source: DType, to: DType) -> Real:
        if to == source or to.kind == "f" or source.kind == "b":
            return self
        return -self.equal(0) + 1 if to.kind == "b" else self.call(f"Cast {source} {to}")

    def call(self, name: str, *others: Real, to: DType | None = None) -> Real:
        """An uninterpreted function. `facts.py` has what the solver knows of some."""
        if name in _INCREASING and self.constant is not None:
            function, mid = _INCREASING[name], float(self.constant)
            radius = self.terms.get((), (0, 0.0))[1]
            with contextlib.suppress(ValueError, OverflowError):
                value, width = function(mid), function(mid + radius) - function(mid - radius)
                return self.reals.number(value, width / 2 + abs(value) * 2**-50)
        result = self.reals.atom(Atom(name, (self, *others)))
        return result.call("is positive") if to == np.dtype(bool) else result


def _add_term(terms: dict[Monomial, Coefficient], at: Monomial, mid: Fraction, r: float) -> None:
    if at in terms:
        mid, r = mid + terms[at][0], r + terms[at][1]
    if mid or r:
        terms[at] = mid, r
    else:
        terms.pop(at, None)
