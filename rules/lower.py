"""Composite ops, written with simpler ones, for targets that lack them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from engine import Draft, Value, need, op, rule
from engine.model import DType, numpy_type
from rules.helpers import need_free_broadcast, wide

MAX_WIDENED_BYTES = 2**20


def working_type(x: Value) -> DType:
    """Norms work in at least float32: in 16 bits, squares overflow and epsilon vanishes."""
    in_double = x.dtype == np.float64
    return np.dtype(np.float64 if in_double else np.float32)


def as_type(value: Value, dtype: DType) -> Any:
    if value.dtype == dtype:
        return value
    return op.Cast(value, to=dtype) if value.array is None else value.array.astype(dtype)


def back_to(dtype: DType, result: Draft, work: DType) -> Draft:
    return result if dtype == work else op.Cast(result, to=dtype)


def per_channel(vector: Value, rank: int, dtype: DType) -> Any:
    """A vector, shaped to broadcast along axis 1 of a tensor of this rank."""
    if rank <= 2:
        return as_type(vector, dtype)
    if vector.array is None:
        return op.Unsqueeze(as_type(vector, dtype), axes=range(1, rank - 1))
    return vector.array.astype(dtype).reshape(-1, *[1] * (rank - 2))


def standardise(x: Any, axes: Sequence[int], eps: float) -> tuple[Draft, Draft, Draft]:
    """(x - mean) / deviation over `axes`; and that mean and deviation."""
    mean = op.ReduceMean(x, axes=axes)
    centred = op.Sub(x, mean)
    variance = op.ReduceMean(op.Mul(centred, centred), axes=axes)
    deviation = op.Sqrt(op.Add(variance, eps))
    return op.Div(centred, deviation), mean, deviation


def scale_and_shift(x: Draft, scale: Value, shift: Value, rank: int, dtype: DType) -> Draft:
    return op.Add(op.Mul(x, per_channel(scale, rank, dtype)), per_channel(shift, rank, dtype))


@rule("y = (Conv | ConvTranspose | Gemm)(x, w, bias)")
def lower_bias(x: Value, w: Value, bias: Value, y: Value) -> Draft:
    """A bias is an Add after the product."""
    if y.op_type != "Gemm":
        return op.Add(y.op(x, w, **y.attrs), per_channel(bias, w.rank, y.dtype))
    no_bias = 0 if y.opset < 11 else None
    need(
        y.opset >= 11 or bias.array is None or bias.array.any(),
        "this opset's Gemm needs a bias",
        says="in opset {y.opset}, the Gemm can do without this bias",
        routine=True,
    )
    product = op.Gemm(x, w, no_bias, **y.attrs | {"beta": None})
    if y.beta in (0, 1):
        return op.Add(product, bias) if y.beta else product
    return op.Add(
        product, op.Mul(bias, y.beta) if bias.array is None else y.beta * wide(bias.array)
    )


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


@rule("y = (binary | PRelu | Where)(*operands)")
def broadcast_constant(operands: list[Value], y: Value) -> Draft:
    """A constant can be stored at the result's shape, for targets that do not broadcast."""
    narrow = {k: k.array for k in operands if k.array is not None and not k.shape == y.shape}
    need(
        narrow,
        "an operand must be a constant that is smaller than the result",
        says="the constants {list(narrow)} are smaller than the result",
    )
    need(
        y.shape.is_static, "a constant has a fixed shape", says="{y} has the fixed shape {y.shape}"
    )
    need_free_broadcast(y)
    size = y.size * sum(array.itemsize for array in narrow.values())
    need(
        size < MAX_WIDENED_BYTES,
        "the file must not grow much",
        says="the new constants take only {size} bytes",
        routine=True,
    )
    widened = {k: np.broadcast_to(array, y.shape).copy() for k, array in narrow.items()}
    return y.op(*(widened.get(each, each) for each in operands), **y.attrs)
