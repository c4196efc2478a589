"""In a quantised model, Transposes move among the integers.

Runtimes fuse DequantizeLinear, op and QuantizeLinear into one kernel, so nothing may come between.
"""

from typing import Any

import numpy as np

from engine import Draft, Value, need, op, rule
from engine.model import UNARY
from rules.helpers import need_room_to_copy
from rules.transposes.perms import Perm, untransposed
from rules.transposes.shared import LONGEST_DETOUR


def redone(y: Value, x: Any) -> Draft:
    """The QuantizeLinear or DequantizeLinear `y`, applied to `x` in place of its own input."""
    need(
        y.inputs[1].size == 1,
        "there must be one scale for the whole tensor",
        says="{y} has one scale for the whole tensor",
    )
    need(
        not y.block_size,
        "a block's scale is tied to the layout",
        says="{y} is not quantised in blocks",
        routine=True,
    )
    return y.op(x, *y.inputs[1:], **y.attrs)


def undoes(other: Value, moved: Value) -> bool:
    return other.op_type == "Transpose" and list(other.perm) == np.argsort(moved.perm).tolist()


def will_cancel(real: Value, moved: Value, y: Value) -> bool:
    """Whether the opposite Transpose is just before, or follows after element-wise ops."""
    if undoes(real.inputs[0], moved):
        return True
    reader = y.only_reader
    for _ in range(3 * LONGEST_DETOUR):  # each op comes with its two conversions
        if reader is None or reader.op_type not in UNARY | {"QuantizeLinear", "DequantizeLinear"}:
            break
        reader = reader.only_reader
    return reader is not None and undoes(reader, moved)


@rule("""
    real = DequantizeLinear(_, _, opt(_))
    moved = (Transpose | reshaping)(real, *_)
    y = QuantizeLinear(moved, _, opt(_))
""")
def move_after_quantize(real: Value, moved: Value, y: Value) -> Draft:
    """With one scale, elements can be quantised first and moved as integers."""
    # On x86, onnxruntime turns int8 into the uint8 that its kernels take, but only where a
    # DequantizeLinear directly follows a QuantizeLinear.
    need(
        y.dtype.name == "uint8",
        "in other types the ops around it would no longer be fused",
        says="{y} is uint8, so runtimes still fuse the ops around it",
    )
    result = moved.op(redone(y, real), *moved.inputs[1:], **moved.attrs)
    need(
        moved.op_type == "Transpose" and will_cancel(real, moved, y),
        "accelerators take an op only between its DequantizeLinear and its QuantizeLinear",
        says="{moved} will cancel against another Transpose",
        preference=True,
    )
    return result


@rule("""
    t = DequantizeLinear(Transpose(x, perm=perm), _, opt(_))
    other = DequantizeLinear(const(k) | Transpose(z, perm=perm), _, opt(_))
    result = unary(t, *opt(const(_))) | binary(t, other) | binary(other, t)
    y = QuantizeLinear(result, _, opt(_))
""")
def sink_transpose_quantized(
    x: Value, z: Value, k: Any, perm: Perm, t: Value, other: Value | None, result: Value, y: Value
) -> Draft:
    """A Transpose can pass a quantised element-wise op as a whole."""
    need(
        y.dtype.name in ("int8", "uint8"),
        "runtimes move only whole bytes",
        says="{y} is {y.dtype}, one byte for each element",
        routine=True,
    )
    turned: dict[Value, Any] = {t: redone(t, x)}
    if other and k is not None:
        need(
            k.ndim <= len(perm),
            "the constant must not add axes",
            says="the constant has no more axes ({k.ndim}) than the data ({len(perm)})",
            routine=True,
        )
        need_room_to_copy(other.inputs[0])
        turned[other] = redone(other, untransposed(k, perm)) if k.ndim else other
    elif other:
        turned[other] = redone(other, z)
    operands = [turned.get(each, each) for each in result.inputs]
    return op.Transpose(redone(y, result.op(*operands, **result.attrs)), perm=perm)
