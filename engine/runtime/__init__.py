"""Worker processes, and the models that they run."""

from engine.runtime import runner
from engine.runtime.fragment import Fragment
from engine.runtime.runner import POOL, Failure, Result
from engine.runtime.worker import Pool, Worker, WorkerError, WorkerLost

__all__ = [
    "POOL",
    "Failure",
    "Fragment",
    "Pool",
    "Result",
    "Worker",
    "WorkerError",
    "WorkerLost",
    "runner",
]
