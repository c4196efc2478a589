"""Ops that ONNX itself defines as functions of simpler ones."""

from onnx import TensorProto

from engine import Draft, Value, need, op, rule
from engine.model import REDUCE
from engine.rewrite import defining_function, inline_call


@rule("y = Softplus(x)", lowering=True)
def lower_softplus(x: Value) -> Draft:
    """log(1 + eˣ) is max(x, 0) + log(1 + e^-|x|), which does not overflow as ONNX's body does."""
    return op.Add(op.Relu(x), op.Log(op.Add(op.Exp(op.Neg(op.Abs(x))), 1)))


@rule("[*ys] = anything(*_)", lowering=True)
def lower_function(ys: list[Value]) -> list[Draft]:
    """Where ONNX defines an op as a function of simpler ops, that body can take its place."""
    function = defining_function(ys)
    need(
        function is not None,
        "ONNX does not define this op as a function",
        says="ONNX defines {function.name} as a function of {len(function.node)} nodes",
    )
    assert function
    need(
        function.name not in ("ReduceLogSumExp", "Softplus"),
        "its body takes the Exp of the input itself, which overflows",
        says="its body does not overflow where the op would not",
        routine=True,
    )
    need(
        function.name not in REDUCE or ys[0].dtype.name == "float32",
        "in another type than float32 its body overflows or loses digits",
        says="its body is accurate in this type",
        routine=True,
    )
    casts = (each for node in function.node for each in node.attribute if each.name == "to")
    need(
        all(each.i != TensorProto.FLOAT for each in casts)
        or all(y.dtype.name != "float64" for y in ys if y),
        "its body computes in float32, and would lose digits of float64",
        says="its body narrows no float64",
        routine=True,
    )
    return inline_call(ys, function)
