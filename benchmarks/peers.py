"""Run existing ONNX optimisers, at their defaults, on every model in corpus.json.

Usage: python peers.py MODELS RESULTS.json [--models NAME ...] [--peers NAME ...] [--keep DIR]

Each optimiser runs in its own process. Times cover load, optimise and save, but not
imports. Outputs are compared on onnxruntime with graph optimisation disabled.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

MANIFEST = {e["name"]: e for e in json.loads(Path(__file__).with_name("corpus.json").read_text())}
PEERS = ["onnxscript", "onnxslim", "onnxsim", "onnxoptimizer", "ort_basic"]
TIMEOUT_S = 120
Record = dict[str, Any]


def make_feeds(spec: Record, seed: int = 0) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    feeds = {}
    for name, item in spec.items():
        if "value" in item:
            data = item["value"]
        elif "int" in item["dtype"]:
            data = rng.integers(item["low"], item["high"], item["shape"], endpoint=True)
        else:
            data = rng.uniform(item["low"], item["high"], item["shape"])
        feeds[name] = np.asarray(data, dtype=item["dtype"])
    return feeds


def session(model: str | bytes, optimise_to: str | None = None) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if optimise_to:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = optimise_to
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def walk(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for subgraph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from walk(subgraph)


def load_peer(peer: str) -> Callable[[str, str], object]:
    if peer == "ort_basic":
        import onnxruntime  # noqa: F401  (imported here to keep it out of the timing)

        return session
    run: Callable[[onnx.ModelProto], onnx.ModelProto]
    if peer == "onnxscript":
        import onnxscript.optimizer

        run = onnxscript.optimizer.optimize
    elif peer == "onnxslim":
        import onnxslim

        run = onnxslim.slim
    elif peer == "ort_transformers":
        from onnxruntime.transformers.optimizer import optimize_model

        def run(model: onnx.ModelProto, /) -> onnx.ModelProto:
            return optimize_model(model, opt_level=0).model
    elif peer == "onnxoptimizer":
        import onnxoptimizer

        run = onnxoptimizer.optimize
    else:
        import onnxsim

        def run(model: onnx.ModelProto, /) -> onnx.ModelProto:
            return onnxsim.simplify(model, include_subgraph=peer == "onnxsim_subgraphs")[0]

    return lambda source, target: onnx.save(run(onnx.load(source)), target)


def optimise(peer: str, source: str, target: str) -> Record:
    run = load_peer(peer)
    wall, cpu = time.perf_counter(), time.process_time()
    run(source, target)
    return {
        "wall_s": round(time.perf_counter() - wall, 2),
        "cpu_s": round(time.process_time() - cpu, 2),
        "peak_rss_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def measure(name: str, path: str, reference: str) -> Record:
    """Count operators and compare outputs with reference, which the first call creates."""
    model = onnx.load(path)
    nodes = [node for node in walk(model.graph) if node.op_type != "Constant"]
    opset = max(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
    ops = Counter(f"{n.domain}::{n.op_type}" if n.domain else n.op_type for n in nodes)
    record: Record = {
        "nodes": len(nodes),
        "bytes": Path(path).stat().st_size,
        "opset": opset,
        "domains": sorted(o.domain for o in model.opset_import if o.domain),
        "ops": dict(ops.most_common()),
        "non_standard": [op for op in ops if "::" in op or not onnx.defs.has(op, opset)],
    }
    del model, nodes
    try:
        onnx.checker.check_model(path)
    except Exception as error:
        record["checker_error"] = str(error)[:400]
    try:
        wall, cpu = time.perf_counter(), time.process_time()
        runner = session(path)
        record["load_wall_cpu_s"] = [
            round(time.perf_counter() - wall, 3),
            round(time.process_time() - cpu, 3),
        ]
        wall, cpu = time.perf_counter(), time.process_time()
        outputs = [
            o for spec in MANIFEST[name]["feeds"] for o in runner.run(None, make_feeds(spec))
        ]
        record["run_wall_cpu_s"] = [
            round(time.perf_counter() - wall, 3),
            round(time.process_time() - cpu, 3),
        ]
    except Exception as error:
        return record | {"run_error": str(error)[:400]}
    if not Path(reference).exists():
        np.savez(reference, *outputs)
    expected = list(np.load(reference).values())
    if [o.shape for o in outputs] != [e.shape for e in expected]:
        return record | {"run_error": f"output shapes changed to {[o.shape for o in outputs]}"}
    record["max_abs_diff"] = float(
        np.max([np.abs(o - e).max() for o, e in zip(outputs, expected, strict=True)])
    )
    record["max_abs_output"] = float(np.max([np.abs(o).max() for o in outputs]))
    return record


def isolated(*arguments: object) -> Record:
    command = [sys.executable, __file__, "--worker", *map(str, arguments)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return {"error": f"timeout after {TIMEOUT_S} s"}
    if done.returncode:
        return {"error": f"exit {done.returncode}: {done.stderr[-800:]}"}
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--models", nargs="+", default=list(MANIFEST), choices=list(MANIFEST))
    parser.add_argument("--peers", nargs="+", default=PEERS, choices=[*PEERS, "onnxsim_subgraphs"])
    parser.add_argument("--keep", type=Path, help="existing folder for the optimised models")
    args = parser.parse_args()
    results = json.loads(args.results.read_text()) if args.results.exists() else {}
    for name in args.models:
        source = args.folder / f"{name}.onnx"
        with tempfile.TemporaryDirectory() as scratch:
            reference = Path(scratch, "reference.npz")
            row = results.setdefault(name, {})
            row["original"] = isolated("measure", name, source, reference)
            if not reference.exists():
                print(name, "does not run:", row["original"], flush=True)
                continue
            for peer in args.peers:
                target = Path(args.keep or scratch, f"{name}.{peer}.onnx")
                record = isolated("optimise", peer, source, target)
                if "error" not in record:
                    record |= isolated("measure", name, target, reference)
                row[peer] = record
                print(name, peer, record.get("nodes"), record.get("max_abs_diff"), flush=True)
                args.results.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--worker"]:
        print(
            "\n"
            + json.dumps({"optimise": optimise, "measure": measure}[sys.argv[2]](*sys.argv[3:]))
        )
    else:
        main()
