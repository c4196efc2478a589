"""Branches and calls whose target is known."""

from engine import Array, Draft, Value, need, rule
from engine.rewrite import called_function, inline_body, inline_call


@rule("[*ys] = If(const(condition))")
def inline_constant_if(condition: Array, ys: list[Value]) -> list[Draft]:
    """When the condition is known, the branch that runs can take the If's place."""
    need(
        condition.size == 1,
        "a condition is one truth value",
        says="the condition is always {condition}",
    )
    return inline_body(ys, "then_branch" if condition.item() else "else_branch")


@rule("[*ys] = anything(*_)")
def inline_function(ys: list[Value]) -> list[Draft]:
    """With a function's body in place of its call, other rules can see into it."""
    function = called_function(ys)
    need(
        function is not None,
        "the node calls none of the model's functions",
        says="the node calls the model's own function {function.name}",
    )
    assert function
    return inline_call(ys, function)
