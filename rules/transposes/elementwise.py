"""Transposes sink below element-wise ops."""

from typing import Any

from engine import Array, Draft, Value, need, op, rule
from engine.toolkit import ELEMENTWISE
from rules.helpers import need_room_to_copy
from rules.transposes.perms import Perm, untransposed

LONGEST_DETOUR = 8


@rule("y = unary(Transpose(x, perm=perm), *opt(limits))")
def sink_transpose_unary(x: Value, perm: Perm, limits: list[Value], y: Value) -> Draft:
    """An element-wise op does not care about the order of the axes."""
    return op.Transpose(y.op(x, *limits, **y.attrs), perm=perm)


@rule("""
    t = Transpose(x, perm=perm)
    other = const(k) | Transpose(z, perm=perm)
    y = (binary | PRelu)(t, other) | binary(other, t)
""")
def sink_transpose_binary(
    x: Value, z: Value, k: Array | None, perm: Perm, t: Value, other: Value, y: Value
) -> Draft:
    """An element-wise op can come before the Transpose if its other operand is turned to match."""
    if k is not None:
        need_room_to_copy(other)
        added = max(0, k.ndim - len(perm))  # the constant's extra axes stay in front
        perm = (*range(added), *(axis + added for axis in perm))
    turned = z if k is None else untransposed(k, perm)
    operands = [x, turned] if y.inputs[0] == t else [turned, x]
    return op.Transpose(y.op(*operands, **y.attrs), perm=perm)


def before_transpose(operand: Value | None, perm: Perm) -> Any:
    """What an operand is in the layout before the Transpose."""
    if operand is None or operand.fact.shape == ():
        return operand
    if operand.array is not None:
        need(operand.rank <= len(perm), "the constant must not add axes")
        need_room_to_copy(operand)
        return untransposed(operand.array, perm)
    need(
        operand.op_type == "Transpose" and operand.perm == perm, "each operand must be turned alike"
    )
    return operand.inputs[0]


def meets_again(y: Value, t: Value) -> bool:
    """Whether `y` goes, by element-wise ops alone, to a Transpose or to another reader of `t`."""
    for _ in range(LONGEST_DETOUR):
        reader = y.only_reader
        if reader is None or reader.op_type not in ELEMENTWISE:
            return reader is not None and reader.op_type == "Transpose"
        others = [each for each in reader.inputs if each and each != y and each.array is None]
        if others:
            return others == [t]
        y = reader
    return False


@rule(
    "t = Transpose(x, perm=perm); y = elementwise(t, *opt(_)) | binary(_, t)",
    bypass=True,
    late=True,
)
def sink_shared_transpose(perm: Perm, t: Value, y: Value) -> Draft:
    """A Transpose that others read too is worth copying, if the copy takes another one away."""
    need(t.is_shared, "with one reader, the Transpose simply moves")
    limits = y.inputs[1:] if y.op_type == "Clip" else []
    operands = [each if each in limits else before_transpose(each, perm) for each in y.inputs]
    frees_one = any(
        each and each.op_type == "Transpose" and not each.is_shared for each in y.inputs
    )
    need(frees_one or meets_again(y, t), "the copy would meet no other Transpose")
    return op.Transpose(y.op(*operands, **y.attrs), perm=perm)
