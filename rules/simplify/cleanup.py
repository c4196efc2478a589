"""Nodes that are unread, idle or repeated."""

from engine import Draft, Value, need, rule
from engine.rewrite import called_function, earlier_duplicate, is_random, is_standard

WEIGHT_BYTES = 1024  # a smaller constant is not worth a step


@rule("[*ys] = (anything | Constant)(*_)")
def drop_dead(ys: list[Value]) -> list[None]:
    """What nothing reads need not be computed or stored."""
    for y in filter(None, ys):
        need(not y.is_read, "something reads the result", says="nothing reads {y}")
    need(
        is_standard(ys) or called_function(ys),
        "an unknown op may have side effects",
        says="the op is known, so it has no side effects",
        routine=True,
    )
    return [None] * len(ys)


@rule("y = Identity(x) | Dropout(x, opt(_), training_mode=training)")
def drop_identity(x: Value, training: bool | None) -> Value:
    """Identity, and Dropout outside training, hand on their input unchanged."""
    need(
        not training,
        "in training, Dropout draws a mask",
        says="it is not a Dropout in training mode",
        routine=True,
    )
    return x


@rule("[*ys] = anything(*_)")
def merge_duplicates(ys: list[Value]) -> list[Value | None] | None:
    """Equal ops on equal inputs give equal results, so one of them is enough."""
    duplicate = earlier_duplicate(ys)
    need(
        duplicate is not None,
        "no earlier node has this op, these attributes and these inputs",
        says="an earlier node has the same op, attributes and inputs",
    )
    need(
        is_standard(ys),
        "an unknown op may keep state",
        says="the op is in the ONNX standard, so it keeps no state",
        routine=True,
    )
    need(
        not is_random(ys),
        "each random node draws its own numbers",
        says="the op draws no random numbers",
        routine=True,
    )
    return duplicate


@rule("[*ys] = Constant()", late=True)
def merge_duplicate_weights(ys: list[Value]) -> list[Value | None] | None:
    """Two weights with the same bytes can be stored once."""
    weight = ys[0].array
    need(
        weight is not None and weight.nbytes >= WEIGHT_BYTES,
        "small constants are left alone",
        says="the weight has {weight.nbytes} bytes, enough to be worth a step",
        routine=True,
    )
    duplicate = earlier_duplicate(ys)
    need(
        duplicate is not None,
        "no earlier weight has these bytes",
        says="the earlier weight {duplicate[0]} has the same bytes",
    )
    return duplicate


@rule("""
    zero = full(0)
    zero_cell = full(0)
    [*ys] = (LSTM | GRU | RNN)(x, w, r, opt(b), opt(lengths), opt(zero | state),
                               opt(zero_cell | cell), opt(peepholes))
""")
def drop_zero_state(
    state: Value | None,
    cell: Value | None,
    zero: Value | None,
    zero_cell: Value | None,
    ys: list[Value],
) -> list[Draft]:
    """A recurrent layer starts from zeros unless it is given a state."""
    need(
        zero or zero_cell,
        "no initial state is filled with 0",
        says="the initial state {zero or zero_cell} is filled with 0",
    )
    y = next(filter(None, ys))
    return y.op(*y.inputs[:5], state, cell, *y.inputs[7:], outputs=len(ys), **y.attrs)
