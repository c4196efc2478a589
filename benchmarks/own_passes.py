"""Of five passes one is wrong. Does `onnxstep.diff` name that pass, and its step?

Usage: python benchmarks/own_passes.py MODELS NAME ...
"""

import sys
from pathlib import Path

import onnx
import onnxoptimizer
import pairs
from onnx_ir.passes import common
from timing import print_table

import onnxstep


def fuse(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnxoptimizer.optimize(model, ["fuse_bn_into_conv", "fuse_consecutive_transposes"])


def outcome(path: Path, place: int) -> str:
    planted = []

    def wrong(model: onnx.ModelProto) -> None:
        node = next(filter(None, (pairs.plant(model, kind, place) for kind in pairs.FAULTS)))
        planted.append(node.output[0])

    passes = [
        common.IdentityEliminationPass(),
        common.CommonSubexpressionEliminationPass(),
        fuse,
        common.RemoveUnusedNodesPass(),
    ]
    found = onnxstep.diff(path, through=[*passes[:place], wrong, *passes[place:]])
    steps = found.differing
    is_named = len(steps) == 1 and "wrong" in steps[0].passes
    is_placed = is_named and planted[0] in (*steps[0].removed, *steps[0].added)
    is_right = is_placed and found.passes_at_fault == ["wrong"]
    return f"right, of {len(found.steps)} steps" if is_right else f"{found.passes_at_fault} {steps}"


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    rows = ([n, *(outcome(Path(folder, f"{n}.onnx"), place) for place in (0, 2, 4))] for n in names)
    print_table("The wrong pass comes", ["Model", "first", "third", "last"], rows)
