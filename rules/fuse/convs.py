"""A Conv can absorb any scale or shift per channel."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, fits_into, need, op, rule
from rules.helpers import (
    factor_of,
    need_faithful,
    need_room_to_copy,
    per_channel,
    shift_of,
    times,
    wide,
)
from rules.kernels import prefer_no_gelu

CONV = "c = (Conv | ConvTranspose)(x, const(w), opt(const(b)))"


def out_channels(c: Value) -> int:
    sizes = c.inputs[1].shape
    channels = sizes[0] if c.op_type == "Conv" else sizes[1] * c.group
    need(
        isinstance(channels, int),
        "the number of channels must be fixed",
        says="{c} has a fixed number of channels, {channels}",
        routine=True,
    )
    return int(channels)


def scale_outputs(c: Value, w: Array, scale: Array) -> Array:
    """Weights that give each output channel `scale` times as much."""
    need(w.size > 0, "there are no weights", says="the weights are not empty", routine=True)
    need_room_to_copy(c.inputs[1])
    if c.op_type == "Conv":
        scaled = times(w.reshape(len(w), -1), scale[:, None])
    else:
        grouped = w.reshape(c.group, len(w) // c.group, w.shape[1], -1)  # [group, in, out, kernel]
        scaled = times(grouped, scale.reshape(c.group, 1, -1, 1))
    return need_faithful(scaled.reshape(w.shape), w.dtype)


def along_inputs(y: Value, w: Array, k: Array) -> Array:
    """Each weight of the Conv `y` times the entry of `k` for the input channel that it reads."""
    need(w.size > 0, "there are no weights", says="the weights are not empty", routine=True)
    factors = per_channel(k, w.shape[1] * y.group, w.ndim)
    grouped = w.reshape(y.group, len(w) // y.group, w.shape[1], -1)  # [group, out, in, kernel]
    return times(grouped, factors.reshape(y.group, 1, -1, 1)).reshape(w.shape)


def bias_of(b: Array | None) -> Any:
    return 0.0 if b is None else wide(b)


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
    need(
        var.size and float(var.min()) + eps > 0,
        "the square root must be real",
        says="every variance plus epsilon ({eps}) is above 0, so it has a square root",
    )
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
    scale = per_channel(factor_of(y, k), out_channels(c), w.ndim)
    return c.op(x, scale_outputs(c, w, scale), None if b is None else wide(b) * scale, **c.attrs)


@rule("""
    c = (Conv | ConvTranspose)(x, w, opt(const(b)))
    y = Add(c, const(k)) | Sub(c, const(k))
""")
def fuse_shift_into_conv(
    x: Value, c: Value, w: Value, b: Array | None, k: Array, y: Value
) -> Draft:
    """A constant added to each channel of a Conv's result is a bias."""
    shift = per_channel(shift_of(y, k), out_channels(c), w.rank)
    return c.op(x, w, bias_of(b) + shift, **c.attrs)


@rule("""
    scaled = Mul(x, const(k)) | Div(x, const(k))
    y = Conv(scaled, const(w), opt(b))
""")
def fuse_input_scale_into_conv(
    x: Value, k: Array, w: Array, b: Value, scaled: Value, y: Value
) -> Draft:
    """Scaling an input channel is scaling the weights that read it."""
    prefer_no_gelu(x)
    need(
        k.ndim == 0 or x.shape == scaled.shape,
        "the constant must not broadcast x",
        says="the constant does not change the shape of {x}",
        routine=True,
    )
    need_room_to_copy(y.inputs[1])
    weights = need_faithful(along_inputs(y, w, factor_of(scaled, k)), w.dtype)
    return op.Conv(x, weights, b, **y.attrs)


@rule("""
    shifted = Add(x, const(k)) | Sub(x, const(k))
    y = Conv(shifted, const(w), opt(const(b)))
""")
def fuse_input_shift_into_conv(
    x: Value, k: Array, w: Array, b: Array, shifted: Value, y: Value
) -> Draft:
    """With no padding, a constant added to the input adds the same amount to every output."""
    never_pads = y.auto_pad in ("NOTSET", "VALID") or max(w.shape[2:]) == 1
    need(
        never_pads and not any(y.pads),
        "padded zeros are not shifted",
        says="{y} adds no padding, so everything that it reads is shifted",
    )
    need(
        k.ndim == 0 or x.shape == shifted.shape,
        "the constant must not broadcast x",
        says="the constant does not change the shape of {x}",
        routine=True,
    )
    need(
        np.isfinite(w).all(),
        "inf and NaN would spread",
        says="all weights are finite",
        routine=True,
    )
    gains = along_inputs(y, w, shift_of(shifted, k))
    return op.Conv(x, w, bias_of(b) + gains.reshape(len(w), -1).sum(axis=1), **y.attrs)


@rule("""
    c = (Conv | ConvTranspose)(*_)
    y = (Add | Sub | Mul | Div)(Squeeze(c, axes=axes), const(k))
""")
def hoist_above_squeeze(c: Value, axes: tuple[int, ...] | None, k: Array, y: Value) -> Draft:
    """A scale or a shift can come before a Squeeze, where the Conv can absorb it."""
    need(
        axes and k.ndim <= c.rank - len(axes),
        "the constant must not add axes",
        says="the constant adds no axes",
        routine=True,
    )
    aligned = np.expand_dims(k.reshape((1,) * (y.rank - k.ndim) + k.shape), axes or ())
    need(
        aligned.size == aligned.shape[1],
        "the constant must vary along the channel axis alone",
        says="the constant, of shape {k.shape}, holds at most one number for each channel",
    )
    need(
        fits_into(aligned.shape, c.shape),
        "the constant must not enlarge the result",
        says="the constant does not enlarge {c}",
        routine=True,
    )
    return op.Squeeze(y.op(c, aligned), axes=axes)


@rule(f"""
    {CONV}
    moved = Reshape(c, target)
    y = Mul(moved, const(k)) | Div(moved, const(k))
""")
def hoist_scale_above_reshape(c: Value, target: Value, moved: Value, k: Array, y: Value) -> Draft:
    """One factor for all elements can come before a Reshape, where the Conv can absorb it."""
    need(k.ndim == 0, "after a Reshape the channels are elsewhere", says="the factor is one scalar")
    return op.Reshape(y.op(c, k), target, **moved.attrs)
