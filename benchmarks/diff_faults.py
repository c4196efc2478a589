"""Does `onnxstep diff` find a planted fault, and keep quiet about a sound pair?

Usage: python benchmarks/diff_faults.py MODELS CACHE [--models ...] [--tools ...] [--polygraphy]

onnxstep gets B with every name scrambled. Polygraphy pairs layers by name, so it gets them intact.
"""

import argparse
import gc
import logging
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import onnx
import pairs
import peers

import onnxstep
from engine.diff import same_computation
from engine.files import from_proto

_MOST_ADDED = 12


class Result(NamedTuple):
    is_right: bool
    remark: str


def with_onnxstep(a: Path, b: onnx.ModelProto, planted: onnx.NodeProto | None) -> Result:
    pairs.scramble(b)
    found = onnxstep.diff(a, b)
    differing, result, goal = found.differing, found.stepper.graph, from_proto(b, lenient=True)
    inputs, outputs = ([(n, n) for n in side] for side in (goal.main.inputs, goal.main.outputs))
    is_b = same_computation(result, goal, inputs, outputs) and result.node_count == goal.node_count
    if planted:
        added = differing[0].added if len(differing) == 1 else []
        is_right = planted.output[0] in added and len(added) <= _MOST_ADDED
    else:
        is_right = found.verdict != "differs"
    steps = [f"{each.name} (+{len(each.added)}): {each.step.outcome.reason}" for each in differing]
    is_right = is_right and is_b
    remark = f"{found!r}{'' if is_b else ', NOT B'}"
    return Result(is_right, remark if is_right else f"{remark} {found.reason} {steps[:3]}")


def with_polygraphy(
    name: str, a: Path, b: onnx.ModelProto, planted: onnx.NodeProto | None
) -> Result:
    """`polygraphy run --onnx-outputs mark all`. The first layer that fails should be the fault."""
    from polygraphy import constants
    from polygraphy.backend.onnx import bytes_from_onnx, modify_outputs
    from polygraphy.backend.onnxrt import OnnxrtRunner
    from polygraphy.comparator import Comparator
    from polygraphy.logger import G_LOGGER

    G_LOGGER.module_severity = G_LOGGER.CRITICAL
    feeds = [peers.make_feeds(each) for each in peers.MANIFEST[name]["feeds"]]
    marked = (modify_outputs(m, constants.MARK_ALL, copy=True) for m in (onnx.load(a), b))
    runners = [OnnxrtRunner(peers.session(bytes_from_onnx(each))) for each in marked]
    compared = Comparator.compare_accuracy(Comparator.run(runners, data_loader=feeds))
    runs = next(iter(compared[0].values()))
    failing = {layer for run in runs for layer, passes in run.items() if not passes}
    in_order = [name for node in b.graph.node for name in node.output if name in failing]
    is_right = in_order[:1] == planted.output[:1] if planted else not failing
    return Result(is_right, f"{len(failing)} layers fail")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path, help="a folder for what the tools make")
    parser.add_argument("--models", nargs="+", default=list(peers.MANIFEST))
    parser.add_argument("--tools", nargs="+", default=[*pairs.LOSSLESS, *pairs.LOSSY])
    parser.add_argument("--faults", nargs="+", default=["none", *pairs.FAULTS])
    parser.add_argument("--polygraphy", action="store_true", help="measure that, not onnxstep")
    args = parser.parse_args()
    logging.disable()
    gc.set_threshold(200_000)
    tally: Counter[tuple[str, bool]] = Counter()
    for name in args.models:
        for seed, tool in enumerate(args.tools):
            a, made = args.folder / f"{name}.onnx", args.cache / f"{name}.{tool}.onnx"
            if not made.exists():
                pairs.transform(tool, a, made)
            for fault in args.faults:
                b = onnx.load(made)
                planted = pairs.plant(b, fault, seed) if fault != "none" else None
                if not planted and fault != "none":
                    continue
                if args.polygraphy:
                    result = with_polygraphy(name, a, b, planted)
                else:
                    result = with_onnxstep(a, b, planted)
                gc.collect()
                kind = "planted" if planted else "lossy" if tool in pairs.LOSSY else "sound"
                tally[kind, result.is_right] += 1
                print(
                    "right" if result.is_right else "WRONG",
                    name,
                    tool,
                    fault,
                    result.remark,
                    flush=True,
                )
    for kind in ("planted", "sound", "lossy"):
        print(f"{kind}: {tally[kind, True]} of {tally[kind, True] + tally[kind, False]} right")


if __name__ == "__main__":
    main()
