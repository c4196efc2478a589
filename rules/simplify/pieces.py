"""Cutting tensors apart and joining them."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, need, op, rule, same
from engine.errors import Remedy
from engine.model import Size
from engine.shapes import sliced_indices
from rules.helpers import positive_axes

Ints = tuple[int, ...]
MOST_PARTS = 64  # merging a long chain of Concats would take quadratic time


@rule("y = Slice(x, *_, steps=steps)")
def drop_identity_slice(x: Value, steps: Ints, y: Value) -> Value:
    """A forward Slice that keeps every element does nothing."""
    need(
        x.shape == y.shape,
        "every element must be kept",
        says="{y} has the shape {y.shape}, as {x} has, so every element is kept",
    )
    need(
        all(step > 0 for step in steps),
        "a backward Slice reverses",
        says="the steps are {steps}, so the order stays",
    )
    return x


@rule("y = Pad(x, *_, pads=pads)")
def drop_identity_pad(x: Value, pads: Ints) -> Value:
    """Padding by nothing does nothing."""
    need(not any(pads), "every amount must be 0", says="the amounts are {pads}")
    return x


@rule("y = (Concat | Sum | Max | Min | Mean)(x) | Split(x, split=_)")
def drop_single_piece(x: Value, y: Value) -> Value:
    """Joining one tensor, or splitting it into one part, gives that tensor."""
    need(y.node and len(y.node.outputs) == 1, "there must be one part", says="{y} is the only part")
    return x


def cut_of_cut(first: Ints, second: Ints, size: Size) -> Ints:
    """The start, end and step that do what two such triples do, one after the other."""
    (start, end, step), (next_start, next_end, next_step) = first, second
    if not isinstance(size, int):
        from_start = min(start, end, next_start, next_end) >= 0 and step == next_step == 1
        need(
            from_start,
            "on a dynamic axis, both cuts must count from the start, in steps of 1",
            says="both cuts of the dynamic axis count from its start, in steps of 1",
            remedy=Remedy.FIX_DIMS,
        )
        return min(start + next_start, end), min(start + next_end, end), 1
    kept = sliced_indices(size, start, end, step)
    picked = sliced_indices(len(kept), next_start, next_end, next_step)
    need(
        step > 0 and next_step > 0 and len(picked) > 0,
        "both cuts must go forward, and keep something",
        says="both cuts go forward, and {len(picked)} of {size} elements are kept",
    )
    return kept[picked[0]], kept[picked[-1]] + 1, step * next_step if len(picked) > 1 else 1


def cuts_of(y: Value) -> dict[int, Ints]:
    """A Slice's start, end and step, by axis."""
    triples = zip(y.starts, y.ends, y.steps, strict=True)
    return dict(zip(positive_axes(y.axes, y.rank), triples, strict=True))


@rule("inner = Slice(x, *opt(const(_))); y = Slice(inner, *opt(const(_)))")
def merge_slices(x: Value, inner: Value, y: Value) -> Draft:
    """One Slice can cut along several axes, and a cut of a cut is a cut."""
    cuts = cuts_of(inner)
    for axis, cut in cuts_of(y).items():
        cuts[axis] = cut_of_cut(cuts[axis], cut, x.shape[axis]) if axis in cuts else cut
    need(cuts, "a Slice must name an axis", says="the Slices cut the axes {list(cuts)}")
    starts, ends, steps = zip(*cuts.values(), strict=True)
    return op.Slice(x, starts=starts, ends=ends, axes=list(cuts), steps=steps)


def span_on(axis: int, x: Value, y: Value, cuts: dict[int, Ints]) -> range:
    """What the Slice `y` picks along `axis`; empty if it skips elements or cuts another axis."""
    others_whole = all(y.shape[other] == x.shape[other] for other in cuts if other != axis)
    plain = axis in cuts and others_whole and all(step == 1 for *_, step in cuts.values())
    return sliced_indices(x.shape[axis], *cuts[axis]) if plain else range(0)


def tiling(spans: list[range], size: int) -> list[int]:
    """The indices of spans that cover 0 to `size` end to end, in that order; empty if none do."""
    ways: dict[int, tuple[int, int]] = {0: (0, -1)}  # an end -> how many spans reach it; the last
    for index in sorted(range(len(spans)), key=lambda index: spans[index].start):
        span = spans[index]
        if span and span.start in ways:
            longer = (ways[span.start][0] + 1, index)
            ways[span.stop] = max(longer, ways.get(span.stop, longer), key=lambda way: way[0])
    tiles = []
    while size and size in ways:
        tiles.append(ways[size][1])
        size = spans[tiles[-1]].start
    return tiles[::-1]


