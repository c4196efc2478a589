"""Truth values that are known, or needlessly negated."""

from typing import Any

import numpy as np

from engine import Array, Draft, Value, broadcast_shapes, need, op, rule
from rules.helpers import keeps_shape


@rule("yes = full(1); no = full(0); y = And(x, yes) | (Or | Xor)(x, no)")
def drop_neutral_condition(x: Value, yes: Value | None, no: Value) -> Value:
    """x and true is x, and so is x or false."""
    need(
        keeps_shape(yes or no, x),
        "the constant must not broadcast x",
        says="the constant does not change the shape of {x}",
    )
    return x


@rule("condition = full(flag); y = Where(condition, a, b)")
def drop_decided_where(condition: Value, flag: Any, a: Value, b: Value, y: Value) -> Value | Draft:
    """A Where whose condition is the same everywhere picks one operand; at most it broadcasts."""
    picked = a if flag else b
    if picked.shape == y.shape:
        return picked
    if y.shape.is_static:
        return op.Expand(picked, list(y.shape))
    need(
        condition.op_type in ("Expand", "ConstantOfShape"),
        "no vector holds the result's shape",
        says="{condition} takes its shape from a vector of sizes",
    )
    sizes = condition.inputs[-1]
    need(
        broadcast_shapes(picked.shape, sizes.elements) == y.shape,
        "the result must keep its shape",
        says="expanding {picked} by those sizes gives the result's shape, {y.shape}",
    )
    return op.Expand(picked, sizes)


@rule("y = Where(Not(condition), a, b)")
def swap_negated_where(condition: Value, a: Value, b: Value) -> Draft:
    """Swapping the operands of a Where negates its condition."""
    return op.Where(condition, b, a)


@rule("y = (Max | Min)(Where(condition, const(a), const(b)), const(limit))", bypass=True)
def fold_limit_into_where(condition: Value, a: Array, b: Array, limit: Array, y: Value) -> Draft:
    """Limiting a choice between two constants is choosing between the limited constants."""
    need(limit.ndim == 0, "a limit is one scalar", says="the limit is one scalar, {limit}")
    need(
        all((each == each).all() for each in (a, b, limit)),
        "runtimes disagree on the limit of a NaN",
        says="no constant is NaN",
        routine=True,
    )
    limited = np.maximum if y.op_type == "Max" else np.minimum
    return op.Where(condition, limited(a, limit), limited(b, limit))


@rule("y = Where(Expand(condition, _), a, b)", bypass=True)
def drop_expand_before_where(condition: Value, a: Value, b: Value, y: Value) -> Draft:
    """Where broadcasts by itself, so an Expand of its condition may be needless."""
    need(
        broadcast_shapes(condition.shape, a.shape, b.shape) == y.shape,
        "the result must keep its shape",
        says="the result keeps its shape, {y.shape}",
    )
    return op.Where(condition, a, b)
