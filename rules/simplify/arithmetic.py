"""Element-wise arithmetic that does more work than it must."""

from typing import Any

from engine import Draft, Shape, Value, broadcast_shapes, fits_into, is_float, need, op, rule, same
from engine.model import product
from rules.helpers import (
    factor_of,
    in_place_of,
    keeps_shape,
    need_free_broadcast,
    need_normal_number,
    need_normal_product,
    wide,
)
from rules.kernels import prefer_no_integer_product


@rule("""
    zero = full(0)
    one = full(1)
    y = Add(x, zero) | Sub(x, zero) | Mul(x, one) | Div(x, one)
""")
def drop_neutral_operand(x: Value, zero: Value | None, one: Value) -> Value | Draft:
    """Adding 0 or multiplying by 1 changes no number; at most it broadcasts."""
    neutral = zero or one
    if keeps_shape(neutral, x):
        return x
    if neutral.op_type == "ConstantOfShape":
        return op.Expand(x, neutral.inputs[0])
    need(
        neutral.shape.is_static,
        "the operand may broadcast x, to a shape that is not known",
        says="{neutral} has the fixed shape {neutral.shape}, to which {x} is broadcast",
    )
    return op.Expand(x, list(neutral.shape))


@rule("filled = full(number); y = binary(x, filled) | binary(filled, x)")
def scalarize_fill(x: Value, filled: Value, number: Any, y: Value) -> Draft:
    """A tensor filled with one number can be that number, since the op broadcasts it."""
    need(
        filled.array is None or filled.size > 1,
        "it is a single number already",
        says="{filled} is a whole tensor in which every element is {number}",
    )
    need(
        filled != x,
        "one operand must keep the shape",
        says="the two operands are different values",
        routine=True,
    )
    need(
        fits_into(filled.shape, x.shape),
        "the filled tensor must not enlarge the result",
        says="{filled}, of shape {filled.shape}, does not enlarge the other operand, "
        "of shape {x.shape}",
    )
    need_free_broadcast(y)
    return y.op(*in_place_of(filled, number, y.inputs), **y.attrs)


@rule("spread = Expand(small, _); y = binary(spread, other) | binary(other, spread)", bypass=True)
def drop_expand_before_broadcast(small: Value, spread: Value, other: Value, y: Value) -> Draft:
    """An element-wise op broadcasts by itself, so an Expand before it may be needless."""
    need(
        spread != other,
        "one operand must keep the shape",
        says="the two operands are different values",
        routine=True,
    )
    need(
        broadcast_shapes(small.shape, other.shape) == y.shape,
        "the result must keep its shape",
        says="{y} has the shape {y.shape} without the Expand too",
    )
    need_free_broadcast(y)
    return y.op(*in_place_of(spread, small, y.inputs), **y.attrs)


@rule(
    """
    k = full(c1)
    m = full(c2)
    left = Mul(a, k) | Div(a, k)
    right = Mul(b, m) | Div(b, m)
    y = (Mul | Div)(left, right)
    """,
    late=True,
)
def merge_scalar_factors(
    a: Value, b: Value, k: Value, m: Value, c1: Any, c2: Any, left: Value, right: Value, y: Value
) -> Draft:
    """Two scaled values can be combined first and scaled once."""
    need(
        keeps_shape(k, a) and keeps_shape(m, b),
        "the constants must not broadcast",
        says="the constants {c1} and {c2} change no shape",
    )
    need(
        y.dtype.itemsize >= 4,
        "in 16 bits the unscaled result could overflow",
        says="{y} is {y.dtype}, wide enough for the unscaled result",
    )
    first, second = factor_of(left, c1), factor_of(right, c2)
    need(
        first != 0 and second != 0,
        "0 times an overflow is NaN",
        says="neither factor is 0",
        routine=True,
    )
    factor = first * second if y.op_type == "Mul" else first / second
    need(
        1e-12 < abs(factor) < 1e12,
        "factors this far from 1 are there to prevent overflow",
        says="the joint factor, {factor}, is neither tiny nor huge",
    )
    return op.Mul(y.op(a, b), factor)


