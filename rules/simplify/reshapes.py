"""Ops that change a tensor's shape and nothing else."""

from engine import Array, Draft, Value, fits_into, need, op, rule, same
from rules.helpers import means_itself, positive_axes, reshape_target

Axes = tuple[int, ...]


@rule("y = reshaping(x, *_)")
def drop_identity_reshape(x: Value, y: Value) -> Value:
    """A Reshape to the shape that its input already has does nothing."""
    need(
        x.shape == y.shape,
        "the shape must stay as it is",
        says="{y} has the shape {y.shape}, which {x} already has",
    )
    return x


@rule("y = (Expand | Tile)(x, _)")
def drop_identity_expand(x: Value, y: Value) -> Value:
    """An Expand that enlarges nothing does nothing."""
    need(
        x.shape == y.shape,
        "the shape must stay as it is",
        says="{y} has the shape {y.shape}, which {x} already has",
    )
    return x


@rule("y = Expand(Expand(x, first), second)", bypass=True)
def merge_expands(x: Value, first: Value, second: Value) -> Draft:
    """An Expand is needless before another that goes at least as far."""
    need(
        fits_into(first.elements, second.elements),
        "the second must cover the first",
        says="the second Expand, to {second.elements}, goes at least as far as the first, "
        "to {first.elements}",
    )
    return op.Expand(x, second)


@rule("y = Transpose(x, perm=perm)")
def drop_identity_transpose(x: Value, perm: tuple[int, ...]) -> Value:
    """A Transpose that keeps every axis in place does nothing."""
    need(
        list(perm) == sorted(perm),
        "no axis may move",
        says="the order {perm} keeps every axis in place",
    )
    return x


def same_axes(some: Axes, others: Axes, x: Value) -> bool:
    if some == others or len(some) != len(others):
        return some == others
    return {*positive_axes(some, x.rank)} == {*positive_axes(others, x.rank)}


def both_axes(outer: Axes, inner: Axes, full: Value) -> list[int]:
    """As axes of `full`: its axes `outer`, and the axes `inner` of what is left without them."""
    named = (*outer, *inner)
    rank = full.rank if min(named, default=0) < 0 else max(named, default=0) + len(named)
    first = positive_axes(outer, rank)
    left = [axis for axis in range(rank) if axis not in first]
    return sorted(first + [left[axis] for axis in inner])


@rule("y = Unsqueeze(Unsqueeze(x, axes=first), axes=second)", bypass=True)
def merge_unsqueezes(x: Value, first: Axes, second: Axes, y: Value) -> Draft:
    """One Unsqueeze can add all the axes that two add."""
    return op.Unsqueeze(x, axes=both_axes(second, first, y))


@rule("y = Squeeze(Squeeze(x, axes=first), axes=second)", bypass=True)
def merge_squeezes(x: Value, first: Axes, second: Axes) -> Draft:
    """One Squeeze can drop all the axes that two drop."""
    need(
        first and second,
        "both must name their axes",
        says="the Squeezes name their axes, {first} and {second}",
    )
    return op.Squeeze(x, axes=both_axes(first, second, x))


@rule("y = Unsqueeze(Squeeze(x, axes=dropped), axes=restored)", bypass=True)
def drop_squeeze_unsqueeze(x: Value, dropped: Axes, restored: Axes) -> Value:
    """Putting back the axes that a Squeeze dropped gives its input."""
    need(dropped, "the Squeeze must name its axes", says="the Squeeze names its axes", routine=True)
    need(
        same_axes(dropped, restored, x),
        "they must come back where they were",
        says="the axes {dropped} come back where they were",
    )
    return x


@rule("y = Reshape(Squeeze(x, *_), shape=[-1])")
def drop_squeeze_reshape(x: Value) -> Value:
    """Squeezing a vector and flattening it again gives the vector."""
    need(x.rank == 1, "x must be a vector", says="{x} is a vector, of shape {x.shape}")
    return x


def stands_alone(target: Value, *sources: Value) -> bool:
    """Whether a Reshape's target means the same for all `sources`: a 0 would copy their dims."""
    sizes = target.fact.content
    return sizes is not None and all(
        same(size, -1) or means_itself(size, axis, each)
        for axis, size in enumerate(sizes)
        for each in sources
    )


