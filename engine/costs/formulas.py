"""How much arithmetic one node does, and how much it reads and writes.

A multiply and an add are two FLOPs. Any element-wise op, Exp as much as Add, is one an element.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from engine.model import BINARY, REDUCE, RESHAPING, UNARY, Node

ShapeOf = Callable[[str], tuple[int, ...]]
BytesOf = Callable[[str], int]


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


# These hand on a buffer as it is, or leave the work to the nodes in their bodies.
FREE = RESHAPING | _ops("Identity Dropout If Loop Scan")
_READ_NO_ELEMENTS = _ops("Shape Size ConstantOfShape EyeLike RandomNormalLike RandomUniformLike")
_READ_A_PART = _ops("Gather GatherElements GatherND Slice")
_ONLY_MOVE = (
    _READ_NO_ELEMENTS
    | _READ_A_PART
    | _ops(
        """Cast CastLike Compress Concat DepthToSpace Expand NonZero OneHot Pad RandomNormal
        RandomUniform Range ReverseSequence Scatter ScatterElements ScatterND SpaceToDepth Split
        Tile Transpose Trilu"""
    )
)
_FLOPS_PER_INPUT_ELEMENT = {
    **dict.fromkeys(REDUCE | _ops("ArgMax ArgMin CumSum Hardmax TopK"), 1),
    **dict.fromkeys(_ops("GlobalAveragePool GlobalLpPool GlobalMaxPool"), 1),
    **dict.fromkeys(_ops("BatchNormalization DequantizeLinear QuantizeLinear"), 2),
    **dict.fromkeys(_ops("LpNormalization RotaryEmbedding"), 3),
    **dict.fromkeys(_ops("DynamicQuantizeLinear RMSNormalization"), 4),
    **dict.fromkeys(_ops("LogSoftmax Softmax"), 5),
    **dict.fromkeys(_ops("GroupNormalization InstanceNormalization LayerNormalization"), 7),
}
_FLOPS_PER_RESIZED_ELEMENT = {"nearest": 0, "linear": 8, "cubic": 32}  # as in two dims


def flops(node: Node, shape_of: ShapeOf) -> int | None:
    """None if there is no formula for this op."""

    def shape(index: int) -> tuple[int, ...]:
        return shape_of(node.inputs[index])

    def results() -> int:
        return prod(shape_of(node.outputs[0]))

    def bias(index: int) -> int:
        return results() if any(node.inputs[index : index + 1]) else 0

    match node.kind:
        case kind if kind in _ONLY_MOVE:
            return 0
        case kind if kind in _FLOPS_PER_INPUT_ELEMENT:
            return _FLOPS_PER_INPUT_ELEMENT[kind] * prod(shape(0))
        case kind if kind in UNARY or kind in ("PRelu", "Where"):
            return results()
        case kind if kind in BINARY:
            return (len(node.inputs) - 1) * results()
        case "MatMul" | "MatMulInteger" | "QLinearMatMul":
            return 2 * results() * prod(shape(0)[-1:])
        case "Gemm":
            rows, columns = shape(0)[:1], shape(0)[1:]
            return 2 * results() * prod(rows if node.attrs.get("transA") else columns) + bias(2)
        case "Conv":
            return 2 * results() * prod(shape(1)[1:]) + bias(2)
        case "ConvInteger":
            return 2 * results() * prod(shape(1)[1:])
        case "QLinearConv":
            return 2 * results() * prod(shape(3)[1:]) + bias(8)
        case "ConvTranspose":
            return 2 * prod(shape(0)) * prod(shape(1)[1:]) + bias(2)
        case "AveragePool" | "LpPool" | "MaxPool":
            return results() * prod(node.attrs.get("kernel_shape", ()))
        case "LSTM" | "GRU" | "RNN":
            return 2 * prod(shape(0)[:2]) * (prod(shape(1)) + prod(shape(2)))
        case "Resize" | "Upsample":
            each = _FLOPS_PER_RESIZED_ELEMENT.get(node.attrs.get("mode", "nearest"))
            return each and each * results()
        case "Attention":
            keys = shape(1)[-2] + (shape(4)[-2] if any(node.inputs[4:5]) else 0)
            heads = node.attrs["q_num_heads"] if len(shape(0)) == 3 else 1
            softmax = _FLOPS_PER_INPUT_ELEMENT["Softmax"] * prod(shape(0)[:-1]) * heads
            return keys * (2 * prod(shape(0)) + softmax + 2 * results())
        case "Einsum" if len(node.inputs) <= 2:
            return _einsum_flops(node.attrs["equation"], [*map(shape_of, node.inputs)])
    return None


def bytes_moved(node: Node, bytes_of: BytesOf) -> int:
    """Each operand is read once and each result is written once, as if there were no cache."""
    written = sum(bytes_of(name) for name in node.outputs if name)
    if node.kind in _READ_NO_ELEMENTS:
        return written
    if node.kind in _READ_A_PART:
        return 2 * written + sum(bytes_of(name) for name in node.inputs[1:] if name)
    return written + sum(bytes_of(name) for name in set(node.inputs) if name)


def _einsum_flops(equation: str, shapes: list[tuple[int, ...]]) -> int:
    """One multiply-add for each combination of the indices."""
    sizes: dict[str | int, int] = {}
    terms = equation.replace(" ", "").partition("->")[0].split(",")
    for term, shape in zip(terms, shapes, strict=False):
        first, _, last = term.partition("...")
        indices: list[str | int] = [*first, *range(len(first) + len(last) - len(shape), 0), *last]
        for index, size in zip(indices, shape, strict=False):
            sizes[index] = max(size, sizes.get(index, 0))
    return len(shapes) * prod(sizes.values())
