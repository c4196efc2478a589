"""What the onnxruntime worker can do. It imports nothing of ours, so that it starts quickly."""

from functools import lru_cache
from typing import Any

import onnxruntime as ort

Feeds = dict[str, Any]

_SMALL_MODEL_BYTES = 4096
_MISSING_KERNEL = (
    "NOT_IMPLEMENTED",
    "Numpy_type",
    "No corresponding Numpy type",
    "can't be converted",
)
_held: list[Any] = []


def run(jobs: list[tuple[bytes, Feeds, list[Feeds], bool]], reference: bool) -> list[list[Any]]:
    """Run each (model, weights, input sets, whether it draws random numbers).

    An input set gives a list of outputs, or a pair: whether a kernel is missing, and the error.
    """
    return [
        [_run(model, weights | feeds, fresh, reference) for feeds in input_sets]
        for model, weights, input_sets, fresh in jobs
    ]


def hold(model: bytes, weights: Feeds, fresh: bool) -> None:
    """Keep a whole model, so that trying many inputs sends its weights once."""
    _held[:] = [model, weights, fresh]


def run_held(feeds: Feeds, reference: bool) -> Any:
    model, weights, fresh = _held
    return _run(model, weights | feeds, fresh, reference)


def release() -> None:
    _held.clear()
    _last_session.cache_clear()


def new_session(model: bytes, optimise: bool = False) -> ort.InferenceSession:
    options = ort.SessionOptions()
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimise else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # an arena would keep the largest run's memory for good
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


_small_session = lru_cache(maxsize=512)(new_session)
_last_session = lru_cache(maxsize=1)(new_session)


def _run(model: bytes, feeds: Feeds, fresh: bool, reference: bool) -> Any:
    try:
        if reference:
            from onnx.reference import ReferenceEvaluator

            return list(ReferenceEvaluator(model).run(None, feeds))
        if fresh:  # a new session starts its random numbers from their seeds
            return new_session(model).run(None, feeds)
        session = _small_session if len(model) < _SMALL_MODEL_BYTES else _last_session
        return session(model).run(None, feeds)
    except Exception as error:  # onnxruntime's errors share no base class
        text = str(error) or type(error).__name__
        return any(sign in text for sign in _MISSING_KERNEL), text
