"""The ops that onnx.reference gets wrong. It is never asked to run one of them."""

from engine.model import Graph, Node
from engine.runtime.fragment import Fragment


def is_trusted_with(fragment: Fragment) -> bool:
    return not any(_is_wrong(node, fragment.graph) for node in fragment.all_nodes)


def _is_wrong(node: Node, graph: Graph) -> bool:
    match node.kind:
        case "Softmax" | "LogSoftmax" | "Hardmax" if graph.opset < 13:  # it takes one axis alone
            rank = len(graph.fact(node.inputs[0]).shape or ())
            return node.attrs.get("axis", 1) not in (-1, rank - 1)
        case "BatchNormalization":  # it runs the older ones in training mode
            return graph.opset < 14
        case "ConvTranspose":
            return bool(node.attrs.get("group", 1) > 1)
        case "MaxPool":
            return bool(node.attrs.get("auto_pad") == "SAME_LOWER")
        case "Gemm":  # it multiplies integers by the float alpha
            dtype = graph.fact(node.inputs[0]).dtype
            return dtype is not None and dtype.kind in "iu"
    return False
