"""Check one step: run the nodes before it and the nodes after it on the same real values."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from engine import limits
from engine.check import baseline
from engine.check.activations import Activations, Unavailable
from engine.check.approximation import measure_approximation
from engine.check.baseline import Found
from engine.check.baselines import Baselines
from engine.check.compare import Difference, Outcome, Verdict, unchecked, with_differences
from engine.check.coverage import unless_blank
from engine.check.input_settings import InputSettings
from engine.check.likeness import are_twins, probe_key
from engine.check.lossy import compare_within
from engine.check.operands import Operands
from engine.check.probes import Cases, slots_of, value_probes
from engine.check.sides import sides
from engine.check.size_probes import Resized, size_probes
from engine.check.step_verdict import compare_sides
from engine.model import Graph
from engine.rewrite import Patch
from engine.runtime import Fragment

_CHEAP_ELEMENTS = 2**13
_FIRST_ITERATION = ", first iteration"


class Checker:
    """Make it while `graph` is the original model. It runs nothing until it is asked."""

    def __init__(self, graph: Graph, settings: InputSettings) -> None:
        self.graph, self.settings = graph, settings
        self.pinned = graph.pinned  # it holds for these pins alone; `on` gives one for others
        self._baselines = Baselines(graph, settings)
        self._activations: list[Activations] = []
        self._passed_probes: dict[Hashable, list[tuple[int, Difference]]] = {}  # by output

    def on(self, graph: Graph) -> Checker:
        """A checker with the same inputs and baseline, for a fork of the model at any step."""
        twin = copy.copy(self)
        twin.graph, twin.pinned, twin._activations = graph, graph.pinned, []
        return twin

    @property
    def baseline(self) -> baseline.Baseline:
        return self._baselines.at(self.pinned)

    def adopt(self, found: Found) -> None:
        """Take the inputs that another checker has found, for the same model, settings and pins."""
        self._baselines.at(self.pinned, found)

    @property
    def has_started(self) -> bool:
        """Whether `baseline` is there already, so that asking for it costs nothing."""
        return self._baselines.has(self.pinned)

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
        if self.graph.is_between_opsets:
            return unchecked("at this step the model is between two opsets")
        return unless_blank(self.baseline.judge(baseline.whole_model(self.graph)), self.graph)

    def check(self, patch: Patch) -> Outcome:
        """Call this before the patch is applied."""
        if patch.pins:
            return Outcome(Verdict.IDENTICAL, "only the inputs' shapes change")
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
        if patch.is_approximate:
            return measure_approximation(before, after, cases)
        if patch.tolerance:
            return unless_blank(compare_within(before, after, cases, patch.tolerance), self.graph)
        outcome = self._probed(patch, before, after, cases)
        return unless_blank(outcome, self.graph) if before.inputs else outcome

    def _probed(self, patch: Patch, before: Fragment, after: Fragment, cases: Cases) -> Outcome:
        """The verdict on the real `cases`, and on probes that are made from them."""
        if not before.inputs and not after.inputs:
            return compare_sides(before, after, dict([next(iter(cases.items()))]))
        if are_twins(before, after):
            # This shows that it runs, and on what.
            return compare_sides(before, before, cases, self._remember)
        operands, real = Operands(before, after), _fit_for_probes(cases)
        slots = slots_of(operands, real)
        key = probe_key(operands, slots, real)
        if key is not None and (earlier := self._passed_probes.get(key)) is not None:
            repeated = (replace(each, value=before.outputs[index]) for index, each in earlier)
            return with_differences(compare_sides(before, after, cases, self._remember), repeated)
        first = next(iter(cases))
        dims = next((each.dims for each in self.activations if each.label == first), {})
        resized = size_probes(operands, slots, cases[first], dims, self.baseline.relations)
        outcome = self._on_all(
            patch, operands, cases | value_probes(operands, slots, real), resized
        )
        has_passed = outcome.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)
        if key is not None and has_passed and not outcome.uncovered:
            places = {name: index for index, name in enumerate(before.outputs)}
            probed = [each for each in outcome.differences if each.is_probe]
            if all(each.value in places for each in probed):  # not the items of a sequence
                self._passed_probes[key] = [(places[each.value], each) for each in probed]
        return outcome

    def _on_all(self, patch: Patch, operands: Operands, cases: Cases, resized: Resized) -> Outcome:
        before, after = operands.before, operands.after
        while True:
            guessed = {label: values for label, (_, values) in resized.items()}
            outcome = compare_sides(before, after, cases | guessed, self._remember)
            label = next((each for each in resized if f"({each})" in outcome.reason), None)
            if outcome.verdict is not Verdict.DIFFERS or label is None:
                return outcome
            # The model may refuse these sizes, or give the step other operands than were guessed.
            if real := self._at_sizes(resized.pop(label)[0], patch, list(guessed[label])):
                cases[label] = real

    def _remember(self, label: str, results: dict[str, Any]) -> None:
        for each in (each for each in self._activations if each.label == label):
            for name, value in results.items():
                if not self.graph.constant(name) and isinstance(value, np.ndarray):
                    each.learn(name, value)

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


def _fit_for_probes(cases: Cases) -> dict[str, Any]:
    """The case with enough elements for many numbers to meet, and no more than are cheap."""

    def fitness(values: dict[str, Any]) -> int:
        size = sum(getattr(value, "size", 0) for value in values.values())
        return size if size <= _CHEAP_ELEMENTS else -size

    return max(cases.values(), key=fitness)
