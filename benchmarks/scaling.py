"""How the time and memory of a checked run grow with the nodes, and with the inputs of one node.

Usage: python benchmarks/scaling.py
"""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from timing import cost_of, optimize_command, print_table

_SIZES = (3_000, 30_000)
_WIDTHS = (500, 2_000)
_CHANNELS = 4
_SHAPE = [1, _CHANNELS, 8, 8]
_NODES_PER_BLOCK = 7


def blocks(node_count: int, shared_input: bool) -> onnx.ModelProto:
    """A chain of blocks with three steps each. With `shared_input`, every block also reads x."""
    rng = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []
    last = "x"

    def add(op_type: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op_type, inputs, [f"v{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def weight(*shape: int) -> str:
        values = rng.uniform(0.1, 0.4, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    for _ in range(node_count // _NODES_PER_BLOCK):
        y = add("Conv", "x" if shared_input else last, weight(_CHANNELS, _CHANNELS, 1, 1))
        y = add("BatchNormalization", y, *(weight(_CHANNELS) for _ in range(4)))
        y = add("Transpose", add("Transpose", y, perm=[0, 2, 3, 1]), perm=[0, 3, 1, 2])
        last = add("Tanh", add("Add", add("Identity", y), last))
    x, y_info = (helper.make_tensor_value_info(n, TensorProto.FLOAT, _SHAPE) for n in ("x", last))
    graph = helper.make_graph(nodes, "blocks", [x], [y_info], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def joined(width: int) -> onnx.ModelProto:
    """One Concat, with a step on each of its inputs."""
    body = "".join(f"r{i} = Elu<alpha={i}.5>(x) a{i} = Identity(r{i}) " for i in range(width))
    operands = ", ".join(f"a{i}" for i in range(width))
    return onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]> joined (float[2] x) => (float[{2 * width}] y)
        {{ {body} y = Concat<axis=0>({operands}) }}"""
    )


def growth(models: Iterable[onnx.ModelProto]) -> list[str]:
    """Of seconds and of MB, from the first model to the second."""
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "in.onnx"), Path(scratch, "out.onnx")
        for model in models:
            onnx.save(model, source)
            costs.append(cost_of(optimize_command(source, target)))
    return [f"{a:.1f} to {b:.1f}, {b / a:.1f}x" for a, b in zip(*costs, strict=True)]


def main() -> None:
    rows = [
        ["a chain", *growth(blocks(size, False) for size in _SIZES)],
        ["every block reads one value", *growth(blocks(size, True) for size in _SIZES)],
        [f"a Concat of {_WIDTHS[0]:,} and of {_WIDTHS[1]:,} inputs", *growth(map(joined, _WIDTHS))],
    ]
    print_table(f"From {_SIZES[0]:,} to {_SIZES[1]:,} nodes", ["graph", "seconds", "MB"], rows)


if __name__ == "__main__":
    main()
