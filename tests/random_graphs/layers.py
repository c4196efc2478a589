"""Motifs of convolutions, matrix products, norms and activations."""

import numpy as np

from tests.random_graphs.builder import DoesNotRun
from tests.random_graphs.layout import reshape, sizes_of, squeeze, vector
from tests.random_graphs.numbers import in_any_order, operand, with_constants


def with_channels(g, x, ranks):
    """`x`, or a new input if `x` is no image of floats."""
    if x.rank in ranks and x.shape[1] and x.dtype.kind == "f" and all(a.size for a in x.arrays):
        return x
    return g.input(["N", g.pick([2, 4]), *g.random.choices([3, 4, "M"], k=g.pick(ranks) - 2)])


def per_channel(g, x):
    for _ in range(g.pick([0, 1, 1, 2]) if x.rank > 1 else 0):
        channels = x.shape[1] or 1
        if g.chance(0.35):
            moments = [g.sample([channels], x.dtype) for _ in range(3)]
            x = g.BatchNormalization(x, *moments, abs(moments[0]) + 1, epsilon=0.1)
        elif g.chance(0.7):
            k = g.sample([channels, *[1] * (x.rank - 2)], x.dtype) + 0.125
            x = in_any_order(g, g.pick(["Add", "Sub", "Mul", "Div"]), x, g.constant(k, x.dtype))
        else:
            x = with_constants(g, x)
    return x


def padded(g, x):
    pads = [
        g.pick([0, 1, 1, 2]) if i % x.rank > 1 or g.chance(0.03) else 0 for i in range(2 * x.rank)
    ]
    value = {"value" if g.opset < 11 else "constant_value": g.pick([None, None, x.dtype.type(1)])}
    return g.Pad(x, pads=pads, mode=g.pick(["constant"] * 4 + ["edge"]), **value)


