"""`onnxstep diff` on real faults: the peers' on the traps, onnxruntime's, and an outlier weight.

Usage: python benchmarks/diff_cases.py MODELS
"""

import argparse
import logging
import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pairs
import peers
from onnx import numpy_helper

import onnxstep
from tests import judge

_CASES = Path(__file__).parents[1] / "tests" / "cases"
_OUTLIER = 100  # times the largest element


def traps(folder: Path) -> None:
    """onnxruntime says whether a peer is wrong. A step is right if undoing it cures that."""
    wrong = found = sound = alarms = 0
    source, target = folder / "a.onnx", folder / "b.onnx"
    for path in sorted((_CASES / "traps").glob("*.onnxtxt")):
        a, marks = judge.load_case(path)
        onnx.save(a, source)
        is_random = "nondeterministic" in marks
        for peer in [*peers.PEERS, "ort_extended"]:
            try:
                pairs.transform(peer, source, target)
            except Exception:  # the peers' errors share no base class
                continue
            b = onnx.load(target)
            pairs.scramble(b)
            fault, result = judge.compare(a, b, nondeterministic=is_random), onnxstep.diff(a, b)
            if fault:
                is_right = bool(result.differing) and not judge.compare(
                    a, result.mended(), nondeterministic=is_random
                )
                wrong, found = wrong + 1, found + is_right
                print("found" if is_right else "MISSED", path.stem, peer, repr(result), fault)
            else:
                sound, alarms = sound + 1, alarms + (result.verdict == "differs")
                if result.verdict == "differs":
                    reasons = [each.step.outcome.reason for each in result.differing]
                    print("ALARM", path.stem, peer, reasons or result.reason)
    print(f"traps: {found} of {wrong} found; {alarms} alarms on the {sound} others", flush=True)


def onnxruntime_faults() -> None:
    for path in sorted((_CASES / "onnxruntime_faults").glob("*.onnxtxt")):
        cures = re.findall(r"\w+", re.findall(r"# cured by:(.*)", path.read_text("utf-8"))[0])
        blamed = onnxstep.diff(path, through="onnxruntime").passes_at_fault
        is_right = len(blamed) == 1 and blamed[0] in cures
        print("right" if is_right else "WRONG", path.stem, blamed, flush=True)


def outlier(minilm: Path, seed: int, folder: Path) -> None:
    a, rng = onnx.load(minilm), np.random.default_rng(seed)
    weights = pairs.constants(a.graph)
    products = [n for n in a.graph.node if n.op_type == "MatMul" and n.input[1] in weights]
    node = products[seed * 13 % len(products)]
    array = numpy_helper.to_array(weights[node.input[1]]).copy()
    array.flat[rng.integers(array.size)] = _OUTLIER * np.abs(array).max()
    weights[node.input[1]].CopyFrom(numpy_helper.from_array(array, node.input[1]))
    onnx.save(a, source := folder / "a.onnx")
    pairs.transform("int8_dynamic", source, target := folder / "b.onnx")
    pairs.scramble(b := onnx.load(target))
    result = onnxstep.diff(a, b)
    first = result.steps[result.to_json()["ranking"][0] - 1]
    left = judge.census(result.mended().graph)["MatMulInteger"]
    is_right = first.removed == node.output[:] and first in result.differing
    is_right = is_right and left == len(products) - len(result.differing)
    errors = [f"{each.error:.2g}" for each in result.differing]
    print("right" if is_right else "WRONG", node.output[0], errors, f"{left} stay in int8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    minilm = parser.parse_args().folder / "minilm.onnx"
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        onnxruntime_faults()
        traps(Path(scratch))
        for seed in range(3):
            outlier(minilm, seed, Path(scratch))


if __name__ == "__main__":
    main()
