"""A Transpose that several nodes read can sink only as a copy, which has to pay for itself."""

from typing import Any

from engine import Draft, Value, need, op, rule
from engine.model import ELEMENTWISE
from rules.helpers import need_movable, need_room_to_copy
from rules.kernels import prefer_transpose_free
from rules.transposes.axes import padded_first, reduced_first
from rules.transposes.perms import Perm, transposed, untransposed

LONGEST_DETOUR = 8


def before_transpose(operand: Value | None, perm: Perm) -> Any:
    """What an operand is in the layout before the Transpose."""
    if operand is None or operand.fact.shape == ():
        return operand
    if operand.array is not None:
        need(
            operand.rank <= len(perm),
            "the constant must not add axes",
            says="{operand} has no more axes ({operand.rank}) than the data ({len(perm)})",
            routine=True,
        )
        need_room_to_copy(operand)
        return untransposed(operand.array, perm)
    need(
        operand.op_type == "Transpose" and operand.perm == perm,
        "each operand must be turned alike",
        says="{operand} is transposed in the same order, {perm}",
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
    """
    t = Transpose(x, perm=perm)
    y = (elementwise | Concat | Pad)(t, *opt(_)) | (binary | Concat)(_, t, *_)
    """,
    bypass=True,
    late=True,
)
def sink_shared_transpose(x: Value, perm: Perm, t: Value, y: Value) -> Draft:
    """A Transpose that others read too is worth copying, if the copy takes another one away."""
    prefer_transpose_free(x)
    need(
        t.is_shared, "with one reader, the Transpose simply moves", says="other nodes read {t} too"
    )
    frees_one = any(
        each and each.op_type == "Transpose" and not each.is_shared for each in y.inputs
    )
    need(
        frees_one or meets_again(y, t),
        "the copy would meet no other Transpose",
        says="the copy after {y} takes another Transpose away",
    )
    need_movable(y)
    if y.op_type == "Pad":
        return op.Transpose(padded_first(x, perm, y), perm=perm)
    limits = y.inputs[1:] if y.op_type == "Clip" else []
    operands = [each if each in limits else before_transpose(each, perm) for each in y.inputs]
    renumbered = {"axis": perm[y.axis]} if y.op_type == "Concat" else {}
    return op.Transpose(y.op(*operands, **y.attrs | renumbered), perm=perm)


@rule("t = Transpose(x, perm=perm); y = reduce(t, axes=_)", bypass=True, late=True)
def reduce_beside_transpose(x: Value, perm: Perm, t: Value, y: Value) -> Draft:
    """A reduction need not read a shared Transpose, if its own result needs none."""
    need(
        t.is_shared, "with one reader, the Transpose simply moves", says="other nodes read {t} too"
    )
    result, rest = reduced_first(x, perm, y)
    merges = y.only_reader is not None and y.only_reader.op_type == "Transpose"
    need(
        list(rest) == sorted(rest) or merges,
        "the result would need a Transpose of its own",
        says="{y} needs no Transpose of its own",
    )
    return transposed(result, rest)
