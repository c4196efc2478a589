"""Symbolic sizes: polynomials with integer coefficients, such as `2*batch*seq + 1`.

Comparing them gives True, False or UNKNOWN. UNKNOWN is falsy, so `a == b` reads "provably equal"
and `a != b` reads "provably different".
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Collection, Iterable
from typing import Any


class Unknown:
    """The third truth value."""

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "unknown"


UNKNOWN: Any = Unknown()
_LONGEST_FORMULA = 200  # symbols; one that uses a size twice at each level doubles with each


class Symbol(str):
    """A named size, or a size that is no polynomial, such as `min(512, seq)`."""

    kind: str
    args: tuple[Size, ...]
    length: int  # how many symbols its formula has, written out


Terms = dict[tuple[Symbol, ...], int]


class Dim:
    """A polynomial that is not a plain integer. Arithmetic gives an int whenever it can."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    def __reduce__(self) -> tuple[type, tuple[Terms]]:
        return Dim, (self.terms,)  # another process hashes strings otherwise

    @property
    def symbols(self) -> set[Symbol]:
        return {each for product in self.terms for each in product}

    def __add__(self, other: Size) -> Size:
        terms = dict(self.terms)
        for product, factor in _terms(other).items():
            terms[product] = terms.get(product, 0) + factor
        return _size(terms)

    def __mul__(self, other: Size) -> Size:
        terms: Terms = {}
        for left, a in self.terms.items():
            for right, b in _terms(other).items():
                product = tuple(sorted(left + right))
                terms[product] = terms.get(product, 0) + a * b
        return _size(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return Dim({symbols: -factor for symbols, factor in self.terms.items()})

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, divisor: int) -> Size:
        """Rounds down. `divisor` is a positive integer."""
        whole = _size({product: factor // divisor for product, factor in self.terms.items()})
        rest = self - whole * divisor
        if isinstance(rest, int):
            return whole
        inner, offset = _without_offset(rest)
        if len(parts := parts_of(inner, "floor")) == 2 and isinstance(parts[1], int):
            # Strides in a row are one stride, which is how exporters compute such a size.
            return whole + (parts[0] + offset * parts[1]) // (parts[1] * divisor)
        return whole + derived("floor", rest, divisor)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Dim) and self.terms == other.terms:
            return True
        if not isinstance(other, Dim | int):
            return False
        gap = self - other
        return False if lower_bound(gap) > 0 or lower_bound(-gap) > 0 else UNKNOWN

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return UNKNOWN if equal is UNKNOWN else not equal

    def __ge__(self, other: Size) -> Any:
        gap = self - other
        if lower_bound(gap) >= 0:
            return True
        return False if lower_bound(-gap) > 0 else UNKNOWN

    def __gt__(self, other: Size) -> Any:
        return self >= other + 1

    def __le__(self, other: Size) -> Any:
        return -self >= -other

    def __lt__(self, other: Size) -> Any:
        return self <= other - 1

    def spelled(self) -> str:
        """A text that only this polynomial has."""
        parts = (
            "*".join([str(factor)] * (factor != 1 or not product) + list(product))
            for product, factor in sorted(self.terms.items(), reverse=True)
        )
        return "+".join(parts).replace("+-", "-")

    def __repr__(self) -> str:
        return "?" if "?" in (text := self.spelled()) else text


Size = int | Dim


def symbol(name: str, kind: str = "input", args: tuple[Size, ...] = ()) -> Dim:
    """Kinds: "input" and "opaque" sizes are never negative; a "value" may be."""
    made = Symbol(name)
    made.kind, made.args, made.length = kind, args, 1 + _length(args)
    return Dim({(made,): 1})


def _length(sizes: Iterable[Size]) -> int:
    return sum(each.length for size in sizes for symbols in _terms(size) for each in symbols)


def opaque(*identity: object, kind: str = "opaque") -> Dim:
    """A size that we cannot express. The same `identity` gives the same size."""
    text = "|".join(map(spelling, identity))
    return symbol("?" + hashlib.sha1(text.encode(errors="replace")).hexdigest()[:16], kind)


def same(a: object, b: object) -> bool:
    """Whether two sizes are provably equal."""
    if isinstance(a, Dim):
        return isinstance(b, Dim) and a.terms == b.terms
    return not isinstance(b, Dim) and a == b


def lower_bound(size: Size, nonzero: Collection[Size] = ()) -> float:
    """The least that `size` can be, if the sizes in `nonzero` are at least 1."""
    if isinstance(size, int):
        return size
    total: float = 0
    for symbols, factor in size.terms.items():
        if symbols and (factor < 0 or any(each.kind == "value" for each in symbols)):
            return -math.inf
        if nonzero or not symbols:
            total += factor * math.prod(_least(each, nonzero) for each in symbols)
    return max(total, 1) if size in nonzero else total


def _least(symbol: Symbol, nonzero: Collection[Size]) -> float:
    bounds = [max(lower_bound(each, nonzero), 0) for each in symbol.args] or [0]
    pick = max if symbol.kind == "max" else min
    least = bounds[0] // bounds[1] if symbol.kind == "floor" else pick(bounds)
    alike = (each for each in nonzero if isinstance(each, Dim) and (symbol,) in each.terms)
    offsets = (offset for size, offset in map(_without_offset, alike) if _is_symbol(size))
    return max([least, *(1 - offset for offset in offsets)])


def at_least_one(size: Size) -> Size:
    """A plainer size that is at least 1 just when `size` is: `n - 9` for `n // 5 - 1`."""
    inner, offset = _without_offset(size)
    if len(parts := parts_of(inner, "floor")) == 2:
        return at_least_one(parts[0] - (1 - offset) * parts[1] + 1)
    return size


def _without_offset(size: Size) -> tuple[Size, int]:
    offset = _terms(size).get((), 0)
    return size - offset, offset


def _is_symbol(size: Size) -> bool:
    return isinstance(size, Dim) and list(size.terms.values()) == [1]


def factors(size: Size) -> list[Size]:
    """The dynamic sizes of which `size` is a product. If it is not 0, none of them is."""
    if isinstance(size, int) or lower_bound(size) != 0:
        return []
    return [Dim({(each,): 1}) for each in size.symbols] if len(size.terms) == 1 else [size]


def product(sizes: Iterable[Size]) -> Size:
    """min(a, b) times max(a, b) is a times b."""
    parts = list(sizes)
    for index, size in enumerate(parts):
        if len(pair := parts_of(size, "min")) == 2:
            most = _extreme("max", *pair)
            if others := [at for at, each in enumerate(parts) if same(each, most)]:
                parts[index], parts[others[0]] = pair
    return math.prod(parts)  # type: ignore[type-var]


def divide(total: Size, part: Size) -> Size | None:
    """`total / part` if that is a polynomial."""
    quotient: Size = 0
    if same(part, 0):
        return None
    lead, lead_factor = max(_terms(part).items(), key=_degree)
    while not same(total, 0):
        symbols, factor = max(_terms(total).items(), key=_degree)
        rest = list(symbols)
        if factor % lead_factor or any(rest.count(each) < lead.count(each) for each in lead):
            return None
        for each in lead:
            rest.remove(each)
        term = _size({tuple(rest): factor // lead_factor})
        quotient, total = quotient + term, total - term * part
    return quotient


def minimum(a: Size, b: Size, nonzero: Collection[Size] = ()) -> Size:
    ordered = _ordered(a, b, nonzero)
    return ordered[0] if ordered else _extreme("min", a, b)


def maximum(a: Size, b: Size, nonzero: Collection[Size] = ()) -> Size:
    ordered = _ordered(a, b, nonzero)
    return ordered[1] if ordered else _extreme("max", a, b)


def _ordered(a: Size, b: Size, nonzero: Collection[Size]) -> tuple[Size, Size] | None:
    if lower_bound(b - a, nonzero) >= 0:
        return a, b
    return (b, a) if lower_bound(a - b, nonzero) >= 0 else None


def _extreme(kind: str, a: Size, b: Size) -> Dim:
    return derived(kind, *sorted({*parts_of(a, kind), *parts_of(b, kind)}, key=spelling))


def parts_of(size: Size, kind: str) -> tuple[Size, ...]:
    """The arguments of `size` if it is one symbol of this kind, as in min(a, b); else itself."""
    if isinstance(size, Dim) and len(size.terms) == 1:
        ((symbols, factor),) = size.terms.items()
        if factor == 1 and len(symbols) == 1 and symbols[0].kind == kind:
            return symbols[0].args
    return (size,)


def derived(kind: str, *args: Size) -> Dim:
    """The symbol for the "floor" of a quotient, or the "min", "max" or "either" of sizes."""
    text = f"{kind}({', '.join(map(spelling, args))})"
    if kind == "floor":
        text = f"({spelling(args[0])})//{args[1]}"
    if len(text) > 40:
        text = opaque(text).spelled()
    never_negative = (any if kind == "max" else all)(lower_bound(each) >= 0 for each in args)
    is_size = never_negative or kind == "either"
    if _length(args) > _LONGEST_FORMULA:
        return opaque(text, kind="opaque" if is_size else "value")
    return symbol(text, kind if is_size else "value", args)


def spelling(size: object) -> str:
    return size.spelled() if isinstance(size, Dim) else str(size)


def _degree(term: tuple[tuple[Symbol, ...], int]) -> tuple[int, tuple[Symbol, ...]]:
    return len(term[0]), term[0]


def _terms(size: Size) -> Terms:
    return size.terms if isinstance(size, Dim) else {(): int(size)}


def _size(terms: Terms) -> Size:
    terms = {symbols: factor for symbols, factor in terms.items() if factor}
    return Dim(terms) if any(terms) else terms.get((), 0)
