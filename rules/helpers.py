"""Small things that rules of several families need."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from engine import Array, Draft, Shape, Value, fits_into, is_float, need, op, same
from engine.errors import Remedy
from engine.model import DType, Size, divide
from engine.rewrite import growth_limit

PACKED_TYPES = ("int2", "int4", "uint2", "uint4", "float4_", "float6_")  # as their names begin


def wide(array: Any) -> Array:
    """New weights are computed in float64, so that they are rounded only once."""
    return np.asarray(array, np.float64)


def back_to(dtype: DType, result: Draft, work: DType) -> Draft:
    return result if dtype == work else op.Cast(result, to=dtype)


def widened(x: Any, dtype: DType, work: DType) -> Any:
    return back_to(work, x, dtype)


def keeps_shape(operand: Value, x: Value) -> Any:
    """Whether broadcasting with `operand` leaves the shape of `x` as it is."""
    return operand.rank == 0 or fits_into(operand.shape, x.shape)


def in_place_of(old: Value, new: Any, values: Sequence[Value]) -> list[Any]:
    return [new if value == old else value for value in values]


def positive_axes(axes: Sequence[int] | int, rank: int) -> list[int]:
    return [axis % rank for axis in np.ravel(axes).tolist()]


def need_normal_number(numbers: Array, dtype: DType) -> None:
    sizes, limits = np.abs(numbers), ml_dtypes.finfo(dtype)
    in_range = (sizes == 0) | ((float(limits.tiny) <= sizes) & (sizes <= float(limits.max)))
    need(
        in_range.all(),
        f"the new constant must neither overflow nor vanish in {dtype}",
        says="the new constants neither overflow nor vanish in {dtype}",
        routine=True,
    )


def need_normal_product(first: Array, second: Array, dtype: DType) -> Array:
    product = first * second
    vanished = (product == 0) & (first != 0) & (second != 0)
    need(
        not vanished.any(),
        "the new constant must not vanish in float64",
        says="multiplying the constants turns none of them into 0",
        routine=True,
    )
    need_normal_number(product, dtype)
    return product


def need_free_broadcast(y: Value) -> None:
    """The op of `y` must give the same numbers however far its operands are broadcast."""
    is_variadic = y.op_type in ("Max", "Mean", "Min", "Sum")
    need(
        y.opset > 7 or not is_variadic,
        "in opset 7 this op does not broadcast",
        says="{y.op_type} broadcasts its operands in opset {y.opset}",
        routine=True,
    )
    if y.op_type == "Pow":
        need(
            is_float(y.dtype),
            "a power of integers is exact only with a scalar exponent",
            says="the power is taken in {y.dtype}, a float type",
            routine=True,
        )


def need_movable(y: Value) -> None:
    """The standard lets Reshape and Transpose take every type, but kernels lag behind."""
    name = str(y.fact.dtype)
    need(
        not name.startswith((*PACKED_TYPES, "float8_e8m0")),
        f"runtimes cannot move elements of {name} in every way",
        says="runtimes can rearrange elements of type {name}",
        routine=True,
    )


def need_room_to_copy(weight: Value) -> None:
    """Changing a weight that other nodes read too means storing it twice."""
    copied = weight.array.nbytes if weight.array is not None and weight.is_shared else 0
    need(
        copied <= growth_limit(weight),
        "a large shared weight would be stored twice",
        says="changing the weight {weight} stores no large tensor twice",
        routine=True,
    )


def times(weights: Array, factors: Array) -> Array:
    """Their product, unless all of it underflows and would pass for weights of zero."""
    product = weights * factors
    is_kept = product.any() or not np.logical_and(weights, factors).any()
    need(
        is_kept,
        "the new weights must not vanish in float64",
        says="the new weights do not all become 0",
        routine=True,
    )
    return product


def need_faithful(weights: Array, dtype: DType) -> Array:
    """New weights, unless `dtype` would lose them. Weights far below the largest do not count."""
    largest = max(weights.max(initial=0), -weights.min(initial=0))
    need_normal_number(np.asarray(largest), dtype)
    return weights


def factor_of(scaled: Value, k: Any) -> Array:
    """What `scaled`, a Mul or a Div by the constant `k`, multiplies with."""
    need(
        is_float(scaled.dtype),
        "integer division rounds",
        says="{scaled} is {scaled.dtype}, so no integer division rounds it",
    )
    factor = wide(k) if scaled.op_type == "Mul" else 1 / wide(k)
    need(
        np.isfinite(factor).all(),
        "inf and NaN would spread",
        says="the factor, {factor}, is finite",
        routine=True,
    )
    return factor


def shift_of(shifted: Value, k: Array) -> Array:
    """What `shifted`, an Add or a Sub of the constant `k`, adds."""
    need(
        np.isfinite(k).all(),
        "inf and NaN would spread",
        says="the shift, {k}, is finite",
        routine=True,
    )
    return wide(k) if shifted.op_type == "Add" else -wide(k)


def per_channel(k: Array, channels: int, rank: int, axis: int = 1) -> Array:
    """A constant that broadcasts along one axis alone, as one number for each channel."""
    need(
        k.ndim <= rank,
        "the constant must not add axes",
        says="the constant has no more axes ({k.ndim}) than the data ({rank})",
        routine=True,
    )
    shape = (1,) * (rank - k.ndim) + k.shape
    fitting = [1] * rank
    fitting[axis] = 1 if k.size == 1 else channels
    need(
        list(shape) == fitting,
        "the constant must vary along the channel axis alone",
        says="the constant, of shape {k.shape}, "
        "holds at most one number for each of the {channels} channels",
    )
    return np.broadcast_to(k.ravel(), channels)


def means_itself(size: Size, axis: int, x: Value) -> bool:
    """Whether a Reshape of `x` takes this entry of its target as a size, even if it is 0."""
    copied = (x.fact.shape or ())[axis : axis + 1]
    return x.site.graph.is_positive(size) or any(divide(n, size) is not None for n in copied)


def reshape_target(x: Value, shape: Shape) -> list[int]:
    """A constant that makes Reshape give `x` this shape: 0 copies a dim, -1 takes the rest."""
    known = x.fact.shape or Shape()
    copied = [axis < len(known) and same(size, known[axis]) for axis, size in enumerate(shape)]
    target = [
        size if isinstance(size, int) and size > 0 else 0 if copies else -1
        for size, copies in zip(shape, copied, strict=True)
    ]
    need(
        target.count(-1) <= 1,
        "a constant shape can leave only one dim open",
        says="the shape {shape} can be written as {target}, "
        "where 0 copies a dim and -1 takes what is left",
    )
    if -1 in target:
        copies = [size for size, entry in zip(shape, target, strict=True) if entry == 0]
        need(
            all(map(x.site.graph.is_positive, copies)),
            "-1 is ambiguous beside a dim that may be 0",
            says="no dim beside the -1 can be 0",
            routine=True,
            preference=True,  # traces of the first release hold such steps
            remedy=Remedy.FIX_DIMS,
        )
    return target
