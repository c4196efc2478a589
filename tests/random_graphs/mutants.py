"""Spoil one node of a model, so that onnxruntime shows another result."""

import contextlib
import random

import numpy as np
import onnx
from onnx import numpy_helper

from tests.random_graphs.builder import DoesNotRun, run

ALIKE = [
    ("Add", "Sub", "Mul", "Max", "Min"),
    ("Relu", "Abs", "Neg", "Tanh", "Sigmoid", "Floor"),
    ("ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean"),
    ("Less", "Greater", "LessOrEqual"),
    ("And", "Or"),
]


def wrong_mutant(model, feeds, seed):
    """None if no mutation that is tried changes an output by more than a twentieth."""
    rng, expected = random.Random(seed), run(model, feeds)
    for _ in range(20):
        mutant = onnx.ModelProto.FromString(model.SerializeToString())
        del mutant.graph.value_info[:]
        with contextlib.suppress(DoesNotRun, IndexError, onnx.shape_inference.InferenceError):
            rng.choice([_other_op, _swapped_operands, _other_constant])(mutant.graph, rng)
            onnx.shape_inference.infer_shapes(mutant, check_type=True, strict_mode=True)
            results = zip(expected, run(mutant, feeds), strict=True)
            if any(_differ(a, b) for old, new in results for a, b in zip(old, new, strict=True)):
                return mutant
    return None


def _other_op(graph, rng):
    node, ops = rng.choice([(n, ops) for n in graph.node for ops in ALIKE if n.op_type in ops])
    node.op_type = rng.choice(ops)


def _swapped_operands(graph, rng):
    kinds = ("Sub", "Concat", "MatMul", "Less", "Greater", "Where")
    node = rng.choice([n for n in graph.node if n.op_type in kinds and len(n.input) > 1])
    node.input[-2:] = node.input[-2:][::-1]


def _other_constant(graph, rng):
    tensor = rng.choice(graph.initializer)
    array = numpy_helper.to_array(tensor).copy()
    array.flat[rng.choice(range(array.size))] += True
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def _differ(a, b):
    if a.shape != b.shape or a.dtype.kind != "f":
        return not np.array_equal(a, b)
    scale = np.abs(a[np.isfinite(a)]).max(initial=1)
    return not np.allclose(b, a, rtol=0, atol=0.05 * scale, equal_nan=True)
