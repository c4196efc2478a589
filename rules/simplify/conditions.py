"""Truth values that are known, or needlessly negated."""

from typing import Any

from engine import Draft, Value, broadcast_shapes, need, op, rule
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
