"""Normalisations, as reductions and arithmetic."""

from collections.abc import Sequence
from typing import Any

from onnx import TensorProto

from engine import Draft, Value, need, op, rule
from engine.model import DType, numpy_type
from rules.helpers import back_to
from rules.lower.operands import as_type, per_channel, working_type


def standardise(x: Any, axes: Sequence[int], eps: float) -> tuple[Draft, Draft, Draft]:
    """(x - mean) / deviation over `axes`; and that mean and deviation."""
    mean = op.ReduceMean(x, axes=axes)
    centred = op.Sub(x, mean)
    variance = op.ReduceMean(op.Mul(centred, centred), axes=axes)
    deviation = op.Sqrt(op.Add(variance, eps))
    return op.Div(centred, deviation), mean, deviation


def scale_and_shift(x: Draft, scale: Value, shift: Value, rank: int, dtype: DType) -> Draft:
    return op.Add(op.Mul(x, per_channel(scale, rank, dtype)), per_channel(shift, rank, dtype))


@rule(
    "y = BatchNormalization(x, gamma, beta, mean, var, epsilon=eps, training_mode=0)", lowering=True
)
def lower_batch_norm(
    x: Value, gamma: Value, beta: Value, mean: Value, var: Value, eps: float, y: Value
) -> Draft:
    """At inference a batch norm standardises each channel with its stored mean and variance."""
    work = working_type(x)
    rank = x.rank if y.spatial else 0  # with spatial=0 the operands have all axes of a sample
    centred = op.Sub(as_type(x, work), per_channel(mean, rank, work))
    deviation = op.Sqrt(op.Add(per_channel(var, rank, work), eps))
    result = scale_and_shift(op.Div(centred, deviation), gamma, beta, rank, work)
    return back_to(x.dtype, result, work)


@rule(
    "[*ys] = LayerNormalization(x, gain, opt(bias), axis=axis, epsilon=eps, stash_type=stash)",
    lowering=True,
)
def lower_layer_norm(
    x: Value, gain: Value, bias: Value | None, axis: int, eps: float, stash: int, ys: list[Value]
) -> list[Draft | None]:
    """A layer norm standardises over every axis from `axis` on, then scales and shifts."""
    work = working_type(x)
    axes = range(axis, 0 if axis < 0 else x.rank)
    standard, mean, deviation = standardise(as_type(x, work), axes, eps)
    result = op.Mul(standard, as_type(gain, work))
    result = op.Add(result, as_type(bias, work)) if bias else result
    extras = [back_to(numpy_type(stash), each, work) for each in (mean, op.Reciprocal(deviation))]
    wanted = [new if y and y.is_read else None for y, new in zip(ys[1:], extras, strict=False)]
    return [back_to(x.dtype, result, work), *wanted]


@rule(
    "y = GroupNormalization(x, scale, shift, num_groups=groups, epsilon=eps, stash_type=stash)",
    lowering=True,
)
def lower_group_norm(
    x: Value, scale: Value, shift: Value, groups: int, eps: float, stash: int
) -> Draft:
    """A group norm standardises each group of channels over all its positions."""
    work = numpy_type(stash) if x.opset >= 21 else working_type(x)
    rows = op.Reshape(as_type(x, work), [0, groups, -1])
    mean = op.ReduceMean(rows, axes=[2])
    # The standard defines this variance as mean(x²) - mean(x)², so it rounds alike.
    variance = op.Sub(op.ReduceMean(op.Mul(rows, rows), axes=[2]), op.Mul(mean, mean))
    rows = back_to(x.dtype, op.Div(op.Sub(rows, mean), op.Sqrt(op.Add(variance, eps))), work)
    shape = list(x.shape) if x.shape.is_static else op.Shape(x)
    if x.opset < 21:  # scale and shift have one entry a group; from opset 21, one a channel
        return op.Reshape(scale_and_shift(rows, scale, shift, 3, x.dtype), shape)
    return scale_and_shift(op.Reshape(rows, shape), scale, shift, x.rank, x.dtype)


@rule("y = InstanceNormalization(x, scale, shift, epsilon=eps)", lowering=True)
def lower_instance_norm(x: Value, scale: Value, shift: Value, eps: float) -> Draft:
    """An instance norm standardises each channel over all its positions."""
    need(
        x.rank > 2,
        "positions are the axes after the batch and the channels",
        says="{x}, of shape {x.shape}, has axes after the batch and the channels",
    )
    work = working_type(x)
    standard, _, _ = standardise(as_type(x, work), range(2, x.rank), eps)
    return back_to(x.dtype, scale_and_shift(standard, scale, shift, x.rank, work), work)


@rule("y = LpNormalization(x, axis=axis, p=p)", lowering=True)
def lower_lp_norm(x: Value, axis: int, p: int) -> Draft:
    """An Lp norm divides each row by its length; a row of zeros is divided by 1 instead."""
    need(p in (1, 2), "the standard defines no other norm", says="this is the L{p} norm")
    work = working_type(x)
    rows, reduce = as_type(x, work), op.ReduceL1 if p == 1 else op.ReduceL2
    length = reduce(rows, axes=[axis if x.opset >= 11 else axis % x.rank])
    is_zero = op.Not(op.Cast(length, to=TensorProto.BOOL))  # Equal takes floats only from opset 11
    return back_to(x.dtype, op.Div(rows, op.Add(length, op.Cast(is_zero, to=work))), work)


@rule("y = RMSNormalization(x, gain, axis=axis, epsilon=eps)", lowering=True)
def lower_rms_norm(x: Value, gain: Value, axis: int, eps: float, y: Value) -> Draft:
    """An RMS norm divides by the root of the mean square over every axis from `axis` on."""
    work = working_type(x)
    rows = as_type(x, work)
    power = op.ReduceMean(op.Mul(rows, rows), axes=range(axis, 0 if axis < 0 else x.rank))
    return op.Mul(back_to(gain.dtype, op.Div(rows, op.Sqrt(op.Add(power, eps))), work), gain)
