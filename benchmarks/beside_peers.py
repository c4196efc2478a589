"""Node counts, time and memory on the corpus, beside the peers, in one run.

Usage: python benchmarks/beside_peers.py MODELS [--models NAME ...] [--peers NAME ...] [--turns N]
"""

import argparse
import compileall
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import onnx
import onnxruntime as ort
import peers
from timing import Cost, cost_of, optimize_command, print_table

OURS = {"onnxstep": (), "--no-check": ("--no-check",)}
_LATENCY_SECONDS = 4.0
_LEAST_ROUNDS = 7


class Result(NamedTuple):
    cost: Cost
    nodes: int


def node_count(path: Path) -> int:
    return sum(node.op_type != "Constant" for node in peers.walk(onnx.load(path).graph))


def run_tool(tool: str, source: Path, target: Path) -> Result:
    peer = [sys.executable, peers.__file__, "--worker", "optimise", tool, source, target]
    command = optimize_command(source, target, *OURS[tool]) if tool in OURS else peer
    return Result(cost_of(command), node_count(target))


def in_turns(source: Path, targets: dict[str, Path], turns: int) -> dict[str, Result]:
    """Each tool's median run. The order alternates, as the first to run finds its memory cold."""
    runs: dict[str, list[Result]] = {tool: [] for tool in targets}
    for turn in range(turns):
        for tool in list(targets)[:: -1 if turn % 2 else 1]:
            runs[tool].append(run_tool(tool, source, targets[tool]))
    return {tool: sorted(each)[turns // 2] for tool, each in runs.items()}


def latency_ratio(name: str, before: Path, after: Path, runtime_optimiser: bool) -> float:
    """The median, over interleaved runs, of the time after over the time before."""
    options, levels = ort.SessionOptions(), ort.GraphOptimizationLevel
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if runtime_optimiser else levels.ORT_DISABLE_ALL
    )
    sessions = [ort.InferenceSession(path, options) for path in (before, after)]
    feeds = peers.make_feeds(peers.MANIFEST[name]["feeds"][0])

    def seconds(session: ort.InferenceSession) -> float:
        start = time.perf_counter()
        session.run(None, feeds)
        return time.perf_counter() - start

    rounds = max(_LEAST_ROUNDS, int(_LATENCY_SECONDS / sum(map(seconds, sessions))))
    pairs = [list(map(seconds, sessions)) for _ in range(rounds)]
    return statistics.median(new / old for old, new in pairs)


def quality(name: str, source: Path, target: Path) -> list[str]:
    """Of our result, judged on the corpus's own inputs and with none of our code."""
    reference = target.with_name("reference.npz")
    peers.isolated("measure", name, source, reference)
    record = peers.isolated("measure", name, target, reference)
    faults = [record.get(key) for key in ("error", "checker_error", "run_error", "non_standard")]
    if any(faults):
        raise SystemExit(f"{name}: {faults}")
    return [
        f"{record['bytes'] / source.stat().st_size:.3f}",
        *(f"{latency_ratio(name, source, target, on):.2f}" for on in (False, True)),
        f"{record['max_abs_diff']:.1g} of {record['max_abs_output']:.2g}",
    ]


def report(results: dict[str, dict[str, Result]], originals: dict[str, int]) -> None:
    tools = list(next(iter(results.values())))
    others = [tool for tool in tools if tool not in OURS]
    counts = {
        name: [
            originals[name],
            *(row[tool].nodes for tool in others),
            min(
                peers.MANIFEST[name].get("best_peer_nodes", originals[name]),
                *(row[tool].nodes for tool in others),
            ),
            row["onnxstep"].nodes,
        ]
        for name, row in results.items()
    }
    counts["total"] = [sum(column) for column in zip(*counts.values(), strict=True)]
    head = ["model", "original", *others, "best peer", "onnxstep"]
    print_table("Nodes", head, ([name, *row] for name, row in counts.items()))

    times = {name: [row[tool].cost.seconds for tool in tools] for name, row in results.items()}
    times["total"] = [sum(column) for column in zip(*times.values(), strict=True)]
    times["total over ours"] = [each / times["total"][0] for each in times["total"]]
    rows = ([name, *(f"{each:.2f}" for each in row)] for name, row in times.items())
    print_table("Seconds, whole process", ["model", *tools], rows)

    rows = (
        [name, *(f"{row[t].cost.megabytes:.0f}" for t in tools)] for name, row in results.items()
    )
    print_table("Peak MB, workers included", ["model", *tools], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    # light_inception_v2 has no real weights, so its outputs prove nothing.
    real = [name for name in peers.MANIFEST if name != "light_inception_v2"]
    parser.add_argument("--models", nargs="+", default=real, choices=list(peers.MANIFEST))
    parser.add_argument("--peers", nargs="+", default=peers.PEERS, choices=peers.PEERS)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    for package in ("engine", "rules", "onnxstep"):  # as pip has done for the peers
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    results, originals, qualities = {}, {}, []
    for name in arguments.models:
        source = arguments.folder / f"{name}.onnx"
        originals[name] = node_count(source)
        with tempfile.TemporaryDirectory() as scratch:
            targets = {tool: Path(scratch, f"{tool}.onnx") for tool in (*OURS, *arguments.peers)}
            results[name] = in_turns(source, targets, arguments.turns)
            qualities.append([name, *quality(name, source, targets["onnxstep"])])
            if name == "minilm":
                cost_of(optimize_command(source, targets["onnxstep"], "--opset", "20"))
                print(f"minilm at opset 20: {node_count(targets['onnxstep'])} nodes")
    report(results, originals)
    head = ["model", "file size", "latency, optimiser off", "latency, optimiser on", "max change"]
    print_table("Our result over the original", head, qualities)


if __name__ == "__main__":
    main()
