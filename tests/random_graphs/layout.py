"""Motifs that move elements, and that compute with shapes."""

import numpy as np
from onnx import helper

from tests.random_graphs.builder import DoesNotRun

ENDS = [0, 1, 1, 2, 3, -1, -2, 2**31 - 1, 2**63 - 1, 2**63 - 1, -(2**63) + 1]


def transpose(g, x):
    return g.Transpose(x, perm=g.random.sample(range(x.rank), x.rank) if g.chance(0.9) else None)


def between_transposes(g, x):
    perm = g.random.sample(range(x.rank), x.rank)
    turned = g.Transpose(x, perm=perm)
    if g.chance(0.4):
        g.pool.append(g.Transpose(g.pick(g.pool), perm=perm))
    g.pool.append(turned)
    inner = g.grow(g.pick([1, 1, 2]))
    undone = inner.rank == x.rank and g.chance(0.7)
    return g.Transpose(inner, perm=np.argsort(perm).tolist()) if undone else transpose(g, inner)


def sizes_of(g, x):
    """The shape of `x` as vectors of one size each, computed in the ways of several exporters."""
    shape = g.Shape(x)
    ways = [
        lambda i: g.Unsqueeze(g.Gather(shape, i), axes=[0]),
        lambda i: g.Gather(shape, [i - x.rank]),
        lambda i: g.Slice(shape, starts=[i], ends=[i + 1]),
        lambda i: g.Cast(g.Slice(g.Cast(shape, to=6), starts=[i], ends=[i + 1]), to=7),
        lambda i: g.Reshape(g.Gather(g.Shape(x), i), shape=[-1]),
    ]
    return [g.pick(ways)(axis) for axis in range(x.rank)]


def vector(g, parts):
    parts = [g.constant([each], np.int64) if isinstance(each, int) else each for each in parts]
    return g.Concat(*parts, axis=0)


def reshape(g, x):
    computed = g.chance(0.5)
    sizes = sizes_of(g, x) if computed else [size or 0 for size in x.shape]
    for _ in range(g.pick([0, 1, 1, 2]) if sizes else 0):
        at, change = g.random.randrange(len(sizes)), g.pick(["open", "one", "join", "swap", "part"])
        if change == "open":
            sizes[at : at + g.pick([1, 2])] = [-1]
        elif change == "one":
            sizes.insert(at, 1)
        elif change == "part":
            sizes[at : at + 1] = [2, -1]
        elif change == "swap":
            sizes[at], sizes[0] = sizes[0], sizes[at]
        elif computed and at and not any(isinstance(s, int) for s in sizes[at - 1 : at + 1]):
            sizes[at - 1 : at + 1] = [g.Mul(*sizes[at - 1 : at + 1])]
    allowzero = 1 if g.opset >= 14 and g.chance(0.3) else None
    return g.Reshape(x, shape=vector(g, sizes) if computed else sizes, allowzero=allowzero)


def squeeze(g, x):
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    axes = [g.pick(ones) - x.rank * (g.opset >= 11 and g.chance(0.4))] if ones else None
    return g.Squeeze(x, axes=axes if g.chance(0.9) else None)


def squeezes(g, x):
    x = g.input([1, *[g.pick([1, size or "N"]) for size in x.shape], 1][: g.pick([1, 3, 9])])
    return g.pick([squeeze, unsqueeze, reshape])(g, squeeze(g, x))


def sequence(g, x):
    axis, chunk = g.axis(x.rank), g.pick([None, None, 1, 2, [1, 1], [1, 2]])
    if g.opset < 11:
        raise DoesNotRun
    items, result = next(g.names), next(g.names)
    given = [x.name] + ([] if chunk is None else [g.constant(chunk).name])
    nodes = [
        g.pick(
            [
                helper.make_node(
                    "SplitToSequence", given, [items], axis=axis, keepdims=g.pick([0, 1])
                ),
                helper.make_node("SequenceConstruct", [x.name, g.pick(g.pool).name], [items]),
            ]
        ),
        helper.make_node("SequenceAt", [items, g.constant(g.pick([0, 1, -1])).name], [result]),
    ]
    return g.add(nodes, exact=x.exact)[0]


def unsqueeze(g, x):
    return g.Unsqueeze(x, axes=g.axes(x.rank + g.pick([1, 1, 2])))


def flatten(g, x):
    return g.Flatten(x, axis=g.axis(x.rank))


def reshapes(g, x):
    for _ in range(g.pick([2, 2, 3])):
        x = g.pick([reshape, reshape, squeeze, unsqueeze, flatten])(g, x)
    return x


