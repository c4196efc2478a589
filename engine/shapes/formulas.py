"""Symbolic shape formulas, by op. They claim only what holds in every run that does not fail."""

from __future__ import annotations

from collections.abc import Callable

from engine.model import Fact, op_classes
from engine.shapes import arithmetic, layers, layout
from engine.shapes.operands import Operands

Formula = Callable[[Operands], Fact | list[Fact]]

FORMULAS: dict[str, Formula] = {
    **dict.fromkeys(op_classes.UNARY - {"IsInf", "IsNaN"}, arithmetic.like_input),
    **dict.fromkeys(("Softmax", "LogSoftmax", "CumSum", "ScatterND"), arithmetic.like_input),
    **dict.fromkeys(op_classes.BINARY, arithmetic.binary),
    **dict.fromkeys(op_classes.REDUCE, arithmetic.reduce),
    "RotaryEmbedding": arithmetic.like_input,
    "Cast": arithmetic.cast,
    "CastLike": arithmetic.cast,
    "PRelu": arithmetic.binary,  # onnxruntime lets the slope enlarge the result
    "Range": arithmetic.arange,
    "Where": arithmetic.where,
    "Concat": layout.concat,
    "ConstantOfShape": layout.constant_of_shape,
    "Expand": layout.expand,
    "Flatten": layout.flatten,
    "Gather": layout.gather,
    "Identity": lambda operands: operands[0],
    "NonZero": layout.non_zero,
    "Pad": layout.pad,
    "Reshape": layout.reshape,
    "Shape": layout.shape_of,
    "Size": layout.size_of,
    "Slice": layout.slice_of,
    "Split": layout.split,
    "Squeeze": layout.squeeze,
    "Tile": layout.tile,
    "Transpose": layout.transpose,
    "Unsqueeze": layout.unsqueeze,
    "Attention": layers.attention,
    "AveragePool": layers.pool,
    "Conv": layers.conv,
    "ConvTranspose": layers.conv_transpose,
    "Einsum": layers.einsum,
    "LpPool": layers.pool,
    "MatMul": layers.matmul,
    "MaxPool": layers.pool,
    "Resize": layers.resize,
    "Upsample": layers.resize,
}
