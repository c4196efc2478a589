"""What the timing worker can do. It imports nothing of ours, so that it starts quickly."""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import onnxruntime as ort

Feeds = dict[str, Any]
Rounds = list[tuple[float, float]]  # seconds per run of the first model, and of the second

_SAMPLE_SECONDS = 0.002  # a faster model is run several times for one sample
_LEAST_LOADS, _MOST_LOADS = 2, 6
_MOST_ROUNDS = 60  # of one load
_LEAST_PROFILED, _MOST_PROFILED, _PROFILE_SECONDS = 3, 15, 1.0
_KERNEL_EVENT = "_kernel_time"


def time_models(
    paths: list[str],
    input_sets: list[Feeds],
    optimise: bool,
    threads: int,
    seconds: float,
    least_rounds: int,
    least_speedup: float,
) -> list[list[Rounds]]:
    """For each input set, the rounds of each time that the two models were loaded.

    Where a session happens to lie in memory changes its speed, so one load would not do.
    But one is enough to give up, if the second model reaches `least_speedup` on no input set.
    """
    loads: list[list[Rounds]] = []
    deadline, share = time.perf_counter() + seconds, seconds / _MOST_LOADS / len(input_sets)
    while len(loads) < _LEAST_LOADS or (
        len(loads) < _MOST_LOADS and time.perf_counter() < deadline
    ):
        order = -1 if len(loads) % 2 else 1
        sessions = [_session(path, _options(optimise, threads)) for path in paths[::order]][::order]
        loads.append(
            [_rounds(sessions, feeds, threads, share, least_rounds) for feeds in input_sets]
        )
        sessions.clear()
        if all(median(old / new for old, new in each) < least_speedup for each in loads[0]):
            break
    return [list(each) for each in zip(*loads, strict=True)]


def _rounds(sessions: list[Any], feeds: Feeds, threads: int, seconds: float, least: int) -> Rounds:
    """The models take turns, and take turns at going first, so a busy machine slows both alike."""
    for session in sessions:  # the first two runs allocate memory
        _sample(session, feeds, 1, threads)
    fastest = min(_sample(session, feeds, 1, threads) for session in sessions)
    runs, deadline = max(1, round(_SAMPLE_SECONDS / fastest)), time.perf_counter() + seconds
    rounds: Rounds = []
    while len(rounds) < least or (len(rounds) < _MOST_ROUNDS and time.perf_counter() < deadline):
        for order in (1, -1):
            first, second = [_sample(s, feeds, runs, threads) for s in sessions[::order]][::order]
            rounds.append((first, second))
    return rounds


def time_once(path: str, input_sets: list[Feeds], threads: int) -> float:
    """Seconds for the slowest of the input sets."""
    session = _session(path, _options(True, threads))
    return max(_sample(session, feeds, 1, threads) for feeds in input_sets)


def profile(
    path: str, feeds: Feeds, threads: int, optimised_path: str
) -> list[tuple[str, str, float]]:
    """The name, op and seconds per run of each kernel. It saves the graph that has the kernels."""
    options = _options(True, threads)
    options.enable_profiling, options.profile_file_prefix = True, optimised_path
    options.optimized_model_filepath = optimised_path
    weights = "session.optimized_model_external_initializers_file_name"
    options.add_session_config_entry(weights, "weights")
    session = _session(path, options)
    seconds = _sample(session, feeds, _LEAST_PROFILED, threads)
    if (more := min(int(_PROFILE_SECONDS / seconds), _MOST_PROFILED) - _LEAST_PROFILED) > 0:
        _sample(session, feeds, more, threads)
    events = json.loads(Path(session.end_profiling()).read_bytes(), strict=False)
    runs: list[dict[tuple[str, str], float]] = [defaultdict(float)]
    for event in events:
        if event["name"] == "model_run":
            runs.append(defaultdict(float))
        elif event["name"].endswith(_KERNEL_EVENT):
            kernel = event["name"].removesuffix(_KERNEL_EVENT), event["args"]["op_name"]
            runs[-1][kernel] += max(event["dur"], 0.5) / 1e6  # it counts whole microseconds
    # Other programs can only add to a kernel's time.
    return [(*kernel, min(run[kernel] for run in runs if kernel in run)) for kernel in runs[0]]


def _options(optimise: bool, threads: int) -> ort.SessionOptions:
    options, levels = ort.SessionOptions(), ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimise else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    # Else the threads of one session would spin on while the other is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4
    return options


def _session(path: str, options: ort.SessionOptions) -> ort.InferenceSession:
    return ort.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)


def _sample(session: ort.InferenceSession, feeds: Feeds, runs: int, threads: int) -> float:
    """A lone thread's own clock leaves out other programs. On Windows it is too coarse."""
    clock = time.thread_time if threads == 1 and sys.platform != "win32" else time.perf_counter
    start = clock()
    for _ in range(runs):
        session.run(None, feeds)
    return (clock() - start) / runs
