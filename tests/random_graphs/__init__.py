"""Seeded random models, made of what the rules match and of what only looks like it."""

import contextlib

import onnx

from tests.random_graphs import control_flow, layers, layout, numbers
from tests.random_graphs.builder import Builder, DoesNotRun

MOTIFS = [*layout.MOTIFS, *numbers.MOTIFS, *layers.MOTIFS, *control_flow.MOTIFS]


def random_model(seed):
    """A valid model, and sets of inputs on which onnxruntime runs it."""
    for attempt in range(100):
        builder = Builder(f"{seed}/{attempt}", MOTIFS)
        builder.grow(builder.pick([2, 4, 7]))
        with contextlib.suppress(DoesNotRun, onnx.shape_inference.InferenceError):
            return builder.finish()
    raise AssertionError(f"seed {seed} gives no model")
