"""The original model's inputs and outputs, against which later versions are judged."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from engine.check.case import Case
from engine.check.inputs.guesses import Guesser
from engine.check.inputs.search import Found, find_inputs, first_that_runs
from engine.check.inputs.settings import InputSettings, within_pins
from engine.check.judging.compare import compare
from engine.check.judging.evidence import Evidence
from engine.check.judging.judge import judge
from engine.check.judging.perturbation import Perturbation
from engine.check.judging.verdict import (
    Allowance,
    Difference,
    Outcome,
    Strictness,
    Verdict,
    unchecked,
)
from engine.errors import BadInput
from engine.model import Graph
from engine.runtime import Failure, FailureKind, Fragment, Result, Runtime, evaluator, whole_model

_TRIES = 6
_OTHER_SIZES = "Some of the given inputs have other sizes than the fixed dims, and are not used."


class Baseline:
    """`start` is the model at the first step. It is the original, unless that was converted."""

    def __init__(self, start: Graph, guesser: Guesser, found: Found) -> None:
        self.start, self.guesser, self.found = start, guesser, found._replace(products=())
        self._products = found.products
        self.input_sets, self.failure = found.input_sets, found.failure
        self.problem, self.warnings = found.problem, found.warnings
        is_given = start.converted_from and not found.conversion_problem
        self.original = whole_model(start.converted_from or start if is_given else start)
        self.expected: Sequence[Result] = found.outputs
        self._at_sizes: dict[tuple[tuple[str, int], ...], Case | None] = {}

    def take_products(self, graph: Graph) -> Sequence[Mapping[str, Any]]:
        """What the first run kept, once, and only for a model that no step has changed yet."""
        products, self._products = self._products, ()
        is_unchanged = all(self.start.nodes.get(id) is node for id, node in graph.nodes.items())
        return products if is_unchanged else ()

    def inputs_at(self, dims: Mapping[str, int]) -> Case | None:
        """Inputs with these sizes on which the original runs, if any are found."""
        key = tuple(dims.items())
        if key not in self._at_sizes:
            self._at_sizes[key] = None
            with (
                contextlib.suppress(BadInput),
                evaluator(self.original, self.found.runtime, reseeds=False) as run,
            ):
                guesses, relations = (
                    islice(self.guesser.at(dims).guesses(0), _TRIES),
                    self.guesser.relations,
                )
                found = first_that_runs(
                    run, (g for g in guesses if not relations.broken_at(g.dims))
                )
                self._at_sizes[key] = None if isinstance(found, Failure) else found[0]
        return self._at_sizes[key]

    def judge(
        self, model: Fragment, allowance: Allowance, runtime: Runtime | None = None
    ) -> Outcome:
        """Compare the outputs of `model` with the original's."""
        if self.failure:
            return unchecked(self.problem)
        if allowance.strictness is not Strictness.LOSSY:
            runtime = runtime or self.found.runtime
        elif not runtime:
            model = model.storing_results() if model.uses_float16 else model
        results = self._run(model, [each.values for each in self.input_sets], runtime)
        if isinstance(results[0], Failure) and self._lacks_runtime(model, results[0]):
            return unchecked(f"the new model cannot be run: {results[0].reason}")
        old, noise = self.expected, lambda: self._noise_floor
        evidence = Evidence(
            self.original,
            model,
            self.input_sets,
            old,
            results,
            self.found.runtime,
            noise_floor=noise,
        )
        outcome = judge(evidence, allowance)
        if outcome.differs and outcome.differences and self.original.draws_unseeded:
            return replace(
                outcome, verdict=Verdict.UNCHECKED, reason="a function draws random numbers"
            )
        if self.found.conversion_problem and not outcome.differs:
            return unchecked(self.found.conversion_problem)
        return outcome

    def expecting(self, names: Sequence[str], outputs: Sequence[list[Any]]) -> Baseline:
        """With other values in place of the original's outputs. The noise floor stays its own."""
        graph, places = self.original.graph, [self.original.outputs.index(name) for name in names]
        own = [
            each if isinstance(each, Failure) else [each[i] for i in places]
            for each in self.found.outputs
        ]
        other = Baseline(self.start, self.guesser, self.found._replace(outputs=own))
        other.original, other.expected = Fragment(graph, graph.walk(), names), outputs
        return other

    def moved_to(self, graph: Graph) -> Baseline:
        """The same inputs, with `graph` in place of the original."""
        sets, graph = [each.values for each in self.input_sets], graph.fork()
        results, graph.converted_from = (
            self._run(whole_model(graph), sets, self.found.runtime),
            None,
        )
        failure = next((each for each in results if isinstance(each, Failure)), None)
        problem = f"The model cannot be run: {failure.reason}" if failure else ""
        found = self.found._replace(outputs=results, failure=failure, problem=problem)
        return Baseline(graph, self.guesser, found)

    def _lacks_runtime(self, model: Fragment, failure: Failure) -> bool:
        """Whether it is the new opset that the runtime cannot run, and not the work of a step."""
        if failure.kind not in (FailureKind.NO_KERNEL, FailureKind.NO_OPSET):
            return False
        if self.original.graph is self.start:
            return model.graph.opset != self.start.opset
        sets, runtime = [self.input_sets[0].values], self.found.runtime
        return isinstance(self._run(whole_model(self.start), sets, runtime)[0], Failure)

    @cached_property
    def _noise_floor(self) -> list[Difference]:
        """How far the original's outputs move when its inputs and weights move by one ulp."""
        settings = {name for name, each in self.original.constants.items() if each.array.ndim < 2}
        perturbation, runtime = Perturbation(1, settings), self.found.runtime
        with np.errstate(over="ignore"):
            sets = [perturbation.of_values(each.values) for each in self.input_sets]
            results = self._run(perturbation.of_constants(self.original), sets, runtime)
        if any(isinstance(each, Failure) and each.is_for_want_of_resources for each in results):
            return []
        old = self.found.outputs
        new = [a if isinstance(b, Failure) else b for a, b in zip(old, results, strict=True)]
        rows = Evidence(self.original, self.original, self.input_sets, old, new).rows
        return [compare(row.name, row.case, row.before, row.after) for row in rows]

    def _run(
        self, model: Fragment, sets: Sequence[Mapping[str, Any]], runtime: Runtime | None
    ) -> list[Result]:
        with evaluator(model, runtime) as run:
            return [run(each).only for each in sets]


