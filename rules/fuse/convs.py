"""A Conv can absorb padding, and any scale or shift per channel."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, need, op, rule
from rules.helpers import positive_axes, wide

CONV = "c = (Conv | ConvTranspose)(x, const(w), opt(const(b)))"


def out_channels(c: Value, w: Array) -> int:
    return len(w) if c.op_type == "Conv" else w.shape[1] * c.group


def per_channel(k: Array, channels: int, rank: int) -> Array:
    """A constant that broadcasts along axis 1 alone, as one number for each channel."""
    need(k.ndim <= rank, "the constant must not add axes")
    shape = (1,) * (rank - k.ndim) + k.shape
    need(
        shape[1] == k.size and k.size in (1, channels), "it must vary along the channel axis alone"
    )
    need(np.isfinite(k).all(), "inf and NaN would spread through the weights")
    return np.broadcast_to(wide(k).ravel(), channels)


def scale_outputs(c: Value, w: Array, scale: Array) -> Array:
    """Weights that give each output channel `scale` times as much."""
    if c.op_type == "Conv":
        return (w.reshape(len(w), -1) * scale[:, None]).reshape(w.shape)
    grouped = w.reshape(c.group, len(w) // c.group, w.shape[1], -1)  # [group, in, out, kernel]
    return (grouped * scale.reshape(c.group, 1, -1, 1)).reshape(w.shape)


def along_inputs(y: Value, w: Array, k: Array) -> Array:
    """Each weight of the Conv `y` times the entry of `k` for the input channel that it reads."""
    factors = per_channel(k, w.shape[1] * y.group, w.ndim)
    grouped = w.reshape(y.group, len(w) // y.group, w.shape[1], -1)  # [group, out, in, kernel]
    return (grouped * factors.reshape(y.group, 1, -1, 1)).reshape(w.shape)


def bias_of(b: Array | None) -> Any:
    return 0.0 if b is None else wide(b)


@rule("""
    padded = Pad(x, pads=pads, constant_value=0, axes=axes, mode="constant")
    y = Conv(padded, w, opt(b))
""")
def fuse_pad_into_conv(x: Value, w: Value, b: Value, pads: Any, axes: Any, y: Value) -> Draft:
    """A Conv can add zeros around its input by itself."""
    need(y.auto_pad in ("NOTSET", "VALID"), "SAME padding depends on the padded size")
    amounts = np.zeros((2, w.rank), int)  # all the beginnings, then all the ends
    amounts[:, positive_axes(axes or range(w.rank), w.rank)] = np.reshape(pads, (2, -1))
    need(min(pads) >= 0, "a negative amount crops")
    need(not amounts[:, :2].any(), "a Conv pads neither the batch nor the channels")
    total = amounts[:, 2:].ravel() + (y.pads if y.auto_pad == "NOTSET" else 0)
    return op.Conv(x, w, b, **y.attrs | {"pads": total, "auto_pad": None})


@rule(f"""
    {CONV}
    y = BatchNormalization(c, const(gamma), const(beta), const(mean), const(var),
                           epsilon=eps, training_mode=0, spatial=1)
""")
def fuse_batch_norm_into_conv(
    x: Value,
    c: Value,
    w: Array,
    b: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    var: Array,
    eps: float,
) -> Draft:
    """At inference a batch norm is a scale and a shift, and a Conv already has both."""
    need(float(var.min()) + eps > 0, "the square root must be real")
    scale = wide(gamma) / np.sqrt(wide(var) + eps)
    bias = wide(beta) + scale * (bias_of(b) - wide(mean))
    return c.op(x, scale_outputs(c, w, scale), bias, **c.attrs)


@rule(f"""
    {CONV}
    y = Mul(c, const(k)) | Div(c, const(k))
""")
def fuse_scale_into_conv(
    x: Value, c: Value, w: Array, b: Array | None, k: Array, y: Value
) -> Draft:
    """Scaling a Conv's result is scaling its weights and its bias."""
    scale = per_channel(k if y.op_type == "Mul" else 1 / wide(k), out_channels(c, w), w.ndim)
    return c.op(x, scale_outputs(c, w, scale), None if b is None else wide(b) * scale, **c.attrs)


@rule(f"""
    {CONV}
    y = Add(c, const(k)) | Sub(c, const(k))
""")
def fuse_shift_into_conv(
    x: Value, c: Value, w: Array, b: Array | None, k: Array, y: Value
) -> Draft:
    """A constant added to each channel of a Conv's result is a bias."""
    shift = per_channel(k if y.op_type == "Add" else -k, out_channels(c, w), w.ndim)
    return c.op(x, w, bias_of(b) + shift, **c.attrs)


@rule("""
    scaled = Mul(x, const(k)) | Div(x, const(k))
    y = Conv(scaled, const(w), opt(b))
""")
def fuse_input_scale_into_conv(
    x: Value, k: Array, w: Array, b: Value, scaled: Value, y: Value
) -> Draft:
    """Scaling an input channel is scaling the weights that read it."""
    need(k.ndim == 0 or x.shape == scaled.shape, "the constant must not broadcast x")
    factor = k if scaled.op_type == "Mul" else 1 / wide(k)
    return op.Conv(x, along_inputs(y, w, factor), b, **y.attrs)


@rule("""
    shifted = Add(x, const(k)) | Sub(x, const(k))
    y = Conv(shifted, const(w), opt(const(b)))
""")
def fuse_input_shift_into_conv(
    x: Value, k: Array, w: Array, b: Array, shifted: Value, y: Value
) -> Draft:
    """With no padding, a constant added to the input adds the same amount to every output."""
    never_pads = y.auto_pad in ("NOTSET", "VALID") or max(w.shape[2:]) == 1
    need(never_pads and not any(y.pads), "padded zeros are not shifted")
    need(k.ndim == 0 or x.shape == shifted.shape, "the constant must not broadcast x")
    gains = along_inputs(y, w, k if shifted.op_type == "Add" else -k)
    return op.Conv(x, w, bias_of(b) + gains.reshape(len(w), -1).sum(axis=1), **y.attrs)
