"""Time a whole process, and print tables."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import psutil

_SAMPLE_SECONDS = 0.02
_SAMPLES_PER_LISTING = 10  # to list the children each time would take a tenth of a core


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the process and its children together


def cost_of(command: Sequence[object]) -> Cost:
    start, peak = time.perf_counter(), 0
    quiet = subprocess.DEVNULL
    process = psutil.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)
    family, samples = [process], count()
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            if next(samples) % _SAMPLES_PER_LISTING == 0:
                family = [process, *process.children()]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(_SAMPLE_SECONDS)
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}")
    return Cost(time.perf_counter() - start, peak / 2**20)


def optimize_command(source: Path, target: Path, *options: str) -> list[object]:
    return [sys.executable, "-m", "onnxstep", "optimize", source, target, *options]


def print_table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in chain([head, ["---"] * len(head)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
