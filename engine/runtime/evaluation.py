"""Nodes and inputs in, values or a failure out. Only this file chooses the runtime."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine import limits
from engine.runtime import reference
from engine.runtime.failure import Failure, FailureKind, failure_of_run, failure_of_worker
from engine.runtime.fragment import Fragment
from engine.workers import Pool, WorkerError, WorkerLost

POOL = Pool(Path(__file__).with_name("onnx_functions.py"))

Values = Mapping[str, Any]
Result = list[Any] | Failure


class Runtime(StrEnum):
    ONNXRUNTIME = "onnxruntime"  # with its optimiser off
    REFERENCE = "onnx.reference"
    OPTIMISER = "onnxruntime's optimiser"  # at its basic level
    DEPLOYED = "onnxruntime at its defaults"


class Evaluation(NamedTuple):
    runtime: Runtime  # one for all the fragments, since two runtimes round differently
    results: list[list[Result]]  # of each fragment, on each input set
    missing_kernels: Sequence[Failure | None] = ()  # what each fragment lacks on onnxruntime

    @property
    def only(self) -> Result:
        """The result of one fragment on one input set."""
        return self.results[0][0]


def evaluate(
    fragments: Sequence[Fragment], input_sets: Sequence[Values], runtime: Runtime | None = None
) -> Evaluation:
    """Without a `runtime`, it is onnxruntime, or onnx.reference where that has no kernel."""
    return _choose(partial(_run, fragments, input_sets), fragments, runtime)


@contextlib.contextmanager
def evaluator(
    model: Fragment, runtime: Runtime | None = None, reseeds: bool = True
) -> Iterator[Callable[[Values], Evaluation]]:
    """`evaluate` for a whole model, whose weights go to the worker once for all the calls.

    It `reseeds` random ops for each call, by loading the model again, so that runs can be compared.
    """
    with contextlib.closing(_HeldModel(model, reseeds and model.is_random)) as held:
        yield lambda values: _choose(lambda on: [[held.run(values, on)]], [model], runtime)


def _choose(
    run: Callable[[Runtime], list[list[Result]]],
    fragments: Sequence[Fragment],
    wanted: Runtime | None,
) -> Evaluation:
    is_trusted = (reference.is_trusted_with(each) for each in fragments)
    if wanted is Runtime.REFERENCE and all(is_trusted):
        return Evaluation(wanted, run(wanted))
    runtime = wanted if wanted and wanted is not Runtime.REFERENCE else Runtime.ONNXRUNTIME
    results = run(runtime)
    missing = [_missing_kernel(each[0]) for each in results]
    if wanted is None and any(missing) and all(is_trusted):
        second = run(Runtime.REFERENCE)
        if not any(all(isinstance(result, Failure) for result in each) for each in second):
            return Evaluation(Runtime.REFERENCE, second, missing)
    return Evaluation(runtime, results, missing)


def _missing_kernel(result: Result) -> Failure | None:
    return result if isinstance(result, Failure) and result.kind is FailureKind.NO_KERNEL else None


def _run(
    fragments: Sequence[Fragment], input_sets: Sequence[Values], runtime: Runtime
) -> list[list[Result]]:
    results = {each: _without_running(each, input_sets) for each in fragments}
    if waiting := [each for each in results if not results[each]]:
        jobs = [
            (
                each.serialize(input_sets[0]),
                each.aliased(each.weights),
                [each.feeds(values) for values in input_sets],
                each.is_random,
            )
            for each in waiting
        ]
        seconds = _seconds(limits.STEP_SECONDS, waiting)
        try:
            replies = POOL.call("run", jobs, runtime.name, seconds=seconds)
        except WorkerError as error:
            return [[failure_of_worker(error)] * len(input_sets) for _ in fragments]
        for fragment, each in zip(waiting, replies, strict=True):
            results[fragment] = [_result(fragment, reply) for reply in each]
    return [results[each] for each in fragments]


def _without_running(fragment: Fragment, input_sets: Sequence[Values]) -> list[Result]:
    """A fragment without nodes only hands over its constants and inputs."""
    if fragment.nodes:
        return []
    constants = {name: tensor.array for name, tensor in fragment.constants.items()}
    rows = [
        [constants[name] if name in constants else each[name] for name in fragment.outputs]
        for each in input_sets
    ]
    are_numbers = all(isinstance(v, np.ndarray) and v.dtype != object for v in rows[0])
    return [*rows] if are_numbers else []


class _HeldModel:
    def __init__(self, model: Fragment, reseeds: bool) -> None:
        self._reseeds = reseeds
        self.model, self.seconds = model, _seconds(limits.MODEL_SECONDS, [model])
        self._borrowed = contextlib.ExitStack()
        self._worker: Any = None

    def run(self, values: Values, runtime: Runtime, tries: int = 2) -> Result:
        model, seconds = self.model, self.seconds
        try:
            if not (self._worker and self._worker.alive):
                self._borrowed.close()
                self._worker = self._borrowed.enter_context(POOL.borrow())
                proto, fed = model.serialize(values, node_names=True), model.aliased(model.weights)
                self._worker.call("hold", proto, fed, self._reseeds, seconds=seconds)
            feeds = model.feeds(values)
            return _result(
                model, self._worker.call("run_held", feeds, runtime.name, seconds=seconds)
            )
        except WorkerError as error:
            if isinstance(error, WorkerLost) and not error.timed_out and tries > 1:
                return self.run(values, runtime, tries - 1)  # a crash may be an accident
            return failure_of_worker(error)

    def close(self) -> None:
        with self._borrowed, contextlib.suppress(WorkerError):
            if self._worker and self._worker.alive:
                self._worker.call("release", seconds=self.seconds)


def _seconds(base: float, fragments: Sequence[Fragment]) -> float:
    size = sum(t.array.nbytes for each in fragments for t in each.constants.values())
    nodes = sum(len(each.nodes) for each in fragments)
    return base + limits.SECONDS_PER_GIGABYTE * size / 2**30 + nodes / 500


def _result(fragment: Fragment, reply: Any) -> Result:
    if isinstance(reply, tuple):
        return failure_of_run(fragment, *reply)
    return fragment.arrange([np.asarray(v) if isinstance(v, np.generic) else v for v in reply])
