"""Families of ops. Patterns name them in lower case, as in `unary(x)`."""

from __future__ import annotations

import onnx

from engine.model.graph import COMMUTATIVE as COMMUTATIVE
from engine.model.graph import Graph
from engine.model.importer import each_node
from engine.model.node import Node
from engine.model.opsets import schema_of, setting


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Element-wise in the first input. Any further inputs are scalars, as Clip's are.
UNARY = _ops(
    """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Clip Cos Cosh Elu Erf Exp
    Floor Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round
    Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"""
)
# Element-wise with broadcasting. Max, Mean, Min and Sum take any number of operands.
BINARY = _ops(
    """Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less
    LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum Xor"""
)
ELEMENTWISE = UNARY | BINARY
REDUCE = _ops(
    """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare"""
)
RESHAPING = _ops("Flatten Reshape Squeeze Unsqueeze")
RANDOM = _ops("Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike")

OP_CLASSES = {
    "unary": UNARY,
    "binary": BINARY,
    "elementwise": ELEMENTWISE,
    "reduce": REDUCE,
    "reshaping": RESHAPING,
}


def function_of(graph: Graph, node: Node) -> onnx.FunctionProto | None:
    """The model-local function that `node` calls."""
    if not graph.functions:
        return None
    overload = onnx.NodeProto.FromString(node.extras).overload
    return graph.functions.get((node.domain, node.op_type, overload))


def is_random(graph: Graph, node: Node) -> bool:
    """Whether two runs of `node` on the same inputs may give different results."""
    if node.bodies:
        return any(is_random(graph, each) for each in graph.nested(node) if not each.bodies)
    if node.domain:
        function = function_of(graph, node)
        return function is not None and _may_draw(graph, function, set())
    if node.op_type == "Dropout":
        return bool(setting(node, "training_mode", graph.opsets, graph.constant))
    return node.op_type in RANDOM


def is_standard(graph: Graph, node: Node) -> bool:
    """Whether the ONNX standard says what `node`, and all that it holds, computes."""
    nodes = (node, *graph.nested(node)) if node.bodies else (node,)
    return all(each.tensor or schema_of(each, graph.opsets) for each in nodes)


def _may_draw(graph: Graph, function: onnx.FunctionProto, seen: set[tuple[str, str, str]]) -> bool:
    for proto in each_node(function.node):
        if proto.op_type in RANDOM or (proto.op_type == "Dropout" and any(proto.input[2:])):
            return True
        key = (proto.domain, proto.op_type, proto.overload)
        if key in graph.functions and key not in seen:
            seen.add(key)
            if _may_draw(graph, graph.functions[key], seen):
                return True
    return False
