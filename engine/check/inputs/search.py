"""Try guessed inputs until the model runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from engine.check.case import Case
from engine.check.inputs.guesses import Guesser
from engine.check.inputs.products import Recorder
from engine.model import Graph
from engine.runtime import Evaluation, Failure, FailureKind, Result, Runtime

Run = Callable[[Mapping[str, Any]], Evaluation]

_FLAT = 1e-4


class Found(NamedTuple):
    input_sets: list[Case]
    outputs: Sequence[Result] = ()
    runtime: Runtime = Runtime.ONNXRUNTIME
    warnings: Sequence[str] = ()
    failure: Failure | None = None  # if no input set runs
    problem: str = ""  # the same in words, with what to try
    conversion_problem: str = ""  # set if the model runs only after its conversion
    products: Sequence[Mapping[str, Any]] = ()  # results inside the model, on each input set


def find_inputs(start: Graph, guesser: Guesser, notes: Sequence[str]) -> Found:
    """For the model as it was given, and failing that, for its conversion to another opset."""
    found = _search(start.converted_from or start, guesser)
    if found.failure and start.converted_from:
        cause = f"the model as it was given cannot be run: {found.failure.reason.rstrip('.')}"
        found = _search(start, guesser)._replace(conversion_problem=cause)
    products = () if start.converted_from else found.products  # its names may mean other values
    return found._replace(warnings=[*notes, *found.warnings], products=products)


def _search(graph: Graph, guesser: Guesser) -> Found:
    sets, failures = list[tuple[Case, Evaluation]](), list[Failure]()
    streams = [guesser.guesses(number) for number in range(guesser.set_count)]
    likely = list(map(next, streams))
    with closing(Recorder(graph, likely)) as recorder:
        run = recorder.run
        for number, later in enumerate(streams):
            guesses = chain([likely[number]], later)
            found = _input_set(run, guesses, guesser.guesses(number, amplified=True))
            if not isinstance(found, Failure):
                sets.append(found)
                continue
            failures.append(found)
            if not found.depends_on_inputs:
                break
        if not sets:
            return _nothing(run, guesser, likely, failures[0])
    outputs: list[Any] = [ran.only for _, ran in sets]
    warnings = [f"One input set did not run: {each.reason}" for each in failures[:1]]
    for name, *results in zip(graph.main.outputs, *outputs, strict=True):
        if all(map(_is_flat, results)):
            warnings.append(
                f'The output "{name}" is flat on these inputs, so it shows little. '
                "Steps are still checked at the values that they rewrite."
            )
    if (runtime := sets[0][1].runtime) is Runtime.REFERENCE:
        warnings.append("onnxruntime lacks a kernel, so onnx.reference runs this model.")
    cases = [case for case, _ in sets]
    return Found(cases, outputs, runtime, warnings, products=list(map(recorder.products_on, cases)))


def _nothing(run: Run, guesser: Guesser, sets: list[Case], failure: Failure) -> Found:
    """It has input sets all the same, since the nodes before the failing one can be checked."""
    problem = f"The model cannot be run: {failure.reason}"
    if failure.depends_on_inputs or failure.is_fatal:

        def runs(case: Case) -> bool:
            return not (failure.is_fatal or isinstance(run(case.values).only, Failure))

        advice = guesser.advice(sets[0], failure, runs)
        problem = f"{problem.rstrip('.')}. Tried: {sets[0].label}. {advice}"
    return Found(sets, failure=failure, problem=problem)


def _input_set(
    run: Run, guesses: Iterable[Case], amplified: Iterable[Case]
) -> tuple[Case, Evaluation] | Failure:
    """Larger numbers are tried if an output is flat."""
    found = first_that_runs(run, guesses)
    if not isinstance(found, Failure) and _has_flat_output(found[1]):
        larger = first_that_runs(run, amplified)
        if not isinstance(larger, Failure) and not _has_flat_output(larger[1]):
            return larger
    return found


def first_that_runs(run: Run, guesses: Iterable[Case]) -> tuple[Case, Evaluation] | Failure:
    failures = []
    for guess in guesses:
        ran = run(guess.values)
        if not isinstance(ran.only, Failure):
            return guess, ran
        if not ran.only.depends_on_inputs:
            return ran.only
        failures.append(ran.only)
    return next(iter(failures), Failure(FailureKind.REFUSED, "no inputs have these sizes"))


def _has_flat_output(ran: Evaluation) -> bool:
    return not isinstance(ran.only, Failure) and any(map(_is_flat, ran.only))


def _is_flat(output: Any) -> bool:
    if not isinstance(output, np.ndarray) or output.dtype.kind != "f" or output.size < 8:
        return False
    finite = output[np.isfinite(output)]
    return not finite.size or float(finite.max()) - float(finite.min()) < _FLAT
