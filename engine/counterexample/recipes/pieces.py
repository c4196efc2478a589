"""Ops that cut, join, pick and pad."""

from __future__ import annotations

import numpy as np

from engine.counterexample.instance import Misfit
from engine.counterexample.node_maker import NodeMaker
from engine.counterexample.recipes.elementwise import Recipes
from engine.counterexample.recipes.layout import INT64, ranked
from engine.counterexample.values import drawn

_END = 2**63 - 1


def concat(node: NodeMaker) -> None:
    first, *others = node.by_rigidity(node.count())
    shape = list(node.operand(first, ranked(node)).shape)
    axis = node.axis(len(shape))
    for index in others:
        shape[axis] = node.pick(f"length {index}", (shape[axis], shape[axis], 1, 2, 3))
        node.operand(index, shape)


def split(node: NodeMaker) -> None:
    x = node.operand(0, [max(size, 2) for size in ranked(node)])
    size = x.shape[node.axis(x.rank, optional=True)]
    if node.outputs == 1:
        node.outputs = node.pick("parts", (2, 2, 2, 3, 1))
    lengths = [node.pick(f"length {index}", (1, 2)) for index in range(node.outputs - 1)]
    lengths = node.setting("split", [*lengths, size - sum(lengths)], optional=True)
    if lengths is not None and (sum(lengths) != size or min(lengths) < 1):
        raise Misfit
    if lengths is not None:
        node.outputs = len(lengths)
    elif isinstance(count := node.stated("num_outputs"), int):
        node.outputs = min(count, size)
    elif size < node.outputs or (node.outputs > 2 and size % node.outputs):
        raise Misfit
    if node.kind == "SplitToSequence":
        node.outputs = 1


def sequence_at(node: NodeMaker) -> None:
    node.operand(0, node.wish.shape, node.wish.dtype)
    node.operand(1, (), INT64, node.pick("position", (0, 1, -1)))


def sequence_construct(node: NodeMaker) -> None:
    for index in range(node.count()):
        node.operand(index, node.wish.shape, node.wish.dtype)


def slice_(node: NodeMaker) -> None:
    """A second Slice of one tensor mostly takes what the first has left."""
    x = node.operand(0, [size + node.pick("longer", (0, 1, 2)) for size in ranked(node)])
    earlier = node.builder.earlier.get(f"cut of {x.name}", ())
    goes_on = bool(earlier) and node.pick("goes on", (1, 1, 1, 0))
    axes = node.setting("axes", (goes_on and earlier[0]) or node.axes(x.rank), optional=True)
    count = len(node.stated("starts") or [0]) if axes is None else len(axes)
    steps = [node.pick(f"step {index}", (1, 1, 1, 2, -1)) for index in range(count)]
    if count > 1 and node.pick("all backwards", (0, 0, 0, 1)):
        steps = [-1] * count
    steps = node.setting("steps", steps, optional=True) or [1] * count
    cuts = []
    for index, axis in enumerate(node.inside(range(count) if axes is None else axes, x.rank)):
        size, step = x.shape[axis], steps[index % len(steps)]
        if step < 0:
            cuts.append(node.pick(f"back {index}", ((-1, -_END), (size, 0), (1, -size - 1))))
        elif goes_on:
            start, end = earlier[1][index % len(earlier[1])]
            cuts.append((end if step == 1 else start + 1, node.pick("to", (size, size, _END))))
        else:
            half = size // 2
            start = node.pick(f"start {index}", (0, 0, 0, 0, 1, half, -1, -2))
            cuts.append((start, node.pick(f"end {index}", (size, _END, half, half, 1, 2, -1))))
    node.builder.earlier[f"cut of {x.name}"] = axes, cuts
    node.setting("starts", [start for start, _ in cuts])
    node.setting("ends", [end for _, end in cuts])


def gather(node: NodeMaker) -> None:
    x = node.operand(0, ranked(node))
    axis = node.axis(x.rank, optional=True)
    size = x.shape[axis]
    if size == 0:
        raise Misfit
    shape = (
        x.shape if node.kind == "GatherElements" else node.pick("picks", ((), (1,), (2,), (2, 2)))
    )
    indices = drawn(range(-size, size), shape, INT64, str(node.pick("indices", range(4))))
    if node.kind == "Gather" and node.pick("all in order", (0, 0, 0, 1)):
        indices = np.arange(size)
    node.operand(1, indices.shape, np.dtype(node.pick("type", (np.int64, np.int32))), indices)


def by_rows(node: NodeMaker) -> None:
    """GatherND and ScatterND, on distinct rows."""
    x = node.operand(0, ranked(node))
    start, step = node.pick("rows", ((0, 1), (-1, -1), (-1, 1)))
    picked = np.arange(x.shape[0])[start::step]
    node.operand(1, (len(picked), 1), INT64, picked[:, None])
    if node.kind == "ScatterND":
        node.operand(2, (len(picked), *x.shape[1:]))
        node.setting("reduction", node.pick("reduction", ("add", "mul")), optional=True)


def range_(node: NodeMaker) -> None:
    for index, options in enumerate([(0, 1, -2), (3, 4, 1), (1, 1, 2)]):
        node.operand(index, (), values=node.pick(f"bound {index}", options))


def pad(node: NodeMaker) -> None:
    stated = node.stated("pads")
    x = node.operand(0, node.shape([len(stated) // 2]) if stated else ranked(node))
    axes = node.setting("axes", node.axes(x.rank), optional=True)
    padded = node.inside(range(x.rank) if axes is None else axes, x.rank)
    options = node.pick("amounts", ((0, 1), (0, 1, 2), (0, 1, 2), (0, 0, 1, -1), (0,)))
    spatial = x.rank > 2 and node.pick("spatial", (1, 1, 0))
    amounts = [
        0 if spatial and axis < 2 else node.pick(f"{side} {axis}", options)
        for side in ("before", "after")
        for axis in padded
    ]
    amounts = node.setting("pads", amounts)
    modes = ("constant", "edge", "reflect", *["wrap"] * (node.builder.sketch.opset > 18))
    mode = node.setting("mode", node.pick("mode", modes), optional=True)
    if amounts is None or (mode not in (None, "constant") and min(amounts, default=0) < 0):
        raise Misfit
    fill = drawn([node.pick("fill", (0, 0, 1, -2))], (), x.dtype, "").item()
    node.setting("constant_value", fill, optional=True, dtype=x.dtype)


RECIPES: Recipes = {
    "Concat": concat,
    "Split SplitToSequence": split,
    "SequenceAt": sequence_at,
    "SequenceConstruct": sequence_construct,
    "Slice": slice_,
    "Gather GatherElements": gather,
    "GatherND ScatterND": by_rows,
    "Range": range_,
    "Pad": pad,
}
