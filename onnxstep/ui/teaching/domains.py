"""The domain of each exercise's rule: every kind of model that its pattern matches, simplest first.

A random search may miss the one type or setting that a repair forgot, so these are all tried.
Each type meets each rank and size, so that a repair cannot hide behind one of them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations, product

import numpy as np
import onnx
from onnx import helper, numpy_helper

from engine.counterexample import Hints
from engine.model import Array, onnx_type

Models = Iterator[onnx.ModelProto]
Shape = tuple[int, ...]

_FLOATS = ("float32", "float64", "float16")
_INTEGERS = ("int64", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64")
_NUMBERS = (*_FLOATS, *_INTEGERS)
_OPSET = 21
_MOST_SIZES = 6


def domain_of(rule: str, hints: Hints, friendly: Shape) -> Models:
    """Nothing for a rule of a teacher's own, which the search alone judges.

    `hints` are the repair's, and `friendly` is a shape on which it is known to fire.
    """
    return _DOMAINS[rule](_extents(hints, friendly)) if rule in _DOMAINS else iter(())


def _extents(hints: Hints, friendly: Shape) -> list[Shape]:
    """Shapes of every rank and size up to, and just past, those that the repair names."""
    ranks = (1, 2, 3, 4, 5, 0, *hints.ranks)
    shapes = [friendly, *((2,) * min(rank, 5) + (1,) * (rank - 5) for rank in ranks)]
    for size, rank in product(hints.sizes[-_MOST_SIZES:], (1, 2, 3, 4)):
        if size > 2 and size**rank <= hints.most_elements:
            shapes.append((size,) * rank)
        elif size > 2:
            shapes += [(size, *[1] * (rank - 1)), (*[1] * (rank - 1), size)]
    return list(dict.fromkeys(shapes))


def _with(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _broadcasts(extents: Sequence[Shape]) -> Iterator[tuple[Shape, Shape]]:
    """Shapes of an operand and of a constant that leaves it as it is, or enlarges one axis."""
    for shape in extents:
        yield from ((shape, ()), (shape, (1, *shape)))
        for axis, size in enumerate(shape):
            yield _with(shape, axis, 1), _with((1,) * len(shape), axis, max(size, 2))


def _model(
    nodes: Sequence[onnx.NodeProto],
    shape: Sequence[int | str],
    dtype: str = "float32",
    inputs: str = "x",
    **constants: Array,
) -> onnx.ModelProto:
    """Its inputs have one letter each, and its output is `y`."""
    code = onnx_type(dtype)
    graph = helper.make_graph(
        nodes,
        "counterexample",
        [helper.make_tensor_value_info(name, code, shape) for name in inputs],
        [helper.make_tensor_value_info("y", code, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return onnx.shape_inference.infer_shapes(
        helper.make_model(graph, opset_imports=opsets, ir_version=10)
    )


def _shapes(sizes: Sequence[int], highest_rank: int) -> list[tuple[int, ...]]:
    return [shape for rank in range(highest_rank + 1) for shape in product(sizes, repeat=rank)]


def _times_one(extents: Sequence[Shape]) -> Models:
    nodes = [helper.make_node("Mul", ["x", "ones"], ["y"])]
    for shape, ones in product(_shapes((2, 1), 3), repeat=2):
        yield _model(nodes, shape, ones=np.ones(ones, np.float32))
    for (shape, ones), dtype in product(_broadcasts(extents), _NUMBERS):
        yield _model(nodes, shape, dtype, ones=np.ones(ones, dtype))


def _zero_addend(extents: Sequence[Shape]) -> Models:
    nodes = [helper.make_node("Add", ["x", "k"], ["y"])]
    small = (0, 1, 0.5, 1e-4, 1e-7, 1e-9, 1e-13, 1e-21, 1e-37, 1e-100, 1e-300)
    for shape, dtype, number, sign in product(extents, _FLOATS, small, (1, -1)):
        yield _model(nodes, shape, dtype, k=np.array(sign * number, dtype))
    for shape, dtype, number in product(extents, _INTEGERS, (0, 1)):
        yield _model(nodes, shape, dtype, k=np.array(number, dtype))
    for shape, zeros in product(_shapes((2, 1), 2), repeat=2):
        yield _model(nodes, shape, k=np.zeros(zeros, np.float32))
    for (shape, zeros), dtype in product(_broadcasts(extents), _NUMBERS):
        yield _model(nodes, shape, dtype, k=np.zeros(zeros, dtype))


def _transposed_sum(extents: Sequence[Shape]) -> Models:
    pairs = [pair for rank in (2, 3, 4) for pair in product(permutations(range(rank)), repeat=2)]
    for rank in (5, 6):
        for i, j in combinations(range(rank), 2):
            swapped = tuple({i: j, j: i}.get(axis, axis) for axis in range(rank))
            pairs.append((tuple(range(rank)), swapped))
    cases = [((2,) * len(p), p, q, "float32") for p, q in pairs]
    for shape, dtype in product(extents, _NUMBERS):
        for axis in range(len(shape) - 1):
            p = tuple(range(len(shape)))
            q = (*p[:axis], axis + 1, axis, *p[axis + 2 :])
            cases += [(shape, p, q, dtype), (shape, q, p, dtype)]
    for shape, p, q, dtype in cases:
        nodes = [
            helper.make_node("Transpose", ["a"], ["turned_a"], perm=p),
            helper.make_node("Transpose", ["b"], ["turned_b"], perm=q),
            helper.make_node("Add", ["turned_a", "turned_b"], ["y"]),
        ]
        yield _model(nodes, shape, dtype, inputs="ab")


def _two_scalings(extents: Sequence[Shape]) -> Models:
    nodes = [
        helper.make_node("Div", ["x", "a"], ["divided"]),
        helper.make_node("Mul", ["divided", "b"], ["y"]),
    ]
    factors = ((4, 8), (2, 3), (3, 2), (2, 2), (3, 1), (100, 50), (1, 2))
    for shape, dtype, (a, b) in product(extents, (*_INTEGERS, *_FLOATS), factors):
        yield _model(nodes, shape, dtype, a=np.array(a, dtype), b=np.array(b, dtype))
    for shape, dtype, (a, b) in product(extents, _INTEGERS[:4], ((-2, 4), (2, -4), (-4, -4))):
        yield _model(nodes, shape, dtype, a=np.array(a, dtype), b=np.array(b, dtype))


def _round_trip(extents: Sequence[Shape]) -> Models:
    types = (*_FLOATS, *_INTEGERS, "bool")
    for shape, dtype, middle in product(extents, types, (*types, "bfloat16")):
        nodes = [
            helper.make_node("Cast", ["x"], ["middle"], to=onnx_type(middle)),
            helper.make_node("Cast", ["middle"], ["y"], to=onnx_type(dtype)),
        ]
        yield _model(nodes, shape, dtype)


def _whole_slice(extents: Sequence[Shape]) -> Models:
    """Each axis is taken whole, forwards or backwards, and spelled in several ways."""
    nodes = [helper.make_node("Slice", ["x", "starts", "ends", "axes", "steps"], ["y"])]
    forwards = ((0, 3, 1), (-3, 2**63 - 1, 1))
    backwards = ((-1, -4, -1), (2, -(2**63), -1), (9, -9, -1))
    ways = [cuts for rank in (1, 2) for cuts in product((*forwards, *backwards), repeat=rank)]
    ways += [cuts for rank in (3, 4) for cuts in product((forwards[0], backwards[0]), repeat=rank)]
    for cuts, leading, from_the_end in product(ways, (0, 1), (False, True)):
        starts, ends, steps = np.array(cuts, np.int64).T
        axes = np.arange(len(cuts), dtype=np.int64) + (-len(cuts) if from_the_end else leading)
        shape = [2] * leading + [3] * len(cuts)
        yield _model(nodes, shape, starts=starts, ends=ends, axes=axes, steps=steps)
    for extent, dtype in product(extents, _NUMBERS):
        for axis in range(len(extent)):
            cut = [[-1], [-(2**63)], [axis], [-1]]
            starts, ends, axes, steps = np.array(cut, np.int64)
            yield _model(nodes, extent, dtype, starts=starts, ends=ends, axes=axes, steps=steps)


def _padded_conv(extents: Sequence[Shape]) -> Models:
    images = [(1, 1, 2, 2), (1, 1, 5, 5), *(shape for shape in extents if 3 <= len(shape) <= 5)]
    modes = ("constant", "reflect", "edge", "wrap")
    for shape, dtype, mode, kernel in product(images, ("float32", "float16"), modes, (1, 3)):
        nodes = [
            helper.make_node("Pad", ["x", "pads"], ["padded"], mode=mode),
            helper.make_node("Conv", ["padded", "w"], ["y"]),
        ]
        pads = np.array([0, 0, *[1] * len(shape[2:])] * 2, np.int64)
        weights = np.ones((1, shape[1], *[kernel] * len(shape[2:])), dtype)
        yield _model(nodes, shape, dtype, pads=pads, w=weights)


_DOMAINS: dict[str, Callable[[Sequence[Shape]], Models]] = {
    "drop_times_one": _times_one,
    "drop_zero_addend": _zero_addend,
    "add_before_transposing": _transposed_sum,
    "scale_once": _two_scalings,
    "drop_cast_round_trip": _round_trip,
    "drop_whole_slice": _whole_slice,
    "pad_inside_conv": _padded_conv,
}
