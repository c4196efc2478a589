"""Rules that are wrong on purpose, for the "Find the bug" exercises.

Each is right on its example and lacks one guard. Students read this source, so it does not say
which.
"""

from typing import Any

from engine import Array, Draft, Value, need, op, rule

Ints = tuple[int, ...]


@rule("y = Add(x, const(k))")
def drop_zero_addend(x: Value, k: Array) -> Value:
    """Adding zero changes nothing."""
    need(
        k.ndim == 0 and abs(k) < 1e-8, says="the constant is the scalar {k}, which is as good as 0"
    )
    return x


@rule("y = Mul(x, full(1))")
def drop_times_one(x: Value) -> Value:
    """Multiplying by one changes nothing."""
    return x


@rule("y = Add(Transpose(a, perm=p), Transpose(b, perm=q))")
def add_before_transposing(a: Value, b: Value, p: Ints) -> Draft:
    """Two transposed tensors can be added first and transposed once."""
    need(a.shape == b.shape, says="{a} and {b} have the same shape, {a.shape}")
    return op.Transpose(op.Add(a, b), perm=p)


@rule("middle = Cast(x); y = Cast(middle)")
def drop_cast_round_trip(x: Value, y: Value) -> Value:
    """A Cast to another type and back ends where it began."""
    need(x.dtype == y.dtype, says="{y} is {y.dtype}, as {x} is")
    return x


@rule("y = Slice(x, *_)")
def drop_whole_slice(x: Value, y: Value) -> Value:
    """A Slice that keeps every element does nothing."""
    need(x.shape == y.shape, says="{y} has the shape {y.shape}, as {x} has")
    return x


@rule("y = Mul(Div(x, const(a)), const(b))")
def scale_once(x: Value, a: Array, b: Array) -> Draft:
    """Dividing by a and multiplying by b is multiplying by b / a."""
    need(
        a.ndim == 0 and b.ndim == 0 and a != 0,
        says="{a} and {b} are scalars, and the divisor is not 0",
    )
    return op.Mul(x, op.Div(b, a))


@rule("""
    padded = Pad(x, pads=pads, constant_value=0, axes=None)
    y = Conv(padded, w, opt(b), pads=[0, 0, 0, 0], auto_pad="NOTSET")
""")
def pad_inside_conv(x: Value, w: Value, b: Value, pads: Any, y: Value) -> Draft:
    """A Conv can pad its input by itself."""
    need(min(pads) >= 0, says="none of the amounts {pads} is negative")
    need(
        pads[:2] == pads[4:6] == (0, 0),
        "a Conv pads neither the batch nor the channels",
        says="neither the batch nor the channels are padded",
    )
    return op.Conv(x, w, b, **y.attrs | {"pads": pads[2:4] + pads[6:]})


@rule("c = Conv(x, const(w)); y = Mul(c, const(k))")
def scale_conv_weights(x: Value, c: Value, w: Array, k: Array) -> Draft:
    """Scaling each channel of a Conv's result is scaling its weights."""
    need(
        k.size == len(w) and k.ndim <= w.ndim,
        "one number for each output channel",
        says="the constant has {k.size} numbers, as many as there are output channels",
    )
    return op.Conv(x, (w.T * k.ravel()).T, **c.attrs)


@rule("y = Conv(Sub(x, const(mean)), const(w), group=1)")
def move_mean_into_bias(x: Value, mean: Array, w: Array, y: Value) -> Draft:
    """Subtracting a number from the input lowers every output by a fixed amount: a bias."""
    need(mean.ndim == 0, says="the mean, {mean}, is a scalar")
    return op.Conv(x, w, -mean * w.reshape(len(w), -1).sum(axis=1), **y.attrs)


@rule("y = many(Slice(x, *_, starts=starts, ends=ends, axes=axes), share=x, agree=[axes])")
def split_in_two(
    x: Value, starts: list[Ints], ends: list[Ints], axes: list[Ints], y: list[Value]
) -> Any:
    """Two Slices that each take half of an axis are one Split."""
    need(
        len(y) == 2 and len(axes[0]) == 1,
        "two Slices, along one axis",
        says="there are two Slices, along axis {axes[0][0]}",
    )
    axis, half = axes[0][0], y[0].shape[axes[0][0]]
    need(
        isinstance(half, int) and y[1].shape[axis] == half and x.shape[axis] == 2 * half,
        says="each takes {half} of the {x.shape[axis]} elements",
    )
    need(
        starts[0] == (0,) and ends[1][0] >= 2 * half,
        "one from each end",
        says="one starts at the beginning, and the other reaches the end",
    )
    return op.Split(x, axis=axis, split=[half, half])