class Baselines:
    """Once dims are pinned, steps hold only at those sizes. So each set of pins has its baseline.

    Make it while `graph` is the original model. Raises BadInput if the settings do not fit.
    """

    def __init__(self, graph: Graph, settings: InputSettings) -> None:
        self._start, self._settings = graph.fork(), settings
        self._unpinned = Guesser(graph, settings)
        next(self._unpinned.guesses(0))
        self._made: dict[frozenset[tuple[str, int]], Baseline] = {}
        self._making = threading.Lock()

    def has(self, pins: Mapping[str, int]) -> bool:
        return frozenset(pins.items()) in self._made

    def at(self, pins: Mapping[str, int], found: Found | None = None) -> Baseline:
        """The first call searches for inputs that run, unless another process has `found` them."""
        key = frozenset(pins.items())
        if key not in self._made:
            with self._making:
                self._made[key] = self._made.get(key) or self._make(pins, found)
        return self._made[key]

    def _make(self, pins: Mapping[str, int], found: Found | None) -> Baseline:
        given, fitting = self._settings, within_pins(self._start, self._settings, pins)
        guesser = Guesser(self._start, fitting) if pins else self._unpinned
        fit = (len(given.array_sets), given.shapes) == (len(fitting.array_sets), fitting.shapes)
        notes = [*guesser.notes, *[_OTHER_SIZES] * bool(pins and not fit)]
        return Baseline(self._start, guesser, found or find_inputs(self._start, guesser, notes))
