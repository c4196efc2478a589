"""Changes of type that are needless."""

import ml_dtypes
import numpy as np

from engine import Array, Draft, Value, need, op, rule
from engine.model import DType


def is_plain_float(dtype: DType) -> bool:
    return dtype.name in ("bfloat16", "float16", "float32", "float64")


def holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of the type `narrow` is a value of the type `wide`."""
    if narrow.kind == "b":
        return wide.kind in "biu" or is_plain_float(wide)
    if narrow.kind in "iu" and wide.kind in "iu":
        return bool(np.can_cast(narrow, wide))
    if narrow.kind in "iu" and is_plain_float(wide):
        return np.iinfo(narrow).bits <= ml_dtypes.finfo(wide).nmant + 1
    return (
        is_plain_float(narrow)
        and is_plain_float(wide)
        and (narrow == wide or narrow.itemsize < wide.itemsize)
    )


@rule("y = Cast(x)")
def drop_identity_cast(x: Value, y: Value) -> Value:
    """A Cast to the type that its input already has does nothing."""
    need(
        x.dtype == y.dtype,
        "the type must stay as it is",
        says="{y} is cast to {y.dtype}, the type that {x} already has",
    )
    return x


@rule("middle = Cast(x); y = Cast(middle)", bypass=True)
def merge_casts(x: Value, middle: Value, y: Value) -> Value | Draft:
    """A Cast that loses nothing can be skipped on the way to another type."""
    need(
        holds(middle.dtype, x.dtype),
        "the middle type must hold every value of the first",
        says="{middle} is {middle.dtype}, which holds every {x.dtype} value",
    )
    need(
        y.dtype.kind in "biu" or is_plain_float(y.dtype),
        "other types convert in their own ways",
        says="the last type, {y.dtype}, is a plain number type",
        routine=True,
    )
    if y.dtype.kind in "iu" and x.dtype.kind in "iu" and middle.dtype.kind not in "iu":
        need(
            holds(y.dtype, x.dtype),
            "out of range, an integer wraps around and a float does not",
            says="{y} is {y.dtype}, which holds every {x.dtype} value",
        )
    return x if x.dtype == y.dtype else op.Cast(x, **y.attrs)


@rule("wide = Cast(index, to=7); y = (Gather | GatherElements)(data, wide)", bypass=True)
def drop_index_cast(data: Value, index: Value, y: Value) -> Draft:
    """Gather takes int32 indices as they are."""
    need(
        index.dtype == np.int32,
        "Gather takes only int32 and int64 indices",
        says="{index} is int32, which {y.op_type} takes as it is",
    )
    return y.op(data, index, **y.attrs)


@rule("y = CastLike(x, like)")
def concretize_cast_like(x: Value, like: Value, y: Value) -> Value | Draft:
    """Once the other tensor's type is known, CastLike is a plain Cast."""
    return x if x.dtype == like.dtype else op.Cast(x, to=like.dtype, **y.attrs)


@rule("""
    real = DequantizeLinear(x, const(scale), const(zero))
    y = QuantizeLinear(real, const(scale), const(zero))
""")
def drop_requantize(x: Value, scale: Array, real: Value, y: Value) -> Value:
    """Quantising with the scale and zero point that were just undone gives the same integers."""
    need(
        x.dtype == y.dtype, "the integers must keep their type", says="{y} is {y.dtype}, as {x} is"
    )
    need(
        x.dtype.name in ("int8", "uint8"),
        "wider integers could be rounded",
        says="8-bit integers survive the way through floats",
        routine=True,
    )
    need(
        real.dtype == np.float32 and not y.precision,
        "16 bits could round to a neighbour",
        says="the way leads through float32",
        routine=True,
    )
    need(
        scale.size == 1 and 1e-30 < abs(scale.item()) < 1e30,
        "one scale of ordinary size only",
        says="there is one scale, {scale}, and it is neither tiny nor huge",
    )
    return x
