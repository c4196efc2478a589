"""onnx.reference stands in where onnxruntime has no kernel. It gets a few ops wrong."""

from engine.check.compare import Outcome, Verdict, unchecked
from engine.model import Graph, Node
from engine.runtime import Fragment

NOTE = "run by onnx.reference, as onnxruntime has no kernel"
STEADIER = "run by onnx.reference, as onnxruntime's InstanceNormalization is inexact on flat rows"
_RIGHT_FROM_OPSET = {"BatchNormalization": 14, "Softmax": 13, "LogSoftmax": 13, "Hardmax": 13}


def doubted(outcome: Outcome, *models: Fragment) -> Outcome:
    """`outcome`, unless it is a difference that the reference itself may have made."""
    wrong = (n for model in models for n in model.all_nodes if _is_wrong(n, model.graph))
    if outcome.verdict is Verdict.DIFFERS and (node := next(wrong, None)):
        return unchecked(f"onnxruntime has no kernel, and onnx.reference gets {node.kind} wrong")
    return outcome


def is_steadier(outcome: Outcome, *models: Fragment) -> bool:
    """Whether the difference may be that of onnxruntime's InstanceNormalization kernel.

    It computes x*s - mean*s, and where a row is flat, s is huge and few digits are left.
    """
    nodes = [(node, model.graph) for model in models for node in model.all_nodes]
    return (
        outcome.max_abs < float("inf")
        and bool(outcome.differences)
        and any(node.kind == "InstanceNormalization" for node, _ in nodes)
        and not any(_is_wrong(*each) for each in nodes)
    )


def _is_wrong(node: Node, graph: Graph) -> bool:
    grouped_transpose = node.kind == "ConvTranspose" and node.attrs.get("group", 1) > 1
    pads_first = node.kind == "MaxPool" and node.attrs.get("auto_pad") == "SAME_LOWER"
    dtype = graph.fact(node.inputs[0]).dtype if node.kind == "Gemm" else None
    in_floats = dtype is not None and dtype.kind in "iu"  # it multiplies integers by alpha = 1.0
    too_old = graph.opset < _RIGHT_FROM_OPSET.get(node.kind, 0)
    return grouped_transpose or pads_first or in_floats or too_old