@rule(
    """
    k = full(c1)
    m = full(c2)
    scaled = Mul(x, k) | Div(x, k)
    y = Mul(scaled, m) | Div(scaled, m)
    """,
    late=True,
)
def merge_scalings(
    x: Value, k: Value, m: Value, c1: Any, c2: Any, scaled: Value, y: Value
) -> Draft:
    """Scaling twice is scaling once, by the product of the factors."""
    need(
        keeps_shape(k, x) and keeps_shape(m, x),
        "the constants must not broadcast",
        says="the constants {c1} and {c2} do not change the shape of {x}",
    )
    first, second = factor_of(scaled, c1), factor_of(y, c2)
    need(second != 0, "0 times an overflow is NaN", says="the last factor is not 0", routine=True)
    return op.Mul(x, need_normal_product(first, second, y.dtype))


def is_smaller(small: Shape, big: Shape) -> bool:
    """Whether `small` has fewer elements than `big`; with dynamic dims, fewer axes over 1."""
    if small.is_static and big.is_static:
        return bool(product(small) < product(big))
    long_axes = [sum(not same(size, 1) for size in shape) for shape in (small, big)]
    return bool(fits_into(small, big)) and long_axes[0] < long_axes[1]


@rule("inner = (Add | Mul)(big, u); y = (Add | Mul)(inner, v)", late=True)
def reorder_broadcast(big: Value, u: Value, v: Value, inner: Value, y: Value) -> Draft:
    """Combining the two small operands first leaves only one pass over the big one."""
    prefer_no_integer_product(big)
    need(
        inner.op_type == y.op_type,
        "only the same op can be regrouped",
        says="both nodes are {y.op_type}, which can be regrouped",
    )
    small = broadcast_shapes(u.shape, v.shape)
    if u.array is None or v.array is None or big.array is not None:
        need(
            is_smaller(small, inner.shape),
            "u and v together must be smaller than big",
            says="{u} and {v} together have the shape {small}, which is smaller than {inner.shape}",
        )
        need(
            y.dtype.itemsize >= 4 or not is_float(y.dtype),
            "in 16 bits it could overflow",
            says="{y.dtype} leaves room for the new order",
            routine=True,
        )
    else:  # two constants, which then fold
        no_larger = product(small) <= max(u.size, v.size)
        need(
            no_larger or is_smaller(small, inner.shape),
            "the new constant would be too large",
            says="the two constants fold into one of shape {small}, which is small enough",
        )
        if is_float(y.dtype) and y.op_type == "Add":
            need_normal_number(wide(u.array) + wide(v.array), y.dtype)
        elif is_float(y.dtype):
            need_normal_product(wide(u.array), wide(v.array), y.dtype)
    return y.op(big, y.op(u, v))


@rule("one = full(1); y = Mul(x, Reciprocal(divisor) | Div(one, divisor))", late=True)
def merge_reciprocal(x: Value, one: Value | None, divisor: Value, y: Value) -> Draft:
    """Multiplying by 1 / d is dividing by d."""
    need(
        is_float(y.dtype),
        "integer division rounds",
        says="{y} is {y.dtype}, so no integer division rounds it",
    )
    need(
        one is None or keeps_shape(one, divisor),
        "the ones must not broadcast",
        says="the reciprocal has the shape of {divisor}",
        routine=True,
    )
    return op.Div(x, divisor)


@rule("y = Neg(Neg(x)) | Not(Not(x))")
def drop_double_negation(x: Value) -> Value:
    """Negating twice gives the input."""
    return x


SETTLING = "(Abs | Ceil | Floor | Round | Sign)"


@rule(f"inner = {SETTLING}(x); y = {SETTLING}(inner)", bypass=True)
def drop_repeated_op(inner: Value, y: Value) -> Value:
    """Rounding twice, or taking the sign or the absolute value twice, is doing it once."""
    need(
        inner.op_type == y.op_type,
        "it must be the same op twice",
        says="both nodes are {y.op_type}",
    )
    return inner
