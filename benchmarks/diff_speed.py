"""CPU seconds of `onnxstep diff` and its workers, beside a checked `optimize` of A.

Usage: python benchmarks/diff_speed.py MODELS [--models NAME ...]
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import onnx
import pairs
import psutil
from scaling import blocks
from timing import optimize_command, print_table

_SIZES = (300, 3_000)
_SAMPLE_SECONDS = 0.05


def cpu_seconds(command: Sequence[object]) -> float:
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    used: dict[int, float] = {}
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            used |= {p.pid: sum(p.cpu_times()[:2]) for p in (process, *process.children())}
        time.sleep(_SAMPLE_SECONDS)
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}")
    return sum(used.values())


def diff_seconds(a: Path, b: Path) -> float:
    pairs.transform("ort_basic", a, b)
    pairs.scramble(made := onnx.load(b))
    onnx.save(made, b)
    return cpu_seconds([sys.executable, "-m", "onnxstep", "diff", a, b])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="*", default=["ppocr_cls", "minilm", "piper"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        a, b, rows = Path(scratch, "a.onnx"), Path(scratch, "b.onnx"), []
        for name in args.models:
            source = args.folder / f"{name}.onnx"
            ours, baseline = diff_seconds(source, b), cpu_seconds(optimize_command(source, b))
            rows.append([name, f"{ours:.1f}", f"{baseline:.1f}", f"{ours / baseline:.1f}x"])
        print_table("CPU seconds", ["model", "diff", "optimize", "ratio"], rows)
        seconds = []
        for size in _SIZES:
            onnx.save(blocks(size, shared_input=False), a)
            seconds.append(diff_seconds(a, b))
        small, large = seconds
        print(f"\n{_SIZES} nodes: {small:.1f} to {large:.1f} s, {large / small:.1f}x")


if __name__ == "__main__":
    main()
