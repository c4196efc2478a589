"""What the onnxruntime worker can do. It imports nothing of ours, so that it starts quickly."""

import os
from functools import lru_cache
from typing import Any

import ml_dtypes
import onnxruntime as ort

Feeds = dict[str, Any]

_SMALL_MODEL_BYTES = 4096
_HEAVY_BYTES = 2**18  # of inputs and weights, from which it pays to start threads
_THREADS = min(os.cpu_count() or 1, 4)
_MISSING_KERNEL = (
    "NOT_IMPLEMENTED",
    "Numpy_type",
    "No corresponding Numpy type",
    "can't be converted",
)
_held: list[Any] = []
_run_options = ort.RunOptions()


def run(jobs: list[tuple[bytes, Feeds, list[Feeds], bool]], reference: bool) -> list[list[Any]]:
    """Run each (model, weights, input sets, whether it draws random numbers).

    An input set gives a list of outputs, or a pair: whether a kernel is missing, and the error.
    """
    threads = max(_threads(weights, input_sets[0]) for _, weights, input_sets, _ in jobs)
    return [
        [_run(model, weights | feeds, fresh, reference, threads) for feeds in input_sets]
        for model, weights, input_sets, fresh in jobs
    ]


def hold(model: bytes, weights: Feeds, fresh: bool) -> None:
    """Keep a whole model, so that trying many inputs sends its weights once."""
    _held[:] = [model, weights, fresh]


def run_held(feeds: Feeds, reference: bool) -> Any:
    model, weights, fresh = _held
    return _run(model, weights | feeds, fresh, reference, _threads(weights, feeds))


def release() -> None:
    _held.clear()
    _last_session.cache_clear()


def interrupt() -> None:
    """From another thread: end the current run at its next node, and refuse all later ones."""
    _run_options.terminate = True


def _threads(weights: Feeds, feeds: Feeds) -> int:
    """Constants are folded on one thread, so that their bytes do not depend on the cores."""
    size = sum(getattr(each, "nbytes", 0) for each in (*weights.values(), *feeds.values()))
    return _THREADS if feeds and size > _HEAVY_BYTES else 1


def _new_session(model: bytes, threads: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # cores are shared
    options.enable_cpu_mem_arena = False  # an arena would keep the largest run's memory for good
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


_small_session = lru_cache(maxsize=512)(_new_session)
_last_session = lru_cache(maxsize=1)(_new_session)


def _run(model: bytes, feeds: Feeds, fresh: bool, reference: bool, threads: int) -> Any:
    try:
        if reference:
            from onnx.reference import ReferenceEvaluator

            return list(ReferenceEvaluator(model).run(None, feeds))
        if fresh:  # a new session starts its random numbers from their seeds
            return _outputs(_new_session(model, threads), feeds)
        is_small = len(model) < _SMALL_MODEL_BYTES and threads == 1
        return _outputs((_small_session if is_small else _last_session)(model, threads), feeds)
    except Exception as error:  # onnxruntime's errors share no base class
        text = str(error) or type(error).__name__
        return any(sign in text for sign in _MISSING_KERNEL), text


def _outputs(session: ort.InferenceSession, feeds: Feeds) -> list[Any]:
    """onnxruntime hands over float8_e4m3fn as its bytes, and refuses the other float8 types."""
    results = session.run(None, feeds, _run_options)
    return [
        value.view(ml_dtypes.float8_e4m3fn) if info.type == "tensor(float8e4m3fn)" else value
        for info, value in zip(session.get_outputs(), results, strict=True)
    ]
