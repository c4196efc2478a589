"""In float16, adding a mask of -65504 to a score leaves none of the score's digits.

onnxruntime never stores that sum, so a wholly masked row keeps its scores in the model as it runs.
A step that keeps them too is right, although it differs from old nodes that store every result.
"""

import copy

import numpy as np

from engine.runtime import Fragment

NOTE = "with the old sum of scores and mask kept in float32, as onnxruntime keeps it"


def with_exact_sums(before: Fragment) -> Fragment | None:
    """The old nodes, with each float16 Add that feeds a Softmax unrounded, if they have one."""
    makers = {node.outputs[0]: node for node in before.nodes}
    sums = set()
    for softmax in (node for node in before.nodes if node.kind == "Softmax"):
        maker = makers.get(softmax.inputs[0])
        if maker and maker.kind == "Cast":
            maker = makers.get(maker.inputs[0])
        if (
            maker
            and maker.kind == "Add"
            and before.graph.fact(maker.outputs[0]).dtype == np.float16
        ):
            sums.add(maker.outputs[0])
    if not sums:
        return None
    exact = copy.copy(before)
    exact.unrounded = frozenset(sums)
    return exact
