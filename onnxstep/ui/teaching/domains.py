"""The domain of each exercise's rule: every kind of model that its pattern matches, simplest first.

A random search may miss the one type or setting that a repair forgot, so these are all tried.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations, product

import numpy as np
import onnx
from onnx import helper, numpy_helper

from engine.model import Array, onnx_type

Models = Iterator[onnx.ModelProto]

_FLOATS = ("float32", "float64", "float16")
_INTEGERS = ("int64", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64")
_OPSET = 21


def domain_of(rule: str) -> Models:
    """Nothing for a rule of a teacher's own, which the search alone judges."""
    return _DOMAINS[rule]() if rule in _DOMAINS else iter(())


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


def _times_one() -> Models:
    nodes = [helper.make_node("Mul", ["x", "ones"], ["y"])]
    for shape, ones in product(_shapes((2, 1), 3), repeat=2):
        yield _model(nodes, shape, ones=np.ones(ones, np.float32))
    for dtype, ones in product((*_FLOATS, *_INTEGERS), ((), (2, 1))):
        yield _model(nodes, [2], dtype, ones=np.ones(ones, dtype))


def _zero_addend() -> Models:
    nodes = [helper.make_node("Add", ["x", "k"], ["y"])]
    small = (0, 1, 0.5, 1e-4, 1e-7, 1e-9, 1e-13, 1e-21, 1e-37, 1e-100, 1e-300)
    for dtype, number, sign in product(_FLOATS, small, (1, -1)):
        yield _model(nodes, [2], dtype, k=np.array(sign * number, dtype))
    for dtype, number in product(_INTEGERS, (0, 1)):
        yield _model(nodes, [2], dtype, k=np.array(number, dtype))
    for shape, zeros in product(_shapes((2, 1), 2), repeat=2):
        yield _model(nodes, shape, k=np.zeros(zeros, np.float32))


def _transposed_sum() -> Models:
    pairs = [pair for rank in (2, 3, 4) for pair in product(permutations(range(rank)), repeat=2)]
    for rank in (5, 6):
        for i, j in combinations(range(rank), 2):
            swapped = tuple({i: j, j: i}.get(axis, axis) for axis in range(rank))
            pairs.append((tuple(range(rank)), swapped))
    for p, q in pairs:
        nodes = [
            helper.make_node("Transpose", ["a"], ["turned_a"], perm=p),
            helper.make_node("Transpose", ["b"], ["turned_b"], perm=q),
            helper.make_node("Add", ["turned_a", "turned_b"], ["y"]),
        ]
        yield _model(nodes, [2] * len(p), inputs="ab")


def _two_scalings() -> Models:
    nodes = [
        helper.make_node("Div", ["x", "a"], ["divided"]),
        helper.make_node("Mul", ["divided", "b"], ["y"]),
    ]
    factors = ((4, 8), (2, 3), (3, 2), (2, 2), (3, 1), (100, 50), (1, 2))
    for dtype, (a, b) in product((*_INTEGERS, *_FLOATS), factors):
        yield _model(nodes, [3], dtype, a=np.array(a, dtype), b=np.array(b, dtype))
    for dtype, (a, b) in product(_INTEGERS[:4], ((-2, 4), (2, -4), (-4, -4))):
        yield _model(nodes, [3], dtype, a=np.array(a, dtype), b=np.array(b, dtype))


def _round_trip() -> Models:
    types = (*_FLOATS, *_INTEGERS, "bool")
    for dtype, middle in product(types, (*types, "bfloat16")):
        nodes = [
            helper.make_node("Cast", ["x"], ["middle"], to=onnx_type(middle)),
            helper.make_node("Cast", ["middle"], ["y"], to=onnx_type(dtype)),
        ]
        yield _model(nodes, [16], dtype)


def _whole_slice() -> Models:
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


def _padded_conv() -> Models:
    pads = np.array([0, 0, 1, 1, 0, 0, 1, 1], np.int64)
    for mode, size, kernel in product(("constant", "reflect", "edge", "wrap"), (2, 5), (1, 3)):
        nodes = [
            helper.make_node("Pad", ["x", "pads"], ["padded"], mode=mode),
            helper.make_node("Conv", ["padded", "w"], ["y"]),
        ]
        weights = np.ones((1, 1, kernel, kernel), np.float32)
        yield _model(nodes, [1, 1, size, size], pads=pads, w=weights)


_DOMAINS: dict[str, Callable[[], Models]] = {
    "drop_times_one": _times_one,
    "drop_zero_addend": _zero_addend,
    "add_before_transposing": _transposed_sum,
    "scale_once": _two_scalings,
    "drop_cast_round_trip": _round_trip,
    "drop_whole_slice": _whole_slice,
    "pad_inside_conv": _padded_conv,
}
