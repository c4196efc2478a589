"""Motifs of element-wise arithmetic, casts and reductions."""

import numpy as np
from onnx import helper, numpy_helper

from tests.random_graphs.builder import DoesNotRun
from tests.random_graphs.layout import transpose, unsqueeze

TYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]


def operand(g, x, fill=None):
    """A constant that broadcasts with `x`, and may enlarge it."""
    shape = [g.pick([size or 1, size or 1, 1, 1, 2 if size == 1 else 1]) for size in x.shape]
    shape = g.pick([[], [1], shape, shape[g.random.randrange(x.rank + 1) :], [1, *shape]])
    if fill is None:
        return g.constant(
            g.sample(shape, x.dtype) * 2 + 0.25 if x.dtype.kind == "f" else np.full(shape, 2),
            x.dtype,
        )
    if g.chance(0.7):
        return g.constant(np.full(shape, fill), x.dtype)
    sizes, value = g.Shape(g.pick(g.pool)), np.array([fill]).astype(x.dtype)
    if g.chance(0.5):
        return g.Expand(g.constant(value), shape=sizes)
    return g.ConstantOfShape(sizes, value=numpy_helper.from_array(value))


def in_any_order(g, op_type, a, b):
    if op_type == "PRelu":  # its slope must not enlarge the result
        y = g.PRelu(a, b)
        if [each.shape for each in y.arrays] != [each.shape for each in a.arrays]:
            g.nodes.pop()
            raise DoesNotRun
        return y
    return g.op(op_type, *((b, a) if op_type != "Div" and g.chance(0.4) else (a, b)))


def with_constants(g, x):
    for _ in range(g.pick([1, 2, 2])):
        op_type = g.pick(["Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "PRelu"])
        fill = g.pick(
            [None, None, 1, 1, 2, 0.5 if x.dtype.kind == "f" else 3, int(op_type == "Div")]
        )
        x = in_any_order(g, op_type, x, operand(g, x, fill))
    return x


def with_others(g, x):
    op_type = g.pick(["Add", "Mul", "Sub", "Max"])
    for _ in range(g.pick([1, 2])):
        other = g.pick(
            [*g.pool[-3:], g.input([g.pick([size or 1, 1]) for size in x.shape], x.dtype)]
        )
        x = in_any_order(g, op_type, x, other)
    return x


def scaled_pair(g, x):
    other = g.Exp(g.Tanh(g.pick(g.pool))) if x.dtype.kind == "f" else x
    a, b = (g.op(g.pick(["Mul", "Div"]), v, operand(g, v, g.pick([2, 4]))) for v in (x, other))
    if g.chance(0.3):
        return g.Mul(a, g.Reciprocal(b) if g.chance(0.5) else g.Div(operand(g, b, 1), b))
    return g.op(g.pick(["Mul", "Div"] if x.dtype.kind == "f" else ["Mul"]), a, b)


def unary(g, x):
    jumping = ["Floor", "Sign"] if x.exact else []
    op_type = g.pick(["Relu", "Neg", "Abs", "Sigmoid", "Identity", "Dropout", *jumping])
    y = g.op(op_type, x)
    return g.pick(
        [
            lambda: y,
            lambda: g.op(op_type, y),
            lambda: g.Add(y, g.op(op_type, x)),
            lambda: g.Mul(x, y),
        ]
    )()


def clamps(g, x):
    for _ in range(2):
        low, high = (g.pick([None, *np.array([-1, 0, 1, 6], x.dtype)]) for _ in range(2))
        op_type = g.pick(["Relu", "Clip", "Max", "Min"])
        if op_type == "Clip":
            x = g.Clip(x, min=low, max=high)
        else:
            x = g.Relu(x) if op_type == "Relu" else g.op(op_type, x, g.pick([-1, 1, [1]]))
    return x


def casts(g, x):
    if not x.exact:
        raise DoesNotRun
    y = g.Abs(x)  # a negative float has no unsigned counterpart
    for dtype in [*g.random.choices(TYPES, k=g.pick([1, 2])), x.dtype]:
        to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        y = (
            g.CastLike(y, g.constant(0, dtype))
            if g.opset >= 15 and g.chance(0.2)
            else g.Cast(y, to=to)
        )
    return y


def where(g, x):
    if not x.exact:
        raise DoesNotRun
    flags = g.Greater(x, 0)
    known = operand(g, flags, g.pick([True, False]))
    condition = g.op(g.pick(["And", "Or", "Xor"]), flags, known) if g.chance(0.5) else known
    condition = g.Not(condition) if g.chance(0.4) else condition
    return g.Where(condition, g.pick([x, operand(g, x)]), g.pick([x, operand(g, x)]))


def reduce(g, x):
    if 0 in (array.size for array in x.arrays):  # the runtime's kernels disagree on nothing
        raise DoesNotRun
    axes, keep = g.axes(x.rank) if g.chance(0.9) else None, g.pick([0, 1])
    y = g.op(
        g.pick(["ReduceSum", "ReduceMax", "ReduceMean", "ReduceL1"]), x, axes=axes, keepdims=keep
    )
    if g.chance(0.5):
        return g.Add(x, y) if keep and g.chance(0.5) else y
    return g.op("Squeeze" if keep else "Unsqueeze", y, axes=g.pick([axes, axes, [0]]))


def softmax(g, x):
    return g.op(g.pick(["Softmax", "LogSoftmax"]), x, axis=g.axis(x.rank))


def constant_expression(g, x):
    return g.Add(x, g.op(g.pick(["Add", "Mul", "Max"]), g.Neg(operand(g, x)), operand(g, x)))


def requantize(g, x):
    if not x.exact:
        raise DoesNotRun
    zero = g.constant(3, g.pick([np.int8, np.uint8]))

    def rounded(real, scale):
        whole = g.QuantizeLinear(real, scale, zero)
        return g.DequantizeLinear(whole, g.constant(scale, x.dtype), zero)

    x = rounded(x, 0.125)
    for _ in range(g.pick([1, 2, 3])):
        whole = g.constant(g.sample(x.shape[-1:] if all(x.shape[-1:]) else [], zero.dtype))
        k = g.DequantizeLinear(whole, g.constant(0.5, x.dtype), zero)
        step = g.pick(
            [transpose, transpose, unsqueeze, lambda g, x: x, lambda g, x, k=k: g.Sub(k, x)]
        )
        x = rounded(step(g, x), g.pick([0.125, 0.125, 0.5]))
    return x


MOTIFS = [
    *[with_constants] * 4,
    *[with_others, unary, reduce] * 2,
    *[scaled_pair, clamps, casts, where, softmax, constant_expression, requantize],
]
