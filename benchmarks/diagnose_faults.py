"""Does `onnxstep diagnose` name a planted node, and keep quiet about the sound model?

Usage: python benchmarks/diagnose_faults.py MODELS [NAME ...]
"""

import sys
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from timing import print_table

import onnxstep
from engine import load

PLANTED = "planted"
# With fixed sizes, onnxruntime refuses a bad Reshape as it loads.
KINDS = {"NaN": ["nan"], "Reshape": ["run", "load"], "unknown op": ["load"]}
_CARRIERS = ("Conv", "MatMul", "Gemm", "Add", "Mul", "Sigmoid")


def place_in(path: Path) -> str:
    """A float value about half way through the main graph, which depends on the inputs."""
    graph = load(path)
    varying = set(graph.main.inputs)
    for node in graph.members(graph.main):
        if node.kind != "Shape" and not varying.isdisjoint(graph.reads(node)):
            varying.update(node.outputs)
    ops = [node for node in graph.members(graph.main) if node.outputs[0] in varying]
    floats = [n for n in ops if (t := graph.fact(n.outputs[0]).dtype) and t.kind == "f"]
    chosen = [node for node in floats if node.kind in _CARRIERS] or floats
    return chosen[len(chosen) // 2].outputs[0]


def planted(path: Path, value: str, fault: str) -> onnx.ModelProto:
    """The fault comes between `value` and its readers."""
    model, make = onnx.load(path), helper.make_node
    nodes = model.graph.node
    at = next(index for index, node in enumerate(nodes) if value in node.output)
    nodes[at].output[list(nodes[at].output).index(value)] = "sound"
    if fault == "NaN":
        new = [make("Abs", ["sound"], ["size"]), make("Neg", ["size"], ["below"])]
        new.append(make("Log", ["below"], [PLANTED]))
    elif fault == "Reshape":
        shape = numpy_helper.from_array(np.array([-1, 1_000_003]))
        new = [make("Constant", [], ["prime"], value=shape), make("Shape", ["sound"], ["sizes"])]
        new.append(make("Reshape", ["sound", "prime"], [PLANTED]))
    else:
        new = [make("Unheard", ["sound"], [PLANTED], domain="example")]
        model.opset_import.add(domain="example", version=1)
    is_reshaped = fault == "Reshape"
    last = (
        make("Reshape", [PLANTED, "sizes"], [value])
        if is_reshaped
        else make("Identity", [PLANTED], [value])
    )
    for node in reversed([*new, last]):
        nodes.insert(at + 1, node)
    return model


def row(path: Path) -> list[str]:
    value, cells = place_in(path), [path.stem]
    for fault, kinds in {"": ["none"], **KINDS}.items():
        model, start = planted(path, value, fault) if fault else path, time.perf_counter()
        found = onnxstep.diagnose(model)
        is_right = found.node == (PLANTED if fault else None) and (found.kind or "none") in kinds
        said = "right" if is_right else f"{found.kind} at {found.node}: {found.reason}"
        cells.append(f"{said}, {time.perf_counter() - start:.1f} s")
    return cells


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    paths = [p for p in sorted(Path(folder).glob("*.onnx")) if p.stem in names or not names]
    print_table("Planted faults", ["Model", "As it is", *KINDS], map(row, paths))
