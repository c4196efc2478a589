"""What the timing worker can do. It imports nothing of ours, so that it starts quickly."""

import time
from typing import Any

import onnxruntime as ort

_SAMPLE_SECONDS = 0.002  # a faster model is run several times for one sample
_LEAST_ROUNDS = 8
_MOST_ROUNDS = 200


def time_models(
    paths: list[str], feeds: dict[str, Any], optimise: bool, seconds: float
) -> list[list[float]]:
    """Seconds per run of each model, one sample a round.

    The models take turns, and take turns at going first, so that a busy machine slows them alike.
    """
    sessions = [_session(path, optimise) for path in paths]
    for session in sessions:  # the first runs allocate memory
        _sample(session, feeds, 2)
    fastest = min(_sample(session, feeds, 1) for session in sessions)
    runs = max(1, round(_SAMPLE_SECONDS / fastest))
    samples: list[list[float]] = [[] for _ in sessions]
    turns = list(zip(sessions, samples, strict=True))
    deadline = time.perf_counter() + seconds
    for finished in range(_MOST_ROUNDS):
        if finished >= _LEAST_ROUNDS and time.perf_counter() > deadline:
            break
        for session, times in turns:
            times.append(_sample(session, feeds, runs))
        turns.reverse()
    return samples


def _session(path: str, optimise: bool) -> ort.InferenceSession:
    options, levels = ort.SessionOptions(), ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimise else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return ort.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)


def _sample(session: ort.InferenceSession, feeds: dict[str, Any], runs: int) -> float:
    start = time.perf_counter()
    for _ in range(runs):
        session.run(None, feeds)
    return (time.perf_counter() - start) / runs
