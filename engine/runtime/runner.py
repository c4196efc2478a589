"""Run fragments on onnxruntime, in a worker."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engine import limits
from engine.errors import brief
from engine.runtime.fragment import Fragment
from engine.workers import Pool, WorkerError, WorkerLost

POOL = Pool(Path(__file__).with_name("onnx_functions.py"))

Values = Mapping[str, Any]

_NO_MEMORY = "it asks for more memory than there is"
# onnxruntime's messages, without their codes, C++ paths and signatures.
_PLAIN_WORDS = [
    (r"\[ONNXRuntimeError\] : \d+ : \w+ : ", ""),
    (r"(/|[A-Z]:\\)\S+\.(cc|h|cpp):\d+ (.*?\)( const)?( \[with .*?\])? )?", ""),
    (r"Non-zero status code returned while running (\w+) node\. Name:", r"\1 "),
    (r" '(.*?)(#\d+)?' Status Message:", r" \1:"),
    (r" :", ":"),
    (r"std::bad_alloc|bad allocation", _NO_MEMORY),
    (
        r"(?s).*Opset (\d+) is under development.*(domain \S+) is till opset (\d+).*",
        r"opset \1 is newer than onnxruntime, which runs the \2 up to opset \3",
    ),
]


@dataclass(frozen=True)
class Failure:
    reason: str
    no_kernel: bool = False
    fatal: bool = False  # it cost a worker
    timed_out: bool = False

    @property
    def is_for_want_of_resources(self) -> bool:
        """Time and memory run out on a busy machine too, so that says nothing of the model."""
        return self.timed_out or _NO_MEMORY in self.reason or "MemoryError" in self.reason


Result = list[Any] | Failure


def run(
    fragments: Sequence[Fragment], input_sets: Sequence[Values], reference: bool = False
) -> list[list[Result]]:
    """The results of each fragment on each input set. `reference` uses onnx.reference instead."""
    results = {each: _without_running(each, input_sets) for each in fragments}
    waiting = [each for each, known in results.items() if known is None]
    if waiting:
        results.update(zip(waiting, _run(waiting, input_sets, reference), strict=True))
    return [results[each] or [] for each in fragments]


def _without_running(fragment: Fragment, input_sets: Sequence[Values]) -> list[Result] | None:
    """A fragment without nodes only hands over its constants and inputs."""
    if fragment.nodes:
        return None
    constants = {name: tensor.array for name, tensor in fragment.constants.items()}
    rows = [
        [constants[name] if name in constants else each[name] for name in fragment.outputs]
        for each in input_sets
    ]
    are_numbers = all(isinstance(v, np.ndarray) and v.dtype.kind in "fiub" for v in rows[0])
    return [*rows] if are_numbers else None


def _run(
    fragments: Sequence[Fragment], input_sets: Sequence[Values], reference: bool
) -> list[list[Result]]:
    jobs = [
        (
            each.serialize(input_sets[0]),
            each.aliased(each.weights),
            [each.feeds(values) for values in input_sets],
            each.is_random,
        )
        for each in fragments
    ]
    seconds = _seconds(limits.STEP_SECONDS, fragments)
    try:
        replies = POOL.call("run", jobs, reference, seconds=seconds)
    except WorkerError as error:
        return [[_lost(error)] * len(input_sets) for _ in fragments]
    return [
        [_result(fragment, reply) for reply in each]
        for fragment, each in zip(fragments, replies, strict=True)
    ]


def run_one(fragment: Fragment, values: Values) -> Result:
    """Run on onnxruntime, or on onnx.reference where that has no kernel."""
    result = run([fragment], [values])[0][0]
    if isinstance(result, Failure) and result.no_kernel:
        second = run([fragment], [values], reference=True)[0][0]
        return result if isinstance(second, Failure) else second
    return result


@contextlib.contextmanager
def held(fragment: Fragment, reference: bool = False) -> Iterator[Callable[[Values], Result]]:
    """A function that runs a whole model, for several calls in a row."""
    seconds = _seconds(limits.MODEL_SECONDS, [fragment])
    with contextlib.ExitStack() as borrowed:
        worker = None

        def attempt(values: Values) -> Result:
            nonlocal worker
            if worker is None or not worker.alive:
                borrowed.close()
                worker = borrowed.enter_context(POOL.borrow())
                model = fragment.serialize(values, node_names=True)
                fed = fragment.aliased(fragment.weights)
                worker.call("hold", model, fed, fragment.is_random, seconds=seconds)
            return _result(
                fragment,
                worker.call("run_held", fragment.feeds(values), reference, seconds=seconds),
            )

        def run_model(values: Values, tries: int = 2) -> Result:
            try:
                return attempt(values)
            except WorkerError as error:
                accident = isinstance(error, WorkerLost) and not error.timed_out
                return run_model(values, tries - 1) if accident and tries > 1 else _lost(error)

        try:
            yield run_model
        finally:
            if worker and worker.alive:
                with contextlib.suppress(WorkerError):
                    worker.call("release", seconds=seconds)


def _seconds(base: float, fragments: Sequence[Fragment]) -> float:
    size = sum(t.array.nbytes for each in fragments for t in each.constants.values())
    return (
        base
        + limits.SECONDS_PER_GIGABYTE * size / 2**30
        + sum(len(f.nodes) for f in fragments) / 500
    )


def _lost(error: WorkerError) -> Failure:
    if isinstance(error, WorkerLost):
        return Failure(f"onnxruntime {error}", fatal=True, timed_out=error.timed_out)
    return Failure(brief(error), fatal=True)


def _result(fragment: Fragment, reply: Any) -> Result:
    if isinstance(reply, tuple):
        return Failure(plain(reply[1]), no_kernel=reply[0])
    return fragment.arrange([np.asarray(v) if isinstance(v, np.generic) else v for v in reply])


def plain(error: str) -> str:
    for pattern, replacement in _PLAIN_WORDS:
        error = re.sub(pattern, replacement, error)
    return brief(error)
