"""Ops that ONNX itself defines as functions of simpler ones."""

from engine import Draft, Value, need, op, rule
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
    return inline_call(ys, function)
