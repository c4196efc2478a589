"""Check one step: run the nodes before it and the nodes after it on the same real values."""

from __future__ import annotations

import contextlib
import copy
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from engine import limits
from engine.check import baseline
from engine.check.activations import Activations, Unavailable
from engine.check.compare import Outcome, Verdict, unchecked
from engine.check.coverage import unless_blank
from engine.check.input_settings import InputSettings
from engine.check.operands import Operands
from engine.check.probes import FEW_ELEMENTS, Cases, value_probes
from engine.check.sides import sides
from engine.check.size_probes import size_probes
from engine.check.step_verdict import compare_sides
from engine.model import Graph
from engine.rewrite import Patch
from engine.runtime import Fragment

_FIRST_ITERATION = ", first iteration"


class Checker:
    """Make it while `graph` is the original model. It runs nothing until it is asked."""

    def __init__(self, graph: Graph, settings: InputSettings) -> None:
        self.graph, self.settings = graph, settings
        self._make_baseline = baseline.prepare(graph, settings)
        self._baseline: baseline.Baseline | None = None
        self._starting = threading.Lock()  # cached_property's lock is shared by all instances
        self._activations: list[Activations] = []

    def on(self, graph: Graph) -> Checker:
        """A checker with the same inputs and baseline, for a fork of the model at any step."""
        twin = copy.copy(self)
        twin.graph, twin._activations = graph, []
        twin._make_baseline, twin._starting = lambda: self.baseline, threading.Lock()
        return twin

    @property
    def baseline(self) -> baseline.Baseline:
        with self._starting:
            self._baseline = self._baseline or self._make_baseline()
        return self._baseline

    @property
    def has_started(self) -> bool:
        """Whether `baseline` is there already, so that asking for it costs nothing."""
        return self._baseline is not None

    @property
    def activations(self) -> list[Activations]:
        if not self._activations:
            sets = self.baseline.input_sets
            budget = limits.ACTIVATION_BYTES // len(sets)
            self._activations = [
                Activations(self.graph, each, budget, iteration=0 if index == 1 else 2)
                for index, each in enumerate(sets)
            ]
            if len(sets) == 1:  # it is only asked inside a loop
                again = replace(sets[0], label=sets[0].label + _FIRST_ITERATION)
                self._activations.append(Activations(self.graph, again, budget))
        return self._activations

    def forget(self, names: Iterable[str] | None = None) -> None:
        """Drop recorded values, or all of them, because the names may come to mean others."""
        if names is None:
            self._activations = []
        elif self._activations:
            names = list(names)
            for each in self._activations:
                each.forget(names)

    def check_outputs(self) -> Outcome:
        """The model as it is now, against the original."""
        return unless_blank(self.baseline.judge(baseline.whole_model(self.graph)), self.graph)

    def check(self, patch: Patch) -> Outcome:
        """Call this before the patch is applied."""
        if not patch.replaced:
            return Outcome(Verdict.IDENTICAL, "nothing read the values that are removed")
        before, after = sides(self.graph, patch)
        if before.is_random or after.is_random:
            return unchecked("a random op is involved")
        if (failure := self.baseline.failure) and failure.fatal:
            return unchecked(f"the model cannot be run: {failure.reason}")
        try:
            cases = self.cases(patch, before, after)
        except Unavailable as reason:
            return unchecked(str(reason))
        outcome = self._probed(patch, before, after, cases)
        return unless_blank(outcome, self.graph) if before.inputs else outcome

    def _probed(self, patch: Patch, before: Fragment, after: Fragment, cases: Cases) -> Outcome:
        """The verdict on the real `cases`, and on probes that are made from them."""
        operands = Operands(before, after)
        sizes = {
            label: sum(getattr(value, "size", 0) for value in values.values())
            for label, values in cases.items()
        }
        # Enough elements for many numbers to meet, and no more than are cheap.
        model = max(cases, key=lambda n: sizes[n] if sizes[n] <= FEW_ELEMENTS else -sizes[n])
        cases = cases | value_probes(operands, cases[model])
        first = next(iter(cases))
        dims = next((each.dims for each in self.activations if each.label == first), {})
        resized = size_probes(operands, cases[first], dims)
        while True:
            guessed = {label: values for label, (_, values) in resized.items()}
            outcome = compare_sides(before, after, cases | guessed)
            label = next((each for each in resized if f"({each})" in outcome.reason), None)
            if outcome.verdict is not Verdict.DIFFERS or label is None:
                return outcome
            # The model may refuse these sizes, or give the step other operands than were guessed.
            if real := self._at_sizes(resized.pop(label)[0], patch, list(guessed[label])):
                cases[label] = real

    def _at_sizes(self, dims: dict[str, int], patch: Patch, names: list[str]) -> dict[str, Any]:
        """The real values of `names` when the model's dims are `dims`; none if it does not run."""
        if inputs := self.baseline.inputs_at(dims):
            with contextlib.suppress(Unavailable):
                activations = Activations(self.graph, inputs, limits.ACTIVATION_BYTES)
                return activations.get(names, patch.scope)
        return {}

    def cases(self, patch: Patch, before: Fragment, after: Fragment) -> Cases:
        """The real values that the two sides read, on each input set that reaches them."""
        names = list(dict.fromkeys([*before.inputs, *after.inputs]))
        cases, reasons = {}, []
        owners = (self.graph.nodes[each.owner] for each in patch.scope.lineage()[1:])
        loops = any(owner.kind != "If" for owner in owners)
        for each in self.activations[: None if loops else len(self.baseline.input_sets)]:
            try:
                cases[each.label] = each.get(names, patch.scope)
            except Unavailable as reason:
                reasons.append(reason)
        if not cases:
            raise reasons[0]
        return cases