def window(g, count):
    auto_pad = g.pick([None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER"])
    pads = None if auto_pad or g.chance(0.5) else g.random.choices([0, 1], k=2 * count)
    return {"auto_pad": auto_pad, "pads": pads, "strides": g.pick([None, [2] * count])}


def conv(g, x):
    x = g.pick([per_channel, padded, lambda g, x: x])(g, with_channels(g, x, [3, 4, 4, 5]))
    if x.rank < 3 or not x.shape[1]:
        raise DoesNotRun
    channels, kernel = x.shape[1], g.random.choices([1, 2], k=x.rank - 2)
    group, op_type = g.pick([1, 1, 2, channels]), g.pick(["Conv", "Conv", "ConvTranspose"])
    each = g.pick([1, 2])
    sizes = [group * each, channels // group] if op_type == "Conv" else [channels, each]
    bias = [g.sample([group * each], x.dtype)] * g.chance(0.6)
    weights = g.sample(sizes + kernel, x.dtype) / 2
    y = g.op(op_type, x, weights, *bias, group=group, **window(g, len(kernel)))
    return per_channel(g, squeeze(g, y) if 1 in y.shape[2:] and y.rank > 3 else y)


def pool(g, x):
    x = with_channels(g, x, [3, 4])
    x = padded(g, g.Relu(x) if g.chance(0.5) else x)
    settings = {"kernel_shape": [g.pick([2, 3, 4])] * (x.rank - 2), **window(g, x.rank - 2)}
    settings["ceil_mode"] = g.pick([None, None, None, 1])
    if g.chance(0.5):
        return g.MaxPool(x, **settings)
    return g.AveragePool(x, count_include_pad=g.pick([0, 1]), **settings)


def linear(g, x):
    if not x.rank or not x.shape[-1]:
        raise DoesNotRun
    rows = g.Reshape(x, shape=[-1, x.shape[-1]]) if g.chance(0.4) else x
    weights = g.sample([x.shape[-1], 4], x.dtype)
    if rows.rank == 2 and g.chance(0.5):
        turned, bias = g.pick([0, 1]), g.pick([None, g.sample(g.pick([[4], [1, 4], []]), x.dtype)])
        settings = {"alpha": g.pick([None, None, 0.5]), "beta": g.pick([None, None, 2.0])}
        y = g.Gemm(rows, weights.T if turned else weights, bias, transB=turned, **settings)
    elif g.chance(0.3):
        y = g.MatMul(rows, g.Transpose(g.input([4, x.shape[-1]], x.dtype)))
    else:
        y = g.MatMul(rows, weights)
    if rows is not x and g.chance(0.7):
        return g.Reshape(y, shape=vector(g, [*sizes_of(g, x)[:-1][:: g.pick([1, 1, -1])], 4]))
    y = in_any_order(g, "Add", y, operand(g, y)) if g.chance(0.6) else y
    y = reshape(g, y) if g.chance(0.2) else y
    return per_channel(g, y) if y.rank == 2 and g.chance(0.5) else with_constants(g, y)


def norm(g, x):
    if x.dtype.kind != "f" or not all(array.size for array in x.arrays):
        raise DoesNotRun
    axes = g.pick([[x.rank - 1], [x.rank - 1], list(range(2, x.rank)) or None, g.axes(x.rank)])
    mean = g.ReduceMean(x, axes=axes)
    centred = g.Sub(x, mean) if g.chance(0.8) else x
    square = g.Pow(centred, 2) if g.chance(0.5) else g.Mul(centred, centred)
    spread = g.Sqrt(g.Add(g.ReduceMean(square, axes=axes), operand(g, mean, 0.25)))
    if g.chance(0.2):
        factor = g.Mul(g.Reciprocal(spread), operand(g, x))
        return g.Add(g.Mul(x, factor), g.Sub(operand(g, x), g.Mul(mean, factor)))
    y = g.Div(centred, spread) if g.chance(0.7) else g.Mul(centred, g.Reciprocal(spread))
    for op_type in ["Mul", "Add"][: g.pick([0, 1, 2, 2])]:
        last = g.input([x.shape[-1] or 1], x.dtype) if x.rank and g.chance(0.2) else operand(g, y)
        y = in_any_order(g, op_type, y, last)
    return y


def normalised(g, x):
    x = with_channels(g, x, [3, 4])
    gain, bias = (g.sample([x.shape[1]], x.dtype) for _ in range(2))
    return per_channel(g, g.InstanceNormalization(x, gain, bias, epsilon=0.25))


def activation(g, x):
    if x.dtype.kind != "f":
        raise DoesNotRun
    if g.chance(0.4):
        ramp = g.Clip(g.Add(x, 3), min=x.dtype.type(0), max=x.dtype.type(g.pick([6, 6, 5])))
        return g.Div(g.Mul(x, ramp) if g.chance(0.7) else ramp, operand(g, x, 6))
    if g.chance(0.5):
        curve = g.Erf(g.Div(x, g.pick([2**0.5, 2**0.5, 1.5])))
    else:
        curve = g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3), 0.044715)), (2 / np.pi) ** 0.5))
    return g.Mul(g.Mul(x, g.Add(curve, operand(g, x, 1))), 0.5)


def resize(g, x):
    if not x.exact or not all(array.size for array in x.arrays):
        raise DoesNotRun
    axes = g.pick([[1, 2], [2, 3], g.axes(x.rank)])
    scales = [g.pick([2, 2, 1.5]) if axis in axes else 1 for axis in range(x.rank)]
    settings = {"mode": g.pick(["nearest", "linear"]), "scales": np.array(scales, np.float32)}
    if g.opset in (11, 12):
        settings["roi"] = np.zeros(0, np.float32)
    if g.opset >= 13 and g.chance(0.4):
        settings |= {"scales": None, "sizes": g.Mul(g.Shape(x), [int(each) for each in scales])}
    return g.Resize(x, **settings)


def recurrent(g, x):
    x = g.input(["M", "N", 2], np.float32)
    zeros = g.ConstantOfShape(vector(g, [1, sizes_of(g, x)[1], 2]))
    op_type, gates = g.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    weights = [g.sample([1, 2 * gates, 2], np.float32) for _ in range(2)]
    states = [g.pick([zeros, zeros, g.Exp(zeros)]) for _ in range(1 + (op_type == "LSTM"))]
    return g.op(op_type, x, *weights, None, None, *states, hidden_size=2, outputs=2)[1]


MOTIFS = [*[conv, linear] * 3, *[norm, activation, resize] * 2, pool, normalised, recurrent]