@rule("y = many(Slice(x, *opt(const(_))), share=x)", late=True)
def slices_to_split(x: Value, y: list[Value]) -> list[Any]:
    """Slices that tile an axis are the parts of one Split."""
    cuts = [cuts_of(each) for each in y]
    steps = [max((step for *_, step in cut.values()), key=abs, default=1) for cut in cuts]
    need(
        steps.count(1) > 1,
        "a Split skips no element, so the steps must be 1",
        says="{steps.count(1)} of the Slices skip no element",
    )
    fixed = sorted({axis for cut in cuts for axis in cut if isinstance(x.shape[axis], int)})
    spans = {a: [span_on(a, x, *each) for each in zip(y, cuts, strict=True)] for a in fixed}
    need(
        spans,
        "the axis must have a fixed size",
        says="the axes {fixed} have fixed sizes",
        routine=True,
    )
    tilings = {axis: tiling(spans[axis], x.shape[axis]) for axis in spans}
    axis, tiles = max(tilings.items(), key=lambda item: len(item[1]))
    need(
        len(tiles) > 1,
        "the Slices must tile the axis, with no gap and no overlap",
        says="{len(tiles)} Slices cover axis {axis} of {x}, with no gap and no overlap",
    )
    parts = op.Split(x, axis=axis, split=[len(spans[axis][index]) for index in tiles])
    part_of = dict(zip(tiles, parts, strict=True))
    return [part_of.get(index, unchanged) for index, unchanged in enumerate(y)]


@rule("[*parts] = Split(x, opt(_), axis=cut); y = Concat(*parts, axis=joined)")
def drop_split_concat(x: Value, cut: int, joined: int) -> Value:
    """Joining all the parts of a Split, in order, gives its input."""
    need(
        cut == joined or cut % x.rank == joined % x.rank,
        "the axis must be the same",
        says="the Split and the Concat work on the same axis, {joined}",
    )
    return x


@rule("y = Concat(*(Concat(*_) | _), axis=axis)")
def merge_concats(axis: int, y: Value) -> Draft:
    """A Concat can take the parts of an inner Concat itself, and leave out empty parts."""

    def pieces(part: Value) -> list[Value]:
        if part.op_type == "Concat" and not part.is_shared and (part.axis - axis) % y.rank == 0:
            return part.inputs
        return [] if part.fact.shape and same(part.shape[axis], 0) else [part]

    parts = y.inputs
    flat = [piece for part in parts for piece in pieces(part)] or parts[:1]
    need(
        flat != parts,
        "no part is empty, or an unshared Concat on the same axis",
        says="{y} has a part that is empty, or is itself a Concat on axis {axis}",
    )
    need(
        len(flat) <= max(MOST_PARTS, len(parts)),
        "the Concat would have too many parts",
        says="the new Concat has {len(flat)} parts, which is not too many",
        routine=True,
    )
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
    drops_axis = np.ndim(chunk) == 0 and not keep[0]
    need(
        not drops_axis or chunk == 1,
        "runtimes disagree on keepdims=0 with longer parts",
        says="all runtimes give these parts the same shape",
        routine=True,
    )
    if np.ndim(chunk) == 0:
        need(
            isinstance(size, int),
            "the axis must have a fixed size",
            says="the axis has the fixed size {size}",
        )
        chunk = np.diff([*range(0, size, int(chunk)), size])
    need(
        all(-len(chunk) <= at.item() < len(chunk) for at in position),
        "each position must exist",
        says="each of the positions {position} is among the {len(chunk)} parts",
    )
    parts = op.Split(x[0], axis=axis[0] % x[0].rank, split=np.asarray(chunk, np.int64))
    if drops_axis:
        parts = [op.Squeeze(part, axes=[axis[0]]) for part in parts]
    return [parts[at.item()] for at in position]


@rule("y = SequenceAt(SequenceConstruct(*items), const(position))")
def pick_from_sequence(items: list[Value], position: Array) -> Value:
    """Reading a fixed position of a sequence that was just built gives what was put there."""
    need(
        -len(items) <= position.item() < len(items),
        "the position must exist",
        says="position {position} is among the {len(items)} items",
    )
    return items[position.item()]
