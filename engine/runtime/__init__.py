"""Parts of a graph as models, and their runs on onnxruntime."""

from engine.runtime import runner
from engine.runtime.fragment import Fragment
from engine.runtime.runner import POOL, Failure, Result

__all__ = ["POOL", "Failure", "Fragment", "Result", "runner"]
