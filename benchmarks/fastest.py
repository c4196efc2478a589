"""`--fastest` beside the original and the peers' results, and what the search costs.

Usage: python benchmarks/fastest.py MODELS [--models NAME ...] [--peers NAME ...] [--copies N]

The times come from none of onnxstep's code: processor time on one thread, optimiser on, on the
corpus's own inputs. With --copies, each model is instead measured against itself by onnxstep.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
import peers
from timing import cost_of, optimize_command, print_table

PEERS = ["onnxslim", "onnxsim", "onnxscript", "ort_transformers"]
_SECONDS, _LOADS, _LEAST_ROUNDS = 1.5, 2, 4


def runnable(path: Path, feeds: peers.Record) -> ort.InferenceSession | None:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = ort.InferenceSession(path, options)
        session.run(None, feeds)
    except Exception:  # a peer may have written nothing, or a broken model
        return None
    return session


def interleaved(paths: dict[str, Path], feeds: peers.Record) -> dict[str, np.ndarray]:
    """Seconds for each round, of each model that runs."""
    times: dict[str, list[float]] = {}
    for load in range(_LOADS):
        ordered = list(paths.items())[:: -1 if load % 2 else 1]
        turns = [(tool, s) for tool, path in ordered if (s := runnable(path, feeds))]
        deadline, rounds = time.perf_counter() + _SECONDS, 0
        while rounds < _LEAST_ROUNDS or time.perf_counter() < deadline:
            for tool, session in turns:
                start = time.thread_time()
                session.run(None, feeds)
                times.setdefault(tool, []).append(time.thread_time() - start)
            turns, rounds = turns[::-1], rounds + 1
    return {tool: np.array(each) for tool, each in times.items()}


def sizes_of(feeds: peers.Record) -> list[str]:
    shapes = (f"{name}:{','.join(map(str, each.shape))}" for name, each in feeds.items())
    return [word for shape in shapes for word in ("--input-shape", shape)]


def row(name: str, source: Path, tools: list[str], folder: Path) -> tuple[float, list[str]]:
    feeds = peers.make_feeds(peers.MANIFEST[name]["feeds"][0])
    paths = {"original": source, **{tool: folder / f"{tool}.onnx" for tool in ("ours", *tools)}}
    command = optimize_command(source, paths["ours"], "--opset", "24", *sizes_of(feeds), "--json")
    checked, start = cost_of(command).seconds, time.perf_counter()
    done = subprocess.run([*map(str, command), "--fastest"], capture_output=True, check=True)
    search, summary = time.perf_counter() - start, json.loads(done.stdout)
    for tool in tools:
        peers.isolated("optimise", tool, source, paths[tool])
    times = interleaved(paths, feeds)
    ratios = {tool: float(np.median(each / times["original"])) for tool, each in times.items()}
    best = min(
        (tool for tool in tools if tool in times), key=ratios.__getitem__, default="original"
    )
    low, middle, high = np.percentile(times["ours"] / times[best], [25, 50, 75])
    allowed = 10 * checked + 300 * np.median(times["original"])
    return ratios["ours"], [
        name,
        f"{ratios['ours']:.2f}",
        f"{ratios[best]:.2f}, {best}",
        f"{middle:.2f} ({low:.2f} to {high:.2f})",
        f"{search:.0f} of {allowed:.0f}",
        ", ".join(each["choice"] for each in summary.get("trials", ()) if each["kept"]),
    ]


def against_itself(name: str, source: Path, copies: int) -> list[str]:
    command = [sys.executable, "-m", "onnxstep", "diff", source, source, "--measure", "--json"]
    outputs = (subprocess.check_output(list(map(str, command))) for _ in range(copies))
    times = [json.loads(each)["time"] for each in outputs]
    unchanged = sum(each["finding"] == "no measurable change" for each in times)
    speedups = [each["speedup"] for each in times]
    return [name, f"{unchanged} of {copies}", f"{min(speedups):.3f} to {max(speedups):.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    real = [name for name in peers.MANIFEST if name != "light_inception_v2"]
    parser.add_argument("--models", nargs="+", default=real, choices=list(peers.MANIFEST))
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--copies", type=int)
    arguments = parser.parse_args()
    sources = {name: arguments.folder / f"{name}.onnx" for name in arguments.models}
    if arguments.copies:
        found = (against_itself(*each, arguments.copies) for each in sources.items())
        print_table("Against a copy", ["model", "no measurable change", "speed-ups"], found)
        return
    head = ["model", "ours", "best peer", "ours over that peer", "search, s", "kept"]
    print_table("Time over the original's", head, [])
    ratios = []
    for name, source in sources.items():
        with tempfile.TemporaryDirectory() as scratch:
            ratio, cells = row(name, source, arguments.peers, Path(scratch))
        ratios.append(ratio)
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"| geometric mean | {statistics.geometric_mean(ratios):.2f} | | | | |")


if __name__ == "__main__":
    main()
