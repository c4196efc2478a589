"""Numbers as the machine has them: integers are bit-vectors, and floats are IEEE floats."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import z3

from engine.model import DType
from engine.proof.question import NoMeaning

BOOL = np.dtype(bool)
_FLOATS = {"float16": z3.Float16(), "float32": z3.Float32(), "float64": z3.Float64()}
_NEAREST = z3.RNE()


@cache
def _sort(dtype: DType) -> Any:
    if dtype.kind in "iu":
        return z3.BitVecSort(8 * dtype.itemsize)
    if dtype != BOOL and dtype.name not in _FLOATS:
        raise NoMeaning(f"the type {dtype}")
    return _FLOATS.get(dtype.name, z3.BoolSort())


class Bits:
    """One element of a tensor."""

    def __init__(self, term: Any, dtype: DType) -> None:
        self.term, self.dtype, self.is_float = term, dtype, dtype.kind == "f"

    @staticmethod
    def symbol(name: str, dtype: DType) -> Bits:
        return Bits(z3.Const(name, _sort(dtype)), dtype)

    @staticmethod
    def number(number: Any, dtype: DType) -> Bits:
        return _from_bytes(np.array(number).astype(dtype).tobytes(), dtype)

    def value_in(self, model: Any) -> Any:
        if self.dtype == BOOL:
            return z3.is_true(model.eval(self.term, True))
        if self.is_float and z3.is_true(model.eval(z3.fpIsNaN(self.term), True)):
            return np.nan
        bits = model.eval(z3.fpToIEEEBV(self.term) if self.is_float else self.term, True)
        return np.array(bits.as_long(), f"u{self.dtype.itemsize}").view(self.dtype)

    def differs_from(self, other: Bits) -> Any:
        """As `identical` counts: NaN equals NaN, and -0.0 equals 0.0."""
        a, b = self.term, other.term
        return z3.And(a != b, z3.Not(z3.fpEQ(a, b))) if self.is_float else a != b

    def like(self, other: Any) -> Bits:
        return other if isinstance(other, Bits) else Bits.number(other, self.dtype)

    def _new(self, term: Any) -> Bits:
        return Bits(term, self.dtype)

    def _in_order(self, other: Any) -> list[Any]:
        """So that a + b and b + a are one term, which the solver need not take apart."""
        return sorted([self.term, self.like(other).term], key=z3.AstRef.get_id)

    def _is_one(self) -> bool:
        return bool(self.term.eq(self.like(1).term))

    def __add__(self, other: Any) -> Bits:
        a, b = self._in_order(other)
        return self._new(a + b)

    def __sub__(self, other: Any) -> Bits:
        return self._new(self.term - self.like(other).term)

    def __neg__(self) -> Bits:
        return self._new(-self.term)

    def __mul__(self, other: Any) -> Bits:
        if self._is_one() or self.like(other)._is_one():
            return self.like(other) if self._is_one() else self
        a, b = self._in_order(other)
        return self._new(a * b)

    def __truediv__(self, other: Any) -> Bits:
        if (divisor := self.like(other))._is_one():
            return self
        a, b = self.term, divisor.term
        if self.is_float:
            return self._new(a / b)
        quotient = self._new(z3.UDiv(a, b) if self.dtype.kind == "u" else a / b)
        return self.cannot_divide_by(divisor).pick(self.call("Div", divisor), quotient)

    def remainder(self, other: Bits, truncates: bool) -> Bits:
        a, b = self.term, other.term
        rest = z3.URem(a, b) if self.dtype.kind == "u" else z3.SRem(a, b) if truncates else a % b
        return self.cannot_divide_by(other).pick(self.call("Mod", other), self._new(rest))

    def cannot_divide_by(self, other: Bits) -> Bits:
        """Integer division by 0 is undefined, and so is a quotient that does not fit."""
        lowest = self.equal(np.iinfo(self.dtype).min).term
        overflows = z3.And(lowest, other.term == -1, self.dtype.kind == "i")
        return Bits(z3.Or(other.term == 0, overflows), BOOL)

    def less(self, other: Any) -> Bits:
        a, b = self.term, self.like(other).term
        return Bits(z3.ULT(a, b) if self.dtype.kind == "u" else a < b, BOOL)

    def equal(self, other: Any) -> Bits:
        a, b = self._in_order(other)
        return Bits(z3.fpEQ(a, b) if self.is_float else a == b, BOOL)

    def pick(self, yes: Bits, no: Any) -> Bits:
        return Bits(z3.If(self.term, yes.term, yes.like(no).term), yes.dtype)

    def max(self, other: Any) -> Bits:
        return self._extreme("Max", self.like(other), self.less(other))

    def min(self, other: Any) -> Bits:
        return self._extreme("Min", self.like(other), self.like(other).less(self))

    def _extreme(self, name: str, other: Bits, other_wins: Bits) -> Bits:
        """NaN wins. Between 0.0 and -0.0 a runtime may take either."""
        winner = other_wins.pick(other, self)
        if not self.is_float:
            return winner
        either = self.call(f"{name} of zeros", other, to=BOOL).pick(other, self)
        return other.is_nan().pick(other, self.equal(other).pick(either, winner))

    def abs(self) -> Bits:
        return self._new(z3.fpAbs(self.term)) if self.is_float else self.less(0).pick(-self, self)

    def sign(self) -> Bits:
        sign = self.less(0).pick(
            self.like(-1), self.like(0).less(self).pick(self.like(1), self.max(0))
        )
        is_open = self.dtype == np.float16  # where onnxruntime gives 0 for NaN
        return self.is_nan().pick(self.call("Sign"), sign) if is_open else sign

    def floor(self) -> Bits:
        return self._new(z3.fpRoundToIntegral(z3.RTN(), self.term))

    def round(self) -> Bits:
        return self._new(z3.fpRoundToIntegral(_NEAREST, self.term))

    def is_nan(self) -> Bits:
        return Bits(z3.fpIsNaN(self.term), BOOL)

    def bitwise(self, operator: Any, other: Bits) -> Bits:
        return self._new(operator(self.term, other.term))

    def cast(self, source: DType, to: DType) -> Bits:
        term, sort, is_signed = self.term, _sort(to), source.kind == "i"
        if to == source:
            return self
        if source == BOOL:
            return self.pick(Bits.number(1, to), 0)
        if to == BOOL:
            return Bits(z3.Not(self.equal(0).term), BOOL)
        if (source, to) == (np.float64, np.float16):  # runtimes round once, or twice
            return self.call("Cast", to=to)
        if to.kind == "f":
            from_integer = z3.fpSignedToFP if is_signed else z3.fpUnsignedToFP
            return Bits((z3.fpFPToFP if self.is_float else from_integer)(_NEAREST, term, sort), to)
        if self.is_float:  # undefined outside the integers' range
            wide, ends = z3.fpFPToFP(_NEAREST, term, z3.Float64()), np.iinfo(to)
            fits = z3.And(wide > float(ends.min - 1), wide < float(ends.max + 1))
            whole = (z3.fpToSBV if to.kind == "i" else z3.fpToUBV)(z3.RTZ(), term, sort)
            return Bits(z3.If(fits, whole, self.call("Cast", to=to).term), to)
        wide = (z3.SignExt if is_signed else z3.ZeroExt)(64, term)
        return Bits(z3.Extract(sort.size() - 1, 0, wide), to)

    def call(self, name: str, *others: Bits, to: DType | None = None) -> Bits:
        """An uninterpreted function: all that is known is that equal operands give one result."""
        operands, to = [self, *others], to or self.dtype
        name = " ".join([name, *(each.dtype.name for each in operands), to.name])
        function = z3.Function(name, *(each.term.sort() for each in operands), _sort(to))
        return Bits(function(*(each.term for each in operands)), to)


@cache
def _from_bytes(data: bytes, dtype: DType) -> Bits:
    sort, pattern = _sort(dtype), int.from_bytes(data, "little")
    if dtype == BOOL:
        return Bits(z3.BoolVal(bool(pattern)), dtype)
    bits = z3.BitVecVal(pattern, 8 * dtype.itemsize)
    return Bits(z3.simplify(z3.fpBVToFP(bits, sort)) if dtype.kind == "f" else bits, dtype)
