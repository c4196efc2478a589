"""Ops that change a tensor's shape, or work along its axes."""

from __future__ import annotations

import math
from itertools import permutations

import numpy as np

from engine.counterexample.instance import Misfit
from engine.counterexample.node_maker import NodeMaker
from engine.counterexample.recipes.elementwise import Recipes, broadcasting, smaller
from engine.counterexample.values import drawn
from engine.model import REDUCE

INT64 = np.dtype(np.int64)


def ranked(node: NodeMaker) -> tuple[int, ...]:
    """The wished shape, unless that has no axis."""
    return node.wish.shape or node.shape((1, 2, 2, 3, 3, 4))


def transpose(node: NodeMaker) -> None:
    def proposal(rank: int) -> tuple[int, ...]:
        return node.pick(f"perm of {rank}", list(permutations(range(min(rank, 6)))))

    stated = node.stated("perm")
    shape = node.shape([len(stated)]) if stated else ranked(node)
    perm = node.inside(stated or proposal(len(shape)), len(shape))
    x = node.operand(0, [shape[axis] for axis in np.argsort(perm)])
    perm = node.setting("perm", proposal(x.rank), optional=node.pick("plain", (False, False, True)))
    if x.rank == 0 or (perm is not None and sorted(perm) != list(range(x.rank))):
        raise Misfit


def regrouped(node: NodeMaker, what: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Another shape with as many elements."""
    way = node.pick(what, ("same", "flat", "merge", "merge", "split", "reverse", "add 1", "drop 1"))
    at = node.pick(f"{what} at", range(max(len(shape), 1)))
    if way == "merge":
        return (*shape[:at], math.prod(shape[at : at + 2]), *shape[at + 2 :])
    if way == "split" and shape:
        factor = next((f for f in (2, 3) if shape[at] % f == 0), 1)
        return (*shape[:at], factor, shape[at] // factor, *shape[at + 1 :])
    return {
        "flat": (math.prod(shape),),
        "reverse": shape[::-1],
        "add 1": (*shape[:at], 1, *shape[at:]),
        "drop 1": tuple(size for size in shape if size != 1),
    }.get(way, shape)


def reshape(node: NodeMaker) -> None:
    stated, wished = node.stated("shape"), node.wish.shape
    if stated and all(isinstance(size, int) for size in stated):
        wished = tuple(n if n > 0 else node.size(f"open {i}") for i, n in enumerate(stated))
    x = node.operand(0, regrouped(node, "from", wished))
    fits = math.prod(wished) == math.prod(x.shape) and node.pick("as wished", (1, 1, 1, 0))
    target = list(wished if fits else regrouped(node, "to", x.shape))
    for axis, size in enumerate(x.shape[: len(target)]):
        if target[axis] == size and node.pick(f"copies {axis}", (0, 0, 1)):
            target[axis] = 0
    if target and 0 not in x.shape and node.pick("leaves one open", (0, 0, 1)):
        target[node.pick("open axis", range(len(target)))] = -1
    node.setting("shape", target, dtype=INT64)
    node.setting("allowzero", node.pick("allowzero", (0, 0, 0, 1)), optional=True)


def flatten(node: NodeMaker) -> None:
    x = node.operand(0, regrouped(node, "from", node.shape((2, 3, 4))))
    node.setting("axis", node.pick("axis", (*range(x.rank + 1), *range(-x.rank, 0))), True)


def squeeze(node: NodeMaker) -> None:
    shape = list(node.wish.shape)
    for count in range(node.pick("ones", (1, 1, 2))):
        shape.insert(node.pick(f"one {count}", range(len(shape) + 1)), 1)
    x = node.operand(0, shape)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    node.setting("axes", node.axes(x.rank, ones), optional=True)


def unsqueeze(node: NodeMaker) -> None:
    wished = node.wish.shape
    ones = [axis for axis, size in enumerate(wished) if size == 1]
    as_wished = bool(ones) and node.pick("as wished", (1, 1, 0))
    x = node.operand(0, [size for size in wished if size != 1] if as_wished else wished[-3:])
    if as_wished and x.rank + len(ones) == len(wished):
        node.setting("axes", ones)
        return
    rank = x.rank + node.pick("new axes", (1, 1, 2))
    axes = node.pick("axes", list(permutations(range(rank), rank - x.rank)))
    node.setting("axes", [node.spelled(f"axis {i}", axis, rank) for i, axis in enumerate(axes)])


def expand(node: NodeMaker) -> None:
    x = node.operand(0, smaller(node, "input", node.wish.shape))
    as_wished = node.pick("as wished", (1, 0))
    node.setting(
        "shape", node.wish.shape if as_wished else broadcasting(node, "to", x.shape), dtype=INT64
    )


def tile(node: NodeMaker) -> None:
    x = node.operand(0, ranked(node))
    node.setting("repeats", [node.pick(f"repeats {a}", (1, 1, 2, 3)) for a in range(x.rank)])


def shape_of(node: NodeMaker) -> None:
    wished = node.wish.values
    if wished is not None and wished.ndim == 1 and wished.dtype == INT64:
        node.operand(0, [size if size > 0 else 2 for size in wished.tolist()])
    else:
        x = node.operand(0, node.builder.shape(node.label))
        if node.pick("part", (0, 0, 1)):
            node.setting("start", node.pick("start", range(-x.rank, x.rank + 1)), optional=True)
            node.setting("end", node.pick("end", range(-x.rank, x.rank + 1)), optional=True)


def constant_of_shape(node: NodeMaker) -> None:
    node.setting("input", node.wish.shape, dtype=INT64)
    node.setting("value", drawn([node.builder.number(node.label)], (1,), node.wish.dtype, ""))


def reduce(node: NodeMaker) -> None:
    grown = [node.size(f"size {i}") if n == 1 else n for i, n in enumerate(ranked(node))]
    x = node.operand(0, grown)
    node.setting("axes", node.axes(x.rank), optional=True)


def along_one_axis(node: NodeMaker) -> None:
    x = node.operand(0, ranked(node))
    axis = node.axis(x.rank, optional=node.kind != "CumSum", default=-1)
    if node.kind == "TopK":
        node.outputs = 2
        node.setting("K", [node.pick("k", range(1, x.shape[axis] + 1))])


def blocks(node: NodeMaker) -> None:
    n, c, h, w = (min(size, 2) for size in node.shape([4]))
    node.operand(0, (n, c * 4, h, w) if node.kind == "DepthToSpace" else (n, c, h * 2, w * 2))
    node.setting("blocksize", 2)
    node.setting("mode", node.pick("mode", ("CRD", "DCR")), optional=True)


def triangle(node: NodeMaker) -> None:
    node.operand(0, node.shape((2, 3)))
    node.setting("k", node.pick("k", (0, 1, -1)), optional=True)


RECIPES: Recipes = {
    "Transpose": transpose,
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
    "Expand": expand,
    "Tile": tile,
    "Shape Size": shape_of,
    "ConstantOfShape": constant_of_shape,
    REDUCE: reduce,
    "ArgMax ArgMin CumSum Hardmax LogSoftmax LpNormalization Softmax TopK": along_one_axis,
    "DepthToSpace SpaceToDepth": blocks,
    "Trilu": triangle,
}
