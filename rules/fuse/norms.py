"""Normalisations that an exporter spelled out, and what they can absorb."""

from typing import Any

import numpy as np

from engine import Array, Draft, Shape, Value, fits_into, need, op, rule
from rules.helpers import (
    factor_of,
    need_faithful,
    per_channel,
    positive_axes,
    shift_of,
    times,
    wide,
)

# tf2onnx writes a mean over all axes from the third on as GlobalAveragePool.
MOMENTS = """
    mean = ReduceMean(x, axes=_, keepdims=1) | GlobalAveragePool(x)
    centred = Sub(x, mean)
    square = Pow(centred, full(2)) | Mul(centred, centred)
    variance = ReduceMean(square, axes=_, keepdims=1) | GlobalAveragePool(square)
    spread = Sqrt(Add(variance, full(eps)))
    inverse = Reciprocal(spread) | Div(full(1), spread)
"""
NORMALISED = f"""{MOMENTS}
    normalised = Div(Sub(x, mean), spread) | Mul(Sub(x, mean), inverse)
"""


def first_normalised_axis(x: Value, y: Value, *means: Value) -> int:
    """Where the axes begin that all `means` average over. They must run to the last."""
    named = [m.axes if m.op_type == "ReduceMean" else range(2, x.rank) for m in means]
    need(all(named), "a mean must name its axes", says="each mean names its axes", routine=True)
    axes, *others = (sorted(positive_axes(each, x.rank)) for each in named)
    need(
        all(each == axes for each in others),
        "mean and variance must be over the same axes",
        says="every mean is over the same axes, {axes}",
    )
    need(
        axes == list(range(axes[0], x.rank)),
        "these must be the last axes",
        says="these are the last axes of {x}, of shape {x.shape}",
    )
    need(
        x.shape == y.shape,
        "the constants must not broadcast x",
        says="the constants do not change that shape",
        routine=True,
    )
    return axes[0]


def varies_within(operand: Value, sizes: Shape) -> bool:
    """Whether an operand can be the gain or the bias of a norm over axes of these sizes."""
    if operand.array is None:
        return bool(sizes == operand.fact.shape)
    extra = max(0, operand.rank - len(sizes))
    return set(operand.shape[:extra]) <= {1} and bool(fits_into(operand.shape[extra:], sizes))


def goes_on(y: Value, op_type: str, sizes: Shape) -> bool:
    """Whether `y` is only scaled or shifted, which a longer match will take in."""
    reader = y.only_reader
    return (
        reader is not None
        and reader.op_type == op_type
        and reader.fact.shape == y.shape
        and any(each != y and varies_within(each, sizes) for each in reader.inputs)
    )


def spread_over(operand: Value, sizes: Shape) -> Value | Array:
    if operand.array is None or operand.shape == sizes:
        return operand
    return np.broadcast_to(operand.array.reshape(operand.shape[-len(sizes) :]), sizes)


def gain_and_bias(x: Value, axis: int, *given: Value | None) -> list[Any]:
    """The operands of a norm from `axis` on. With none given, a gain of ones."""
    sizes, operands = x.shape[axis:], [each for each in given if each]
    need(
        sizes.is_static and 0 not in sizes,
        "the gain needs the sizes of these axes",
        says="these axes have the fixed sizes {sizes}",
    )
    need(
        x.dtype.itemsize <= 4,
        "the op takes its statistics in float32",
        says="{x.dtype} is no wider than float32, in which the op computes",
        routine=True,
    )
    need(
        all(varies_within(each, sizes) for each in operands),
        "gain and bias vary only on these axes",
        says="the gain and the bias, if any, vary only along these axes",
    )
    return [spread_over(each, sizes) for each in operands] or [np.ones(sizes)]


@rule(f"""{NORMALISED}
    y = Add(Mul(normalised, gain), bias) | Mul(normalised, gain) | normalised
""")
def fuse_layer_norm(
    x: Value, mean: Value, variance: Value, eps: Any, gain: Value, bias: Value, y: Value
) -> Draft:
    """Subtracting the mean and dividing by the deviation, over the last axes, is a layer norm."""
    axis = first_normalised_axis(x, y, mean, variance)
    affine = gain_and_bias(x, axis, gain, bias)
    if bias is None:
        need(
            not goes_on(y, "Add" if gain else "Mul", x.shape[axis:]),
            "a longer match follows",
            says="no gain or bias follows that the norm could take in too",
            routine=True,
        )
    return op.LayerNormalization(x, *affine, axis=axis - x.rank, epsilon=float(eps))


