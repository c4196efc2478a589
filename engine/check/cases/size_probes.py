"""Other sizes for a step's dynamic dims: 0, 1, and both sides of each size that the step names."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from engine.check.case import Case, CaseKind
from engine.check.cases.operands import Operands
from engine.check.cases.value_probes import Slot, distinct_values
from engine.check.inputs.dim_algebra import evaluated, free_symbols, name_of
from engine.check.inputs.dim_relations import Relations
from engine.model import ELEMENTWISE, Dim, Fact, Symbol

Sizes = dict[Symbol, int]

_MOST_ELEMENTS = 2**22  # of an operand
_MOST_RESULT_ELEMENTS = 2**26
_MOST_PROBES = 12
_IGNORE_ZEROS = ELEMENTWISE | {"Identity", "Transpose", "Unsqueeze", "Shape", "Where", "CastLike"}
_MIND_ONES = {"Squeeze", "Expand", "Tile", "Split"}  # they treat a dim of 1 in a way of its own


def size_probes(
    operands: Operands,
    slots: Mapping[str, Slot],
    real: Case,
    relations: Relations,
    more_sizes: Iterable[int] = (),
) -> list[Case]:
    """The step's operands as they would be at other sizes of the model's free dims."""
    facts = operands.before.input_facts | operands.after.input_facts
    named = sorted(operands.own_sizes().union(more_sizes))
    shapes = {f.shape for f in facts.values() if f.shape and not f.shape.is_static}
    broadcasts = len(shapes) > 1 or not operands.kinds.isdisjoint(_MIND_ONES)
    minds_zeros = not operands.kinds <= _IGNORE_ZEROS
    if not (named or broadcasts or minds_zeros):
        return []
    stated = [s for f in facts.values() for s in (*(f.shape or ()), *(f.content or ()))]
    dynamic = list({size.spelled(): size for size in stated if isinstance(size, Dim)}.values())
    free, dims = sorted({each for size in dynamic for each in free_symbols(size)}), real.dims
    if not dynamic or operands.before.bodies or any(name_of(each) not in dims for each in free):
        return []
    now = _shown(facts, real.values) | {each: dims[name_of(each)] for each in free}
    wishes = _worth_trying(now, free, dynamic, named, broadcasts)
    related = (_related(each, now, free, relations) for each in wishes)
    tries = chain(
        _emptied(now, free * minds_zeros, dims, relations),
        related,
        _past_opaque(now, named, dims, relations),
    )
    found: dict[Hashable, Case] = {}
    for sizes, model_dims in tries:
        key = tuple(model_dims.items())
        if key in found or sizes == now or _largest_result(operands, sizes) > _MOST_RESULT_ELEMENTS:
            continue
        if made := _at(sizes, facts, real.values, slots):
            label = "probe: " + ", ".join(f"{name}={size}" for name, size in key)
            found[key] = Case(label, made, CaseKind.RESIZED, model_dims)
            if len(found) == _MOST_PROBES + len(free) * minds_zeros:
                break
    return list(found.values())


def _largest_result(operands: Operands, sizes: Sizes) -> int:
    """In elements, as far as is known."""
    shapes = (operands.graph.fact(name).shape or () for name in operands.before.outputs)
    return max(math.prod(evaluated(size, sizes) or 1 for size in shape) for shape in shapes)


def _emptied(
    now: Sizes, free: list[Symbol], dims: Mapping[str, int], relations: Relations
) -> Iterator[tuple[Sizes, dict[str, int]]]:
    """One dim is 0, with those that must follow it: onnxruntime joins empty parts of any shape."""
    for symbol in free:
        empty = relations.implied_by({name_of(symbol): 0}) | {name_of(symbol): 0}
        empty = {name: size for name, size in empty.items() if size != dims.get(name)}
        if min(empty.values(), default=-1) == 0 and not relations.broken_at({**dims, **empty}):
            yield now | {s: empty[name_of(s)] for s in free if name_of(s) in empty}, empty


def _related(
    wished: Sizes, now: Sizes, free: list[Symbol], relations: Relations
) -> tuple[Sizes, dict[str, int]]:
    """The dim that was raised most keeps its size, and those that depend on it follow."""
    first, *others = sorted(free, key=lambda s: (wished[s] == now[s], -wished[s]))
    given = {name_of(first): wished[first]}
    fitting = given | relations.nearest({name_of(s): wished[s] for s in others}, given)
    model_dims = {name_of(s): fitting[name_of(s)] for s in free}
    return wished | {s: model_dims[name_of(s)] for s in free}, model_dims


def _past_opaque(
    now: Sizes, named: list[int], dims: Mapping[str, int], relations: Relations
) -> Iterator[tuple[Sizes, dict[str, int]]]:
    """A size that no formula gives, as behind a pool, is taken to grow with the longest dims."""
    longest = max(dims.values(), default=0)
    for symbol, size in now.items():
        for past in (each + 1 for each in named if symbol.kind == "opaque" and 0 < size <= each):
            factor = 2 * past // size + 1
            grown = {name: n * factor if 2 * n >= longest else n for name, n in dims.items()}
            if grown:
                yield now | {symbol: past}, relations.nearest(grown, {})


def _worth_trying(
    now: Sizes, free: list[Symbol], dynamic: list[Dim], named: list[int], broadcasts: bool
) -> Iterator[Sizes]:
    least = now | dict.fromkeys(free, 1)
    for size in reversed([each for each in named if each < _MOST_ELEMENTS]):
        for symbol in free:
            for dim in (each for each in dynamic if symbol in free_symbols(each)):
                base = now if size < 64 else least
                if past := _first_past(size, dim, symbol, base):
                    yield from (base | {symbol: n} for n in (past, past - 1) if n > 1)
    if broadcasts and len(free) > 1:  # some of them are 1, and the others are not
        yield from (now | {symbol: 1} for symbol in free)
        yield from (least | {symbol: now[symbol]} for symbol in free)


def _first_past(size: int, dim: Dim, symbol: Symbol, others: Sizes) -> int | None:
    """The least value of `symbol` at which `dim` is over `size`."""
    if dim.terms == {(symbol,): 1}:
        return size + 1
    if evaluated(dim, others) is None:
        return None
    past = bisect_right(
        range(64 * size), size, key=lambda n: evaluated(dim, others | {symbol: n}) or 0
    )
    return past if past < 64 * size else None


def _at(
    sizes: Sizes, facts: Mapping[str, Fact], real: Mapping[str, Any], slots: Mapping[str, Slot]
) -> dict[str, Any] | None:
    made = dict(real)
    for index, (name, fact) in enumerate(facts.items()):
        if fact.shape is None or not isinstance(real[name], np.ndarray):
            continue
        shape: Any = tuple(evaluated(size, sizes) for size in fact.shape)
        content = [evaluated(size, sizes) for size in fact.content or ()]
        if None in (*shape, *content):
            return None
        if min(shape, default=0) < 0 or math.prod(shape) > _MOST_ELEMENTS:
            return None
        if content:
            made[name] = np.array(content).astype(real[name].dtype).reshape(shape)
        elif shape != real[name].shape and name in slots:
            made[name] = distinct_values(slots[name], shape, index)
        elif shape != real[name].shape:
            made[name] = np.resize(real[name], shape)
    return made


def _shown(facts: Mapping[str, Fact], real: Mapping[str, Any]) -> Sizes:
    """The symbols that are a whole dim of an operand, with their values."""
    return {
        next(iter(size.symbols)): actual
        for name, fact in facts.items()
        for size, actual in zip(fact.shape or (), getattr(real[name], "shape", ()), strict=False)
        if isinstance(size, Dim) and list(size.terms.values()) == [1]
        if len(next(iter(size.terms))) == 1 and not next(iter(size.symbols)).args
    }
