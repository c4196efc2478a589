"""What the onnxruntime worker can do. It imports nothing of ours, so that it starts quickly."""

import ctypes
import os
from functools import lru_cache
from typing import Any

import ml_dtypes
import numpy as np
import onnxruntime as ort

Feeds = dict[str, Any]

_SMALL_MODEL_BYTES = 4096
_HEAVY_BYTES = 2**18  # of inputs and weights, from which it pays to start threads
_THREADS = min(os.cpu_count() or 1, 4)
# onnxruntime computes these types, but cannot hand them over as numpy arrays.
_AS_BYTES = {
    "tensor(bfloat16)": ml_dtypes.bfloat16,
    "tensor(float8e4m3fn)": ml_dtypes.float8_e4m3fn,
    "tensor(float8e4m3fnuz)": ml_dtypes.float8_e4m3fnuz,
    "tensor(float8e5m2)": ml_dtypes.float8_e5m2,
    "tensor(float8e5m2fnuz)": ml_dtypes.float8_e5m2fnuz,
}
_LEVELS = {
    "ONNXRUNTIME": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "OPTIMISER": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "DEPLOYED": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
_held: list[Any] = []
_run_options = ort.RunOptions()


def run(jobs: list[tuple[bytes, Feeds, list[Feeds], bool]], runtime: str) -> list[list[Any]]:
    """Run each (model, weights, input sets, whether it draws random numbers).

    An input set gives a list of outputs, or a pair: whether the model loaded, and the error.
    """
    threads = max(_threads(weights, input_sets[0]) for _, weights, input_sets, _ in jobs)
    return [
        [_run(model, weights | feeds, fresh, runtime, threads) for feeds in input_sets]
        for model, weights, input_sets, fresh in jobs
    ]


def hold(model: bytes, weights: Feeds, fresh: bool) -> None:
    """Keep a whole model, so that trying many inputs sends its weights once."""
    _held[:] = [model, weights, fresh]


def run_held(feeds: Feeds, runtime: str) -> Any:
    model, weights, fresh = _held
    return _run(model, weights | feeds, fresh, runtime, _threads(weights, feeds))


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


def _new_session(model: bytes, threads: int, runtime: str) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = _LEVELS[runtime]
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # cores are shared
    options.enable_cpu_mem_arena = False  # an arena would keep the largest run's memory for good
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


_small_session = lru_cache(maxsize=512)(_new_session)
_last_session = lru_cache(maxsize=1)(_new_session)


def _run(model: bytes, feeds: Feeds, fresh: bool, runtime: str, threads: int) -> Any:
    session = None
    try:
        if runtime == "REFERENCE":
            from onnx.reference import ReferenceEvaluator

            session = ReferenceEvaluator(model)
            return list(session.run(None, feeds))
        is_small = len(model) < _SMALL_MODEL_BYTES and threads == 1
        cached = _small_session if is_small else _last_session
        # A new session starts its random numbers from their seeds.
        session = (_new_session if fresh else cached)(model, threads, runtime)
        return _outputs(session, feeds)
    except Exception as error:  # onnxruntime's errors share no base class
        kind = type(error).__name__
        return session is not None, kind if isinstance(error, MemoryError) else str(error) or kind


def _outputs(session: ort.InferenceSession, feeds: Feeds) -> list[Any]:
    if not any(info.type in _AS_BYTES for info in session.get_outputs()):
        return list(session.run(None, feeds, _run_options))
    fed = {name: ort.OrtValue.ortvalue_from_numpy(each) for name, each in feeds.items()}
    return list(map(_array, session.run_with_ort_values(None, fed, _run_options)))


def _array(value: ort.OrtValue) -> Any:
    if value.data_type() not in _AS_BYTES:
        return value.numpy()
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return np.frombuffer(data, _AS_BYTES[value.data_type()]).reshape(value.shape())
