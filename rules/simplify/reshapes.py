"""Ops that change a tensor's shape and nothing else."""

from engine import Draft, Value, fits_into, need, op, rule, same
from engine.toolkit import depends_on_data, lower_bound
from rules.helpers import positive_axes, reshape_target


@rule("y = reshaping(x, *_)")
def drop_identity_reshape(x: Value, y: Value) -> Value:
    """A Reshape to the shape that its input already has does nothing."""
    need(x.shape == y.shape)
    return x


@rule("y = (Expand | Tile)(x, _)")
def drop_identity_expand(x: Value, y: Value) -> Value:
    """An Expand that enlarges nothing does nothing."""
    need(x.shape == y.shape)
    return x


@rule("y = Expand(Expand(x, first), second)", bypass=True)
def merge_expands(x: Value, first: Value, second: Value) -> Draft:
    """An Expand is needless before another that goes at least as far."""
    need(fits_into(first.elements, second.elements))
    return op.Expand(x, second)


@rule("y = Transpose(x, perm=perm)")
def drop_identity_transpose(x: Value, perm: tuple[int, ...]) -> Value:
    """A Transpose that keeps every axis in place does nothing."""
    need(list(perm) == sorted(perm))
    return x


@rule("y = Unsqueeze(Unsqueeze(x, axes=first), axes=second)", bypass=True)
def merge_unsqueezes(x: Value, first: tuple[int, ...], second: tuple[int, ...], y: Value) -> Draft:
    """One Unsqueeze can add all the axes that two add."""
    outer = positive_axes(second, y.rank)
    middle_axes = [axis for axis in range(y.rank) if axis not in outer]
    inner = [middle_axes[axis] for axis in positive_axes(first, len(middle_axes))]
    return op.Unsqueeze(x, axes=sorted(inner + outer))


@rule("y = Reshape(Squeeze(x, *_), shape=[-1])")
def drop_squeeze_reshape(x: Value) -> Value:
    """Squeezing a vector and flattening it again gives the vector."""
    need(x.rank == 1)
    return x


def stands_alone(target: Value) -> bool:
    """Whether a Reshape's target has no 0, which would copy a dim of that Reshape's input."""
    sizes = target.fact.content
    return sizes is not None and all(
        same(size, -1) or (lower_bound(size, least=1) > 0 and not depends_on_data(size))
        for size in sizes
    )


@rule("middle = reshaping(x, *_); y = reshaping(middle, opt(target))", bypass=True)
def merge_reshapes(x: Value, middle: Value, target: Value, y: Value) -> Value | Draft:
    """Of several Reshapes in a row, only the last shape matters."""
    if x.fact.shape is not None and x.shape == y.fact.shape:
        return x
    if y.op_type == "Reshape" and (y.allowzero or stands_alone(target)):
        return op.Reshape(x, target, **y.attrs)
    need(y.op_type == "Reshape" or not middle.is_shared, "there would be no node fewer")
    return op.Reshape(x, reshape_target(x, y.shape))


@rule("y = Flatten(x)")
def flatten_to_reshape(x: Value, y: Value) -> Draft:
    """Flatten is a Reshape to two axes, and Reshapes can merge."""
    may_be_empty = [size for size in y.shape if not isinstance(size, int) or size == 0]
    need(len(may_be_empty) < 2 or x.rank == 2, "with an empty tensor, -1 would be ambiguous")
    return op.Reshape(x, reshape_target(x, y.shape))


@rule("reduced = reduce(x, axes=axes, keepdims=0); y = Unsqueeze(reduced, axes=restored)")
def keep_reduced_axes(
    x: Value, axes: tuple[int, ...], restored: tuple[int, ...], reduced: Value
) -> Draft:
    """A reduction can keep its axes itself, in place of an Unsqueeze that puts them back."""
    need(axes and reduced.rank + len(restored) == x.rank, "as many axes must come back as went")
    need(set(positive_axes(axes, x.rank)) == set(positive_axes(restored, x.rank)))
    return reduced.op(x, axes=axes, keepdims=1)


@rule("reduced = reduce(x, axes=axes, keepdims=1); y = Squeeze(reduced, axes=dropped)")
def drop_reduced_axes(
    x: Value, axes: tuple[int, ...], dropped: tuple[int, ...], reduced: Value
) -> Draft:
    """A reduction can drop its axes itself, in place of a Squeeze."""
    need(axes and dropped, "both must name their axes")
    need(set(positive_axes(axes, x.rank)) == set(positive_axes(dropped, x.rank)))
    return reduced.op(x, axes=axes, keepdims=0)
