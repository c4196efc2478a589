"""What a rewrite must keep, and what inferred shapes must agree with."""

import math

import numpy as np
import onnx

from engine.model.export import to_proto
from tests.random_graphs.builder import run

TOLERANCES = {"float16": 5e-2, "float32": 1e-3, "float64": 1e-6}


def assert_same_results(original, result, feeds):
    onnx.checker.check_model(result, full_check=True)
    for side in ("input", "output"):
        assert getattr(result.graph, side) == getattr(original.graph, side)
    rounds_to_half = any(v.dtype == np.float16 for v in feeds[0].values())
    for expected, actual in zip(run(original, feeds), run(result, feeds), strict=True):
        for want, got in zip(expected, actual, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if want.dtype.kind == "f":
                tolerance = TOLERANCES["float16" if rounds_to_half else want.dtype.name]
                scale = max(1, abs(want).max(initial=0))
                np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale)
            else:
                np.testing.assert_array_equal(got, want)


def assert_facts_hold(graph, feeds):
    """Run the model with every value of its main graph as an output."""
    model = to_proto(graph)
    made = [name for node in model.graph.node for name in node.output]
    names = [name for name in made if name and not graph.fact(name).container]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    for feed, arrays in zip(feeds, run(model, feeds) if names else [[]] * len(feeds), strict=True):
        symbols = {}
        for name, array in [*feed.items(), *zip(names, arrays, strict=True)]:
            dtype, shape, content, _ = fact = graph.fact(name)
            where = f"{name} is {array.dtype}{array.shape}, not {fact} with {content}"
            assert dtype is None or dtype == array.dtype, where
            assert shape is None or len(shape) == array.ndim, where
            claims = [
                *zip(shape or (), array.shape, strict=False),
                *zip(content or (), array.flat, strict=False),
            ]
            assert all(agrees(size, int(real), symbols) for size, real in claims), where


def agrees(size, real, symbols):
    """A size that cannot be worked out yet is learnt, and must be the same from then on."""
    try:
        return evaluate(size, symbols) == real
    except KeyError:
        symbols[size.spelled()] = real
        return True


def evaluate(size, symbols):
    if isinstance(size, int):
        return size
    if size.spelled() in symbols:
        return symbols[size.spelled()]
    return sum(
        factor * math.prod(value_of(each, symbols) for each in product)
        for product, factor in size.terms.items()
    )


def value_of(symbol, symbols):
    functions = {
        "min": min,
        "max": max,
        "floor": lambda args: args[0] // args[1],
        "either": lambda args: next((each for each in args if each != 1), 1),
    }
    if symbol in symbols or symbol.kind not in functions:
        return symbols[symbol]
    return functions[symbol.kind]([evaluate(each, symbols) for each in symbol.args])