@rule(f"""{MOMENTS}
    factor = Mul(inverse, gain)
    y = Add(Mul(x, factor), Sub(bias, Mul(mean, factor)))
""")
def fuse_expanded_layer_norm(
    x: Value, mean: Value, variance: Value, eps: Any, gain: Value, bias: Value, y: Value
) -> Draft:
    """x * f + (bias - mean * f), with f = gain / deviation, is a layer norm as Keras writes it."""
    axis = first_normalised_axis(x, y, mean, variance)
    affine = gain_and_bias(x, axis, gain, bias)
    return op.LayerNormalization(x, *affine, axis=axis - x.rank, epsilon=float(eps))


BY_ROOT_MEAN_SQUARE = """
    power = ReduceMean(Pow(x, full(2)) | Mul(x, x), axes=_, keepdims=1)
    spread = Sqrt(Add(power, full(eps)))
    normalised = Div(x, spread) | Mul(x, Reciprocal(spread) | Div(full(1), spread))
"""


# It is late because a layer norm holds this pattern too.
@rule(
    f"""{BY_ROOT_MEAN_SQUARE}
    y = Mul(normalised, gain)
""",
    late=True,
)
def fuse_rms_norm(x: Value, power: Value, eps: Any, gain: Value, y: Value) -> Draft:
    """Dividing by the root of the mean square, over the last axes, is an RMS norm."""
    axis = first_normalised_axis(x, y, power)
    (scale,) = gain_and_bias(x, axis, gain)
    return op.RMSNormalization(x, scale, axis=axis - x.rank, epsilon=float(eps))


@rule(f"""
    x = Cast(narrow, to=1)
    {BY_ROOT_MEAN_SQUARE}
    y = Mul(Cast(normalised), gain)
""")
def fuse_widened_rms_norm(narrow: Value, power: Value, eps: Any, gain: Value, y: Value) -> Draft:
    """An RMS norm of 16 bits computes in float32 by itself, so it needs no Casts."""
    need(
        narrow.dtype == y.dtype and y.dtype.name in ("float16", "bfloat16"),
        "the second Cast must restore a float of 16 bits",
        says="the second Cast restores {y.dtype}",
    )
    axis = first_normalised_axis(narrow, y, power)
    (scale,) = gain_and_bias(narrow, axis, gain)
    return op.RMSNormalization(narrow, scale, axis=axis - y.rank, epsilon=float(eps))


@rule(NORMALISED, late=True)
def fuse_instance_norm(
    x: Value, mean: Value, variance: Value, eps: Any, normalised: Value
) -> Draft:
    """Normalising each channel over all its positions is an instance norm."""
    need(
        first_normalised_axis(x, normalised, mean, variance) == 2,
        "the means must be over all axes after the channels",
        says="the means are over all axes after the channels",
    )
    need(
        x.rank > 3 or not x.shape[2:].is_static,
        "runtimes do better with this as a layer norm",
        says="a layer norm would not be faster here",
        routine=True,
    )
    channels = x.shape[1]
    need(
        isinstance(channels, int),
        "the scale needs the number of channels",
        says="{x} has a fixed number of channels, {channels}",
    )
    need(
        x.dtype == np.float32,
        "runtimes have the op for float32",
        says="{x} is float32, for which runtimes have the op",
        routine=True,
    )
    return op.InstanceNormalization(x, np.ones(channels), np.zeros(channels), epsilon=float(eps))


@rule("""
    n = (BatchNormalization(x, const(gain), const(bias), *moments, training_mode=0, spatial=1)
         | InstanceNormalization(x, const(gain), const(bias)))
    y = (Mul | Div | Add | Sub)(n, const(k))
""")
def fuse_affine_into_norm(
    x: Value, gain: Array, bias: Array, moments: list[Value] | None, k: Array, n: Value, y: Value
) -> Draft:
    """A batch norm or an instance norm ends with a scale and a shift, which can take in another."""
    need(
        x.rank > 1 and gain.dtype == x.dtype,
        "x needs a channel axis, and the gain's type",
        says="{x} has a channel axis, and the type of the norm's gain, {x.dtype}",
    )
    scales = y.op_type in ("Mul", "Div")
    need(
        scales or all(each.array is not None for each in moments or ()),
        "a runtime adds the bias to the mean's term, which may be large enough to round the shift",
        says="the norm has no mean that is computed while the model runs",
        routine=True,
    )
    scale = per_channel(factor_of(y, k), len(gain), x.rank) if scales else wide(1)
    shift = 0 if scales else per_channel(shift_of(y, k), len(gain), x.rank)
    new = [need_faithful(each, x.dtype) for each in (times(gain, scale), bias * scale + shift)]
    return n.op(x, *(each.astype(x.dtype) for each in new), *moments or (), **n.attrs)
