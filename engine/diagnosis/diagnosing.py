"""Run a model on its input sets until one of them shows a fault."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from engine import limits
from engine.check import Case, Guesser, InputSettings, Unavailable, free_dims
from engine.diagnosis.failing import as_a_session_sees_it, failing_node, invalid_node, named_node
from engine.diagnosis.fault import Diagnosis, Fault, FaultKind
from engine.diagnosis.not_finite import health, source_behind, source_of_not_finite
from engine.diagnosis.values import is_floats
from engine.model import Graph, Position
from engine.runtime import Failure, Result, Runtime, evaluator

Run = Callable[[Mapping[str, Any]], Result]

_MOST_REFUSALS = 12  # by one node, after which no larger sizes are guessed
_MOST_GROWTH = 4096  # of the inputs that advice tries, over those that failed


def diagnose(graph: Graph, settings: InputSettings, advises: bool = True) -> Diagnosis:
    """`graph` may have been opened leniently. Raises BadInput if the settings do not fit."""
    guesser = Guesser(graph, settings)
    if fault := invalid_node(graph, next(guesser.guesses(0))):
        return Diagnosis(graph, fault)
    model = as_a_session_sees_it(graph, graph.members(graph.main), graph.main.outputs)
    with evaluator(model, _runtime_for(graph)) as run:
        examination = _Examination(graph, guesser, lambda values: run(values).only, advises)
        fault = examination.first_fault(with_zeros=not settings.array_sets)
    return Diagnosis(graph, fault, examination.passed, [*guesser.notes, *examination.notes])


def _runtime_for(graph: Graph) -> Runtime | None:
    """A missing kernel is a finding. A type that onnxruntime's Python cannot hand over is none."""
    dtypes = (graph.fact(name).dtype for name in (*graph.main.inputs, *graph.main.outputs))
    return (
        None
        if any(each is not None and each.isbuiltin == 2 for each in dtypes)
        else Runtime.ONNXRUNTIME
    )


class _Examination:
    def __init__(self, graph: Graph, guesser: Guesser, run: Run, advises: bool) -> None:
        self.graph, self.guesser, self.run, self.advises = graph, guesser, run, advises
        self.passed: list[Case] = []
        self.notes: list[str] = []
        self._refused: list[Mapping[str, int]] = []  # the sizes of the guesses that failed

    def first_fault(self, with_zeros: bool) -> Fault | None:
        for number in range(self.guesser.set_count):
            if fault := self._fault_in(*self._best_of(self.guesser.guesses(number))):
                return fault
        if with_zeros and (zeros := _zeros(self.passed[0])):
            result = self.run(zeros.values)
            if not isinstance(result, Failure):
                return self._fault_in(zeros, result)
            self.notes.append(f"It does not run on zeros: {result.reason}")
        return None

    def _best_of(self, guesses: Iterable[Case]) -> tuple[Case, Result]:
        """The first that runs, or else the one that gets furthest: the others have wrong sizes."""
        failed, refusals = list[tuple[Case, Failure]](), Counter[int | None]()
        for guess in guesses:
            if not isinstance(result := self.run(guess.values), Failure):
                return guess, result
            failed.append((guess, result))
            refusals[result.node_id] += 1
            self._refused.append(guess.dims)
            if not result.depends_on_inputs or refusals[result.node_id] == _MOST_REFUSALS:
                break
        return max(failed, key=lambda each: self._reach(each[1]))

    def _reach(self, failure: Failure) -> tuple[bool, Position]:
        node = named_node(self.graph, failure)
        return not failure.is_for_want_of_resources, self.graph.order(node) if node else ()

    def _fault_in(self, case: Case, result: Result) -> Fault | None:
        if isinstance(result, Failure):
            fault = failing_node(self.graph, case, result)
            has_run = fault.kind is FaultKind.RUN
            if has_run and fault.node and (cause := source_behind(self.graph, case, fault.node)):
                return replace(cause, reason=f"{cause.reason}, so that {fault.node.label} fails")
            is_of_sizes = result.depends_on_inputs and free_dims(self.graph)
            return replace(fault, advice=self._advice(fault, result)) if is_of_sizes else fault
        if health(result):
            try:
                if found := source_of_not_finite(self.graph, case):
                    return found
            except Unavailable as why:
                return Fault(FaultKind.NAN, None, f"an output is not finite, and {why}", case)
            self.notes[:] = ["An output is not finite, but only as a constant or an input is."]
        self.passed.append(case)
        return None

    def _advice(self, fault: Fault, failure: Failure) -> str:
        if not self.advises:
            return ""
        deadline = time.monotonic() + limits.ADVICE_SECONDS
        most = _MOST_GROWTH * _elements(fault.case)

        def runs(case: Case) -> bool:
            is_cheap = time.monotonic() < deadline and _elements(case) <= most
            is_new = case.dims not in self._refused
            return is_cheap and is_new and not isinstance(self.run(case.values), Failure)

        located = replace(failure, node_id=fault.node.id if fault.node else None)
        return self.guesser.advice(fault.case, located, runs)


def _elements(case: Case) -> int:
    return sum(getattr(each, "size", 0) or 1 for each in case.values.values())


def _zeros(case: Case) -> Case | None:
    """Integers and masks stay, since a length of 0 or a mask that hides all is no fair input."""
    floats = {n: v for n, v in case.values.items() if is_floats(v) and "mask" not in n.lower()}
    zeros = {name: np.zeros_like(value) for name, value in floats.items()}
    return replace(case, label="zeros", values={**case.values, **zeros}) if zeros else None
