"""Node counts of checked runs on the transformers, at their own opset and at newer ones.

Usage: python benchmarks/opsets.py MODELS [--models NAME ...]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import peers
from timing import cost_of, optimize_command, print_table

TRANSFORMERS = [
    "minilm",
    "distilgpt2_dynamo",
    "llama_dynamo",
    "llama_dynamo_fp16",
    "whisper_encoder",
    "distilbert_dynamo",
    "distilbert_ts",
    "vit",
    "wav2vec2",
    "detr",
    "t5_decoder",
]
OPSETS = [20, 23, 24]


def census(path: Path) -> Counter[str]:
    nodes = peers.walk(onnx.load(path).graph)
    return Counter(node.op_type for node in nodes if node.op_type != "Constant")


def saved_feeds(name: str, folder: Path) -> list[str]:
    """The options that check a run on the corpus's own inputs."""
    options = []
    for index, spec in enumerate(peers.MANIFEST[name]["feeds"]):
        np.savez(path := folder / f"{index}.npz", allow_pickle=False, **peers.make_feeds(spec))
        options += ["--inputs", str(path)]
    return options


def measure(name: str, source: Path, folder: Path) -> list[object]:
    target, reference = folder / "result.onnx", folder / f"{name}.npz"
    counts, options = [], ["--strict", *saved_feeds(name, folder)]
    for conversion in ([], *(["--opset", str(opset)] for opset in OPSETS)):
        cost_of(optimize_command(source, target, *options, *conversion))
        counts.append(census(target))
    peers.isolated("measure", name, source, reference)
    record = peers.isolated("measure", name, target, reference)
    change = f"{record['max_abs_diff']:.1g} of {record['max_abs_output']:.2g}"
    totals = (each.total() for each in (census(source), *counts))
    return [name, *totals, counts[-1]["Attention"], counts[-1]["Softmax"], change]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=TRANSFORMERS, choices=list(peers.MANIFEST))
    arguments = parser.parse_args()
    head = [
        "model",
        "original",
        "own opset",
        *map(str, OPSETS),
        "Attention",
        "Softmax",
        "max change",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        sources = {name: arguments.folder / f"{name}.onnx" for name in arguments.models}
        rows = (measure(name, source, Path(scratch)) for name, source in sources.items())
        print_table("Nodes by opset", head, rows)


if __name__ == "__main__":
    main()
