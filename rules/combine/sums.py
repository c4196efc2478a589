"""A Conv is linear in its weights, so branches that are added can share one kernel."""

import numpy as np

from engine import Array, Draft, Value, need, op, rule
from rules.helpers import wide


def leading_pad(c: Value, axis: int, reach: int) -> int:
    """How many zeros the Conv `c` puts before a spatial axis, on which its kernel spans `reach`."""
    if not c.auto_pad.startswith("SAME"):
        return c.pads[axis] if c.auto_pad == "NOTSET" else 0
    total, stride = reach - 1, c.strides[axis]
    if stride > 2 or (stride == 2 and reach > 1):
        size = c.inputs[0].shape[2 + axis]
        need(
            isinstance(size, int),
            "with a stride, SAME padding depends on the input's size",
            says="the input of {c} has the fixed size {size}, so its SAME padding is known",
            routine=True,
        )
        total = reach - (size % stride or stride)
        need(
            total >= -1,
            "with input to spare, runtimes disagree on where SAME starts",
            says="all runtimes start that padding at the same place",
            routine=True,
        )
        total = max(0, total)
    return total // 2 if c.auto_pad == "SAME_UPPER" else total - total // 2


def taps(c: Value) -> list[list[int]]:
    """For each spatial axis, the places that the Conv `c` reads for its first output."""
    places = []
    for axis, (size, dilation) in enumerate(zip(c.kernel_shape, c.dilations, strict=True)):
        reach = (size - 1) * dilation + 1
        places.append([tap - leading_pad(c, axis, reach) for tap in range(0, reach, dilation)])
    return places


def added_at(
    kernel: Array, kernel_taps: list[list[int]], extra: Array, at: list[list[int]]
) -> Array:
    """`kernel`, with the smaller kernel `extra` added where it reads the same places."""
    axes = list(zip(at, kernel_taps, strict=True))
    for inner, outer in axes:
        need(
            set(inner) <= set(outer),
            "one kernel must read every place that the other reads",
            says="the larger kernel reads the offsets {outer}, which include the smaller one's, "
            "{inner}",
        )
    total = wide(kernel).copy()
    places = [[outer.index(tap) for tap in inner] for inner, outer in axes]
    total[np.ix_(*map(range, kernel.shape[:2]), *places)] += extra
    return total


@rule("""
    big = Conv(x, const(w), opt(const(b)), strides=strides, group=group)
    small = Conv(x, const(v), opt(const(c)), strides=strides, group=group)
    y = (Add | Sum)(big, small)
""")
def merge_summed_convs(
    x: Value, big: Value, small: Value, w: Array, v: Array, b: Array | None, c: Array | None
) -> Draft:
    """Adding the results of two Convs of one input is adding their kernels."""
    need(
        big.shape == small.shape,
        "the Add must not broadcast",
        says="{big} and {small} have the same shape, {big.shape}",
    )
    biases = [wide(each) for each in (b, c) if each is not None]
    kernel = added_at(w, taps(big), wide(v), taps(small))
    return op.Conv(x, kernel, sum(biases) if biases else None, **big.attrs)


@rule("c = Conv(x, const(w), opt(b)); y = (Add | Sum)(c, x)")
def absorb_conv_shortcut(x: Value, c: Value, w: Array, b: Value | None) -> Draft:
    """A shortcut is a Conv whose kernel is the identity, so it can be added to the other kernel."""
    need(
        max(c.strides) == 1,
        "a shortcut skips no position",
        says="{c} has a stride of 1, as a shortcut has",
    )
    need(
        c.shape[2:] == x.shape[2:],
        "the padding must keep the size",
        says="{c} keeps the size of its input, {x.shape[2:]}",
    )
    need(
        len(w) == w.shape[1] * c.group,
        "as many channels must come out as go in",
        says="{len(w)} channels go in, and as many come out",
    )
    identity = np.tile(np.eye(w.shape[1]), (c.group, 1)).reshape(w.shape[:2] + (1,) * (w.ndim - 2))
    return op.Conv(x, added_at(w, taps(c), identity, [[0]] * (w.ndim - 2)), b, **c.attrs)
