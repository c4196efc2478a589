"""Parts of a graph as models, and the one way to run them."""

from engine.runtime.evaluation import POOL, Evaluation, Result, Runtime, evaluate, evaluator
from engine.runtime.failure import Failure, FailureKind, plain
from engine.runtime.fragment import Fragment, whole_model