def between_reshapes(g, x):
    inner = g.pick([reshape, unsqueeze, flatten])(g, x)
    middle = g.pick(["Relu", "Softmax", "Transpose"])
    if middle == "Transpose":
        return g.Reshape(transpose(g, inner), shape=g.Shape(g.pick([x, transpose(g, x)])))
    settings = {"axis": g.axis(inner.rank)} if middle == "Softmax" else {}
    return g.Reshape(g.op(middle, inner, **settings), shape=g.Shape(x))


def slices(g, x):
    for _ in range(g.pick([1, 2])):
        axes = g.axes(x.rank)
        steps = [g.pick([1, 1, 1, 2, -1]) for _ in axes] if g.opset >= 10 else None
        starts = [g.pick([0, 0, 0, 1, 1, -1, -2]) for _ in axes]
        x = g.Slice(x, starts=starts, ends=[g.pick(ENDS) for _ in axes], axes=axes, steps=steps)
    return x


def slice_by_size(g, x):
    size = g.pick(sizes_of(g, g.pick(g.pool)) or [None])
    if size is None:
        raise DoesNotRun
    end = g.op(g.pick(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"]), size, g.pick([1, 2]))
    end = g.op(g.pick(["Identity", "Identity", "Neg", "Abs"]), end)
    bounds = g.pick([([0], end), (end, [2**63 - 1]), (end, size)])
    return g.Slice(x, starts=bounds[0], ends=bounds[1], axes=[g.axis(x.rank)])


def pieces(g, x):
    axis = g.axis(x.rank)
    size, cut = x.shape[axis] or 3, g.pick([1, 1, 2])
    if g.chance(0.5):
        bounds = [(0, cut), (g.pick([cut, cut, cut - size, 1]), g.pick([size, 2**31 - 1, -1]))]
        parts = [g.Slice(x, starts=[start], ends=[end], axes=[axis]) for start, end in bounds]
    else:
        parts = g.Split(x, axis=axis, split=[cut, size - cut], outputs=2)
    return g.Concat(*parts[:: g.pick([1, 1, -1])], axis=g.pick([axis, axis, g.axis(x.rank)]))


def concats(g, x):
    axis = g.axis(x.rank)
    inner = g.Concat(*[x, g.pick(g.pool[-2:])][: g.pick([1, 2, 2])], axis=axis)
    return g.Concat(inner, g.pick([x, inner]), axis=g.pick([axis, g.axis(x.rank)]))


def expand(g, x):
    for _ in range(g.pick([1, 2])):
        other = g.pick(g.pool)
        target = g.pick([g.Shape(other), [size or 1 for size in other.shape], [2, *[1] * x.rank]])
        x = g.Expand(x, shape=target) if g.chance(0.9) else g.Tile(x, repeats=[1] * x.rank)
    return x


def gather(g, x):
    axis, index = g.axis(x.rank), g.pick([0, -1, [0], [[0, 0]]])
    if g.chance(0.3):
        index = g.Cast(g.given([np.zeros(2, g.pick([np.int32, np.int8]))] * 4, [2]), to=7)
    picked = g.Gather(x, indices=index, axis=axis)
    return g.Unsqueeze(picked, axes=[g.pick([axis, axis, 0])]) if g.chance(0.6) else picked


def pad(g, x):
    pads = [g.pick([0, 0, 1, 2, -1]) for _ in range(2 * x.rank)]
    return g.Pad(x, pads=pads, mode=g.pick(["constant", "constant", "edge"]))


def positive_part(g, x):
    """A size that depends on the data, and is often 0."""
    if not x.exact:
        raise DoesNotRun
    axis = g.axis(x.rank)
    flags = g.Greater(g.Reshape(x, shape=[-1]), 1)
    return g.Compress(x, g.Slice(flags, starts=[0], ends=[1]), axis=axis)


def shuffled_sizes(g, x):
    sizes = vector(g, [*sizes_of(g, x), *[1] * x.rank])
    pairs = g.Transpose(g.Reshape(sizes, shape=[2, -1]), perm=[1, 0])
    return g.Pad(x, pads=g.Reshape(pairs, shape=[-1]))


MOTIFS = [
    *[between_transposes] * 6,
    *[reshapes] * 3,
    *[transpose, reshape, squeeze, unsqueeze, flatten, between_reshapes, slices, slice_by_size],
    *[squeezes, squeezes, sequence, sequence, between_reshapes, expand],
    *[pieces, concats, expand, gather, pad, positive_part, shuffled_sizes],
]
