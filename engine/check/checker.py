"""Check one step: run the nodes before it and the nodes after it on the same real values."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

from engine import limits
from engine.check import baseline, reference
from engine.check.activations import Activations, Unavailable
from engine.check.compare import Outcome, Verdict, compare, conclude, scale_of, unchecked
from engine.check.input_settings import InputSettings
from engine.check.probes import overflowed, probes
from engine.check.sides import sides
from engine.model import Graph
from engine.rewrite import Patch
from engine.runtime import Failure, Fragment, Result, runner

Cases = dict[str, dict[str, Any]]  # input sets by label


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
        return unless_empty(self.baseline.judge(baseline.whole_model(self.graph)), self.graph)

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
        outcome = compare_sides(before, after, cases | probes(before, after, [*cases.values()][-1]))
        return unless_empty(outcome, self.graph)

    def cases(self, patch: Patch, before: Fragment, after: Fragment) -> Cases:
        """The real values that the two sides read, on each input set that reaches them."""
        names = list(dict.fromkeys([*before.inputs, *after.inputs]))
        cases, reasons = {}, []
        for each in self.activations:
            try:
                cases[each.label] = each.get(names, patch.scope)
            except Unavailable as reason:
                reasons.append(reason)
        if not cases:
            raise reasons[0]
        return cases


def unless_empty(outcome: Outcome, graph: Graph) -> Outcome:
    """That two empty tensors are equal says nothing of a value that other inputs would fill."""
    compared = outcome.differences
    if outcome.verdict is not Verdict.IDENTICAL or any(each.size for each in compared):
        return outcome
    for each in compared:
        fact = graph.fact(each.value)
        always_empty = any(isinstance(size, int) and size == 0 for size in fact.shape or ())
        if fact.dtype is not None and not fact.container and not always_empty:
            return unchecked(f'"{each.value}" is empty on every input set')
    return outcome


def compare_sides(before: Fragment, after: Fragment, cases: Cases) -> Outcome:
    before.rounds_every_node = after.rounds_every_node = before.uses_float16 or after.uses_float16
    old, new = runner.run([before, after], list(cases.values()))
    if isinstance(old[0], Failure) and old[0].fatal:  # a probe, or the new nodes, may be to blame
        cases = {label: each for label, each in cases.items() if not label.startswith("probe")}
        old, new = (runner.run([side], list(cases.values()))[0] for side in (before, after))
    elif isinstance(old[0], Failure) and old[0].no_kernel:
        second_old, second_new = runner.run([before, after], list(cases.values()), reference=True)
        if isinstance(second_old[0], Failure) or isinstance(second_new[0], Failure):
            return unchecked(f"no kernel: {old[0].reason}")
        outcome = _verdict(before, list(cases), second_old, second_new, reference.NOTE)
        return reference.doubted(outcome, before, after)
    outcome = _verdict(before, list(cases), old, new)
    if outcome.verdict is Verdict.DIFFERS and reference.is_steadier(outcome, before, after):
        return _second_opinion(before, after, cases) or outcome
    return outcome


def _second_opinion(before: Fragment, after: Fragment, cases: Cases) -> Outcome | None:
    """`rounding`, if the two sides agree on onnx.reference in every case."""
    old, new = runner.run([before, after], list(cases.values()), reference=True)
    if any(isinstance(each, Failure) for each in (*old, *new)):
        return None
    outcome = _verdict(before, list(cases), old, new)
    if outcome.verdict is Verdict.DIFFERS:
        return None
    return Outcome(Verdict.ROUNDING, reference.STEADIER, outcome.differences)


def _verdict(
    before: Fragment, labels: list[str], old: list[Result], new: list[Result], note: str = ""
) -> Outcome:
    differences = []
    weight_scale = None
    for label, olds, news in zip(labels, old, new, strict=True):
        if isinstance(olds, Failure):
            continue
        if isinstance(news, Failure):
            if news.timed_out:
                return unchecked(f"on the new nodes, {news.reason}")
            return Outcome(Verdict.DIFFERS, f"the new nodes do not run: {news.reason}")
        for name, a, b in zip(before.outputs, olds, news, strict=True):
            if overflowed(before, label, a):
                continue
            difference = compare(name, label, a, b)
            if difference.verdict is Verdict.DIFFERS and label.startswith("probe"):
                # On a flat probe, weights may cancel and leave nothing but their rounding.
                weight_scale = weight_scale or _weight_scale(before)
                difference = compare(name, label, a, b, least_scale=weight_scale)
            differences.append(difference)
    if not differences:
        assert isinstance(old[0], Failure)
        return unchecked(f"the old nodes do not run: {old[0].reason}")
    return conclude(differences, note)


def _weight_scale(fragment: Fragment) -> float:
    weights = (each for each in fragment.weights.values() if each.size > 1)
    return max((scale_of(np.asarray(each, np.float32)) for each in weights), default=0.0)
