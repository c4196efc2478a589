"""What the worker that checks a run can do. It has a copy of the model, and runs onnxruntime."""

import gc
import sys
from pathlib import Path

if (_HOME := str(Path(__file__).parents[3])) not in sys.path:  # as in a checkout
    sys.path.insert(0, _HOME)

from engine.check.worker.run_checker import News, RunChecker
from engine.runtime import POOL
from engine.workers import InProcess, Parcel, Unpacker

_SECONDS_TO_CLOSE = 0.5
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_run: list[tuple[Unpacker, RunChecker]] = []

POOL.start = InProcess
POOL.warm_up()
gc.freeze()
gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
sys.setswitchinterval(0.001)  # so that a message does not wait for a step's check


def start(parcel: Parcel) -> News:
    unpacker = Unpacker()
    _run[:] = [(unpacker, RunChecker(unpacker.unpack(parcel)))]
    return News([], None, None)


def add(parcel: Parcel, is_last: bool, seconds: float) -> News:
    unpacker, checker = _run[0]
    checker.add(unpacker.unpack(parcel))
    if is_last:
        checker.end()
    return checker.news(seconds)


def close() -> bool:
    """Whether this worker is free for another run."""
    return _run.pop()[1].close(_SECONDS_TO_CLOSE)
