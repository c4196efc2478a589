"""Convs and pools can pad their own input."""

import numpy as np

from engine import Array, Draft, Value, is_float, need, op, rule
from engine.model import lower_bound
from rules.helpers import positive_axes

Ints = tuple[int, ...]
ZERO_PAD = 'padded = Pad(x, pads=pads, constant_value=0, axes=axes, mode="constant")'


def total_padding(pads: Ints, axes: Ints | None, y: Value) -> Array:
    """A Pad's amounts and those of the layer `y` after it, as the layer's `pads`."""
    need(
        y.auto_pad in ("NOTSET", "VALID"),
        "SAME padding depends on the padded size",
        says="{y} states its padding, and does not work it out from its input's size",
    )
    need(pads, "the Pad must name an axis", says="the Pad names its amounts", routine=True)
    rank = len(y.kernel_shape) + 2
    amounts = np.zeros((2, rank), int)  # all the beginnings, then all the ends
    amounts[:, positive_axes(axes or range(rank), rank)] = np.reshape(pads, (2, -1))
    need(
        min(pads) >= 0,
        "a negative amount crops",
        says="none of the amounts {pads} is negative, so nothing is cropped",
    )
    need(
        not amounts[:, :2].any(),
        "a layer pads neither the batch nor the channels",
        says="neither the batch nor the channels are padded",
    )
    return amounts[:, 2:].ravel() + (y.pads if y.auto_pad == "NOTSET" else 0)


@rule(f"{ZERO_PAD}; y = Conv(padded, w, opt(b))")
def fuse_pad_into_conv(x: Value, w: Value, b: Value, pads: Ints, axes: Ints, y: Value) -> Draft:
    """A Conv can add zeros around its input by itself."""
    total = total_padding(pads, axes, y)
    return op.Conv(x, w, b, **y.attrs | {"pads": total, "auto_pad": None})


def may_pool_padding_alone(x: Value, pads: Array, y: Value) -> bool:
    """Whether the pool `y` would find a whole window in the padding of an empty `x`."""
    axes = zip(x.shape[2:], pads.reshape(2, -1).sum(axis=0), y.kernel_shape, strict=True)
    return any(padding >= window and lower_bound(size) <= 0 for size, padding, window in axes)


@rule(f"x = Relu(_) | _; {ZERO_PAD}; y = (AveragePool | MaxPool)(padded, ceil_mode=0)")
def fuse_pad_into_pool(x: Value, pads: Ints, axes: Ints, y: Value) -> Draft:
    """An average can count its own padding as zeros, and so can a maximum of a Relu's integers."""
    total = total_padding(pads, axes, y)
    need(
        (total < y.kernel_shape * 2).all(),
        "runtimes pad by less than the kernel",
        says="the padding, {total}, is less than the kernel, {y.kernel_shape}",
    )
    spans = list(zip(y.inputs[0].shape[2:], y.kernel_shape, y.strides, strict=True))
    need(
        not any(size < window for size, window, _ in spans),
        "the window must fit into its input",
        says="the window fits into its input",
        routine=True,
    )
    need(
        not may_pool_padding_alone(x, total, y),
        "runtimes do not pool an empty input",
        says="no window holds only the padding of an empty input",
        routine=True,
    )
    need(
        max(y.dilations) == 1,
        "a dilated window may hold nothing but padding",
        says="the window is not dilated",
        routine=True,
    )
    if y.op_type == "MaxPool":
        never_negative = x.op_type == "Relu"
        need(
            never_negative,
            "without a Relu before them, zeros would beat negative data",
            says="{x} comes from a Relu, so no padded 0 is above the data",
        )
        need(
            not is_float(y.dtype),
            "floats may be NaN, and what a MaxPool makes of NaN depends on how it is padded",
            says="{y.dtype} has no NaN",
            preference=True,  # traces of the first release hold such steps
        )
        return op.MaxPool(x, **y.attrs | {"pads": total, "auto_pad": None})
    need(
        all(stride == 1 or size >= window for size, window, stride in spans),
        "a window that juts out of a small input would count its overhang",
        says="no window reaches past the padded input",
        routine=True,
    )
    need(
        y.count_include_pad or not any(y.pads),
        "the pool leaves its own padding out of the count",
        says="{y} has no padding of its own that it leaves out of the average",
    )
    return op.AveragePool(x, **y.attrs | {"pads": total, "auto_pad": None, "count_include_pad": 1})
