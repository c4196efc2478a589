"""Transposes sink below element-wise ops."""

from engine import Array, Draft, Value, op, rule
from rules.helpers import need_movable, need_room_to_copy
from rules.kernels import prefer_transpose_free
from rules.transposes.perms import Perm, untransposed


@rule("y = unary(Transpose(x, perm=perm), *opt(limits))")
def sink_transpose_unary(x: Value, perm: Perm, limits: list[Value], y: Value) -> Draft:
    """An element-wise op does not care about the order of the axes."""
    prefer_transpose_free(x)
    need_movable(y)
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
    prefer_transpose_free(x)
    if k is not None:
        need_room_to_copy(other)
        added = max(0, k.ndim - len(perm))  # the constant's extra axes stay in front
        perm = (*range(added), *(axis + added for axis in perm))
    turned = z if k is None else untransposed(k, perm)
    operands = [x, turned] if y.inputs[0] == t else [turned, x]
    return op.Transpose(y.op(*operands, **y.attrs), perm=perm)
