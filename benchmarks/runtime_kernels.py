"""What onnxruntime's extended level fuses in the original and in our result, and how fast each is.

Usage: python benchmarks/runtime_kernels.py MODELS [--models NAME ...]
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort
import peers
from beside_peers import latency_ratio
from onnxruntime import quantization
from opsets import TRANSFORMERS
from timing import cost_of, optimize_command, print_table

QUANTISED = ["minilm", "resnet50_ts"]


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, name: str) -> None:
        self.feeds = map(peers.make_feeds, peers.MANIFEST[name]["feeds"])

    def get_next(self) -> Any:
        return next(self.feeds, None)


def kernels(path: Path, folder: Path) -> tuple[int, Counter[str]]:
    """How many nodes the runtime is left with, and its fused kernels among them."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "fused.onnx")
    ort.InferenceSession(path, options)
    nodes = list(peers.walk(onnx.load(options.optimized_model_filepath).graph))
    fused = (
        n.op_type for n in nodes if n.domain or n.op_type.startswith(("QLinear", "Simplified"))
    )
    return len(nodes), Counter(fused)


def variants(name: str, source: Path, folder: Path) -> Iterator[tuple[str, Path, list[str]]]:
    """A label, a model, and the options with which it is optimised."""
    yield name, source, []
    if name in TRANSFORMERS:
        yield f"{name}, opset 24", source, ["--opset", "24"]
    if name in QUANTISED:
        quantised, uint8 = folder / "quantised.onnx", quantization.QuantType.QUInt8
        quantization.quantize_dynamic(source, quantised, weight_type=uint8)
        yield f"{name}, dynamic int8", quantised, []
        quantization.quantize_static(source, quantised, Calibration(name), activation_type=uint8)
        yield f"{name}, QDQ", quantised, []


def rows(name: str, original: Path, folder: Path) -> Iterator[list[str]]:
    target = folder / "result.onnx"
    for label, source, options in variants(name, original, folder):
        cost_of(optimize_command(source, target, "--no-check", *options))
        (old_nodes, old), (new_nodes, new) = (kernels(each, folder) for each in (source, target))
        changes = (
            ", ".join(f"{count} {op}" for op, count in sorted(change.items()))
            for change in (new - old, old - new)
        )
        latency = latency_ratio(name, source, target, runtime_optimiser=True)
        yield [label, f"{old_nodes} to {new_nodes}", *changes, f"{latency:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    real = [name for name in peers.MANIFEST if name != "light_inception_v2"]
    parser.add_argument("--models", nargs="+", default=real, choices=list(peers.MANIFEST))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sources = {name: arguments.folder / f"{name}.onnx" for name in arguments.models}
        found = (row for name, path in sources.items() for row in rows(name, path, Path(scratch)))
        print_table("In onnxruntime", ["model", "nodes", "more", "fewer", "latency"], found)


if __name__ == "__main__":
    main()
