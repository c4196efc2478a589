"""Cutting tensors apart and joining them."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, need, op, rule, same
from engine.toolkit import sliced_indices
from rules.helpers import positive_axes

Ints = tuple[int, ...]


@rule("y = Slice(x, *_, steps=steps)")
def drop_identity_slice(x: Value, steps: Ints, y: Value) -> Value:
    """A forward Slice that keeps every element does nothing."""
    need(x.shape == y.shape)
    need(all(step > 0 for step in steps), "a backward Slice reverses")
    return x


@rule("y = Pad(x, *_, pads=pads)")
def drop_identity_pad(x: Value, pads: Ints) -> Value:
    """Padding by nothing does nothing."""
    need(not any(pads))
    return x


@rule("y = (Concat | Sum | Max | Min | Mean)(x) | Split(x, split=_)")
def drop_single_piece(x: Value, y: Value) -> Value:
    """Joining one tensor, or splitting it into one part, gives that tensor."""
    need(y.node and len(y.node.outputs) == 1, "there must be one part")
    return x


@rule("""
    inner = Slice(x, starts=s1, ends=e1, axes=a1, steps=t1)
    y = Slice(inner, starts=s2, ends=e2, axes=a2, steps=t2)
""")
def merge_slices(
    x: Value, s1: Ints, e1: Ints, a1: Ints, t1: Ints, s2: Ints, e2: Ints, a2: Ints, t2: Ints
) -> Draft:
    """One Slice can cut along several axes, and a cut of a cut is a cut."""
    cuts = dict(zip(positive_axes(a1, x.rank), zip(s1, e1, t1, strict=True), strict=True))
    for axis, *cut in zip(positive_axes(a2, x.rank), s2, e2, t2, strict=True):
        if axis in cuts:
            need(isinstance(x.shape[axis], int), "two cuts of one axis need its size")
            first = sliced_indices(x.shape[axis], *cuts[axis])
            second = sliced_indices(len(first), *cut)
            need(first.step > 0 and second.step > 0 and len(second) > 0, "forward cuts only")
            cut = [
                first[second[0]],
                first[second[-1]] + 1,
                first.step * second.step if len(second) > 1 else 1,
            ]
        cuts[axis] = (cut[0], cut[1], cut[2])
    starts, ends, steps = zip(*cuts.values(), strict=True)
    return op.Slice(x, starts=starts, ends=ends, axes=list(cuts), steps=steps)


def tiling(spans: list[range], size: int) -> list[int]:
    """The indices of spans that cover 0 to `size` end to end, in that order; empty if none do."""
    ways: dict[int, list[int]] = {0: []}
    for index in sorted(range(len(spans)), key=lambda index: spans[index].start):
        span = spans[index]
        if span and span.start in ways and len(ways[span.start]) >= len(ways.get(span.stop, [])):
            ways[span.stop] = [*ways[span.start], index]
    return ways.get(size, [])


@rule(
    """y = many(Slice(x, starts=start, ends=end, axes=axes, steps=[1]), share=x,
                agree=[axes[0] % x.rank])""",
    late=True,
)
def slices_to_split(
    x: Value, start: list[Ints], end: list[Ints], axes: list[Ints], y: list[Value]
) -> list[Any]:
    """Slices that tile an axis are the parts of one Split."""
    size = x.shape[axes[0][0]]
    need(isinstance(size, int), "the axis must have a fixed size")
    spans = [sliced_indices(size, a[0], b[0], 1) for a, b in zip(start, end, strict=True)]
    tiles = tiling(spans, size)
    need(len(tiles) > 1, "the Slices must tile the axis, with no gap and no overlap")
    parts = op.Split(x, axis=axes[0][0] % x.rank, split=[len(spans[index]) for index in tiles])
    part_of = dict(zip(tiles, parts, strict=True))
    return [part_of.get(index, unchanged) for index, unchanged in enumerate(y)]


@rule("[*parts] = Split(x, opt(_), axis=cut); y = Concat(*parts, axis=joined)")
def drop_split_concat(x: Value, cut: int, joined: int) -> Value:
    """Joining all the parts of a Split, in order, gives its input."""
    need(cut == joined or cut % x.rank == joined % x.rank, "the axis must be the same")
    return x


@rule("y = Concat(*parts, axis=axis)")
def merge_concats(parts: list[Value], axis: int, y: Value) -> Draft:
    """A Concat can take the parts of an inner Concat itself, and leave out empty parts."""

    def pieces(part: Value) -> list[Value]:
        if part.op_type == "Concat" and not part.is_shared and (part.axis - axis) % y.rank == 0:
            return part.inputs
        return [] if part.fact.shape and same(part.shape[axis], 0) else [part]

    flat = [piece for part in parts for piece in pieces(part)] or parts[:1]
    need(flat != parts, "no part is empty, or an unshared Concat on the same axis")
    return op.Concat(*flat, axis=axis)


@rule("""
    sequence = SplitToSequence(x, opt(const(split)), axis=axis, keepdims=keep)
    y = many(SequenceAt(sequence, const(position)), share=sequence, least=1)
""")
def sequence_to_split(
    x: list[Value], split: list[Array], axis: list[int], keep: list[int], position: list[Array]
) -> list[Draft]:
    """A sequence that is only read at fixed positions is the outputs of a Split."""
    size, chunk = x[0].shape[axis[0]], 1 if split[0] is None else split[0]
    if np.ndim(chunk) == 0:
        need(isinstance(size, int), "the axis must have a fixed size")
        chunk = np.diff([*range(0, size, int(chunk)), size])
    need(all(-len(chunk) <= at.item() < len(chunk) for at in position), "no such position")
    parts = op.Split(x[0], axis=axis[0] % x[0].rank, split=np.asarray(chunk, np.int64))
    if split[0] is None and not keep[0]:
        parts = [op.Squeeze(part, axes=[axis[0]]) for part in parts]
    return [parts[at.item()] for at in position]


@rule("y = SequenceAt(SequenceConstruct(*items), const(position))")
def pick_from_sequence(items: list[Value], position: Array) -> Value:
    """Reading a fixed position of a sequence that was just built gives what was put there."""
    need(-len(items) <= position.item() < len(items))
    return items[position.item()]
