"""The lowering for ops that have none of their own."""

from engine import Draft, Value, need, rule
from engine.rewrite import defining_function, inline_call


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
