"""Check one step: run the nodes before it and the nodes after it on the same real values."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine import limits
from engine.check.baseline import Baseline, Baselines
from engine.check.case import Case
from engine.check.cases.activations import Activations, Unavailable
from engine.check.cases.sides import sides
from engine.check.inputs.search import Found
from engine.check.inputs.settings import InputSettings
from engine.check.judging.evidence import Evidence, gather
from engine.check.judging.judge import judge
from engine.check.judging.policy import APPROXIMATION, Policy
from engine.check.judging.verdict import Allowance, Outcome, Strictness, Verdict, unchecked
from engine.check.probing import Probing, is_below_rounding
from engine.model import Graph, cone
from engine.rewrite import Patch
from engine.runtime import Failure, Fragment, whole_model

_FIRST_ITERATION = ", first iteration"
_REDUCED = "the model was cut down on purpose, so it no longer computes what the original does"
_MOST_UPSTREAM = 64  # nodes


class Checker:
    """Make it while `graph` is the original model. It runs nothing until it is asked."""

    def __init__(self, graph: Graph, settings: InputSettings, policy: Policy) -> None:
        self.graph, self.settings, self.policy = graph, settings, policy
        self._main = graph.main
        self.pinned = graph.pinned  # it holds for these pins alone; `on` gives one for others
        self._baselines, self._budget = Baselines(graph, settings), limits.ACTIVATION_BYTES
        self._activations: list[Activations] = []
        self._passed_probes: dict[Hashable, Outcome] = {}
        self._isolating: Checker | None = None

    def on(self, graph: Graph, budget: int | None = None) -> Checker:
        """A checker with the same inputs and baseline, for a fork of the model at any step."""
        other = copy.copy(self)
        other.graph, other.pinned, other._activations = graph, graph.pinned, []
        other._budget, other._isolating = budget or self._budget, None
        return other

    def on_original(self, graph: Graph) -> Checker:
        """The checker for a comparison's changes, which keeps its activations between them."""
        if graph is self.graph:
            return self
        if not (self._isolating and self._isolating.graph is graph):
            self._isolating = self.on(graph, limits.DIFF_ACTIVATION_BYTES)
        return self._isolating

    @property
    def baseline(self) -> Baseline:
        return self._baselines.at(self.pinned)

    def adopt(self, found: Found) -> None:
        """Take the inputs that another checker has found, for the same model, settings and pins."""
        self._baselines.at(self.pinned, found)

    @property
    def has_started(self) -> bool:
        """Whether `baseline` is there already, so that asking for it costs nothing."""
        return self._baselines.has(self.pinned)

    @property
    def is_reduced(self) -> bool:
        """Whether the model has other inputs and outputs by now, so that no baseline fits."""
        return self.graph.main is not self._main

    @property
    def activations(self) -> list[Activations]:
        if self.is_reduced:
            raise Unavailable(_REDUCED)
        if not self._activations:
            sets = self.baseline.input_sets
            budget = self._budget // len(sets)
            self._activations = [
                Activations(self.graph, each, budget, iteration=0 if index == 1 else 2)
                for index, each in enumerate(sets)
            ]
            kept = self.baseline.take_products(self.graph)
            for activations, products in zip(self._activations, kept, strict=False):
                for name, value in products.items():
                    activations.learn(name, value)
            if len(sets) == 1:  # it is only asked inside a loop
                again = replace(sets[0], label=sets[0].label + _FIRST_ITERATION)
                self._activations.append(Activations(self.graph, again, budget))
        return self._activations

    def forget(self, names: Iterable[str] | None = None) -> None:
        """Drop recorded values, or all of them, because the names may come to mean others."""
        if names is None:
            self._activations, self._isolating = [], None
        elif self._activations:
            names = list(names)
            for each in self._activations:
                each.forget(names)

    def check_outputs(self, steps: Sequence[Outcome] = ()) -> Outcome:
        """The model as it is now, after steps with these outcomes, against the original."""
        if self.is_reduced:
            return unchecked(_REDUCED)
        if self.graph.is_between_opsets:
            return unchecked("at this step the model is between two opsets")
        return self.baseline.judge(whole_model(self.graph), self.policy.for_outputs(steps))

    def check(self, patch: Patch) -> Outcome:
        """Call this before the patch is applied."""
        if patch.mains or self.is_reduced:
            return unchecked(_REDUCED)
        if (alone := patch.alone) and alone.problem:
            return Outcome(Verdict.DIFFERS, f"it makes the model invalid: {alone.problem}")
        if alone:
            return self.on_original(alone.graph).check(alone.patch)
        if patch.pins:
            return Outcome(Verdict.IDENTICAL, "only the inputs' shapes change")
        if not patch.replaced:
            return Outcome(Verdict.IDENTICAL, "nothing read the values that are removed")
        before, after = sides(self.graph, patch)
        allowance = APPROXIMATION if patch.is_approximate else self.policy.for_step(before, after)
        try:
            return self._judged(patch, before, after, allowance)
        except Unavailable as reason:
            return replace(unchecked(str(reason)), allowance=allowance)

    def cases(self, patch: Patch, before: Fragment, after: Fragment) -> list[Case]:
        """The real values that the two sides read, on each input set that reaches them."""
        if (failure := self.baseline.failure) and failure.is_fatal:
            raise Unavailable(f"the model cannot be run: {failure.reason}")
        names = list(dict.fromkeys([*before.inputs, *after.inputs]))
        cases, reasons = [], []
        owners = (self.graph.nodes[each.owner] for each in patch.scope.lineage()[1:])
        loops = any(owner.kind != "If" for owner in owners)
        for each in self.activations[: None if loops else len(self.baseline.input_sets)]:
            try:
                cases.append(each.case(names, patch.scope))
            except Unavailable as reason:
                reasons.append(reason)
        if not cases:
            raise reasons[0]
        return cases if names else cases[:1]

    def _judged(
        self, patch: Patch, before: Fragment, after: Fragment, allowance: Allowance
    ) -> Outcome:
        if before.is_random or after.is_random:
            raise Unavailable("a random op is involved")
        real = self.cases(patch, before, after)
        if allowance.strictness is not Strictness.EXACT or not real[0].values:
            return judge(gather(before, after, real), allowance)

        def at_sizes(dims: Mapping[str, int]) -> Case | None:
            if inputs := self.baseline.inputs_at(dims):
                with contextlib.suppress(Unavailable):
                    activations = Activations(self.graph, inputs, limits.ACTIVATION_BYTES)
                    return activations.case(list(real[0].values), patch.scope)
            return None

        relations = self.baseline.guesser.relations
        is_foreign = self.policy.strictness is Strictness.LOSSY
        probing = Probing(
            before, after, allowance, relations, at_sizes, self._passed_probes, is_foreign
        )
        outcome, evidence = probing.judge(real)
        self._remember(evidence)
        if is_foreign and is_below_rounding(outcome, real) and not self._is_reachable(patch):
            reason = f"it is wrong on a value that the model may never compute: {outcome.worst}"
            return replace(outcome, verdict=Verdict.UNCHECKED, reason=reason)
        return outcome

    def _is_reachable(self, patch: Patch) -> bool:
        """Whether probes of the model's own inputs show the step's fault too."""
        upstream = cone(self.graph, patch.matched, lambda name: False)
        if len(upstream.ops) > _MOST_UPSTREAM:
            return False
        strict = copy.copy(self)
        strict.policy = Policy()
        matched = [node for node in upstream.nodes if node.scope is patch.scope]
        return strict.check(replace(patch, matched=matched)).differs

    def _remember(self, evidence: Evidence) -> None:
        """What the old nodes gave needs no second run."""
        by_label = {each.label: each for each in self._activations}
        for case, results in zip(evidence.cases, evidence.old, strict=True):
            known = None if case.is_probe or evidence.before.stored else by_label.get(case.label)
            if known and not isinstance(results, Failure):
                for name, value in zip(evidence.before.outputs, results, strict=True):
                    if not self.graph.constant(name) and isinstance(value, np.ndarray):
                        known.learn(name, value)