@rule("middle = reshaping(x, *_); y = reshaping(middle, opt(target))", bypass=True)
def merge_reshapes(x: Value, middle: Value, target: Value, y: Value) -> Value | Draft:
    """Of several Reshapes in a row, only the last shape matters."""
    if x.fact.shape is not None and x.shape == y.fact.shape:
        return x
    if y.op_type == "Reshape" and (y.allowzero or stands_alone(target, x, middle)):
        return op.Reshape(x, target, **y.attrs)
    need(
        y.op_type == "Reshape" or not middle.is_shared,
        "there would be no node fewer",
        says="the new Reshape adds no node",
        routine=True,
    )
    return op.Reshape(x, reshape_target(x, y.shape))


@rule("y = Flatten(x)")
def flatten_to_reshape(x: Value, y: Value) -> Draft:
    """Flatten is a Reshape to two axes, and Reshapes can merge."""
    may_be_empty = [size for size in y.shape if not isinstance(size, int) or size == 0]
    need(
        len(may_be_empty) < 2 or x.rank == 2,
        "with an empty tensor, -1 would be ambiguous",
        says="{y} has the shape {y.shape}, which a constant can describe even for an empty tensor",
    )
    return op.Reshape(x, reshape_target(x, y.shape))


@rule("reduced = reduce(x, axes=axes, keepdims=0); y = Unsqueeze(reduced, axes=restored)")
def keep_reduced_axes(x: Value, axes: Axes, restored: Axes, reduced: Value) -> Draft:
    """A reduction can keep its axes itself, in place of an Unsqueeze that puts them back."""
    need(
        axes, "the reduction must name its axes", says="the reduction names its axes", routine=True
    )
    need(
        same_axes(axes, restored, x),
        "they must come back where they were",
        says="the reduced axes {axes} come back where they were",
    )
    return reduced.op(x, axes=axes, keepdims=1)


@rule("reduced = reduce(x, axes=axes, keepdims=1); y = Squeeze(reduced, axes=dropped)")
def drop_reduced_axes(x: Value, axes: Axes, dropped: Axes, reduced: Value) -> Draft:
    """A reduction can drop its axes itself, in place of a Squeeze."""
    need(
        axes and dropped,
        "both must name their axes",
        says="both nodes name their axes",
        routine=True,
    )
    need(
        same_axes(axes, dropped, x),
        "the Squeeze must drop just the reduced axes",
        says="the Squeeze drops just the reduced axes, {axes}",
    )
    return reduced.op(x, axes=axes, keepdims=0)


@rule("picked = Gather(x, const(index), axis=axis); y = Unsqueeze(picked, axes=restored)")
def keep_gathered_axis(x: Value, index: Array, axis: int, restored: Axes) -> Draft:
    """Gather keeps its axis when the index is a vector, so no Unsqueeze needs to put it back."""
    need(
        index.ndim == 0,
        "the index must be a scalar",
        says="the index, {index}, is a scalar, so the Gather drops its axis",
    )
    need(
        same_axes((axis,), restored, x),
        "just the gathered axis must come back",
        says="the Unsqueeze puts back just that axis, {axis}",
    )
    return op.Gather(x, index.reshape(1), axis=axis)


@rule("inner = unary(reshaping(x, *_), *opt(limits)); y = reshaping(inner, *_)")
def drop_reshapes_around_unary(x: Value, limits: list[Value], inner: Value, y: Value) -> Draft:
    """An element-wise op does not care about the shape, so it need not be changed and restored."""
    need(
        x.shape == y.shape,
        "the second must restore the shape",
        says="{y} is back in the shape {y.shape}, which {x} has",
    )
    return inner.op(x, *limits, **inner.attrs)


@rule("""
    rows = reshaping(x, *_)
    inner = (Softmax | LogSoftmax)(rows, axis=axis)
    y = Reshape(inner, _)
""")
def drop_reshapes_around_softmax(x: Value, axis: int, rows: Value, inner: Value, y: Value) -> Draft:
    """A softmax over the last axis takes leading axes as they are."""
    need(
        x.shape == y.shape,
        "the second must restore the shape",
        says="{y} is back in the shape {y.shape}, which {x} has",
    )
    need(
        x.rank > 0 and x.shape[-1] == rows.shape[-1],
        "the first must keep the last axis",
        says="{rows} keeps the last axis, of size {x.shape[-1]}",
    )
    need(
        axis in (-1, rows.rank - 1),
        "the softmax must be over that axis",
        says="{inner} works along that last axis",
    )
    return inner.op(x, axis=x.rank - 1)
