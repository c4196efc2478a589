"""Try instances until one refutes the rule, then shrink it.

Choices that got far through the rule's checks are varied again, so the search climbs past guards
that a blind draw would seldom pass.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Sequence
from random import Random

import numpy as np
import onnx

from engine.check import Case, CaseKind
from engine.counterexample.builder import Builder
from engine.counterexample.choices import Choices
from engine.counterexample.findings import Counterexample, Findings
from engine.counterexample.instance import Hints, Instance, Misfit
from engine.counterexample.judge import NoEvidence, NoRuntime, Trial
from engine.counterexample.variation import variation
from engine.errors import BadInput
from engine.files import from_proto
from engine.model import Graph, to_proto
from engine.rewrite import Attempt, Rule

INSTANCES = 200
DRAWS_PER_INSTANCE = 10
MAX_SECONDS = 60.0
_SHRINK_TRIES = 250
_PATIENCE = 40  # instances more, in the hope of a counterexample that is easier to see


def search(
    rule: Rule,
    seeds: Sequence[Graph] = (),
    instances: int = INSTANCES,
    seed: int = 0,
    domain: Iterable[onnx.ModelProto] = (),
) -> Findings:
    """Stop after `instances` have fired. `seeds` are models to vary besides. Deterministic.

    Each model of `domain` is tried first, as it is.
    """
    with np.errstate(all="ignore"):
        searching = _Search(rule, seeds, seed)
        searching.go_through(domain)
        findings = searching.findings
        return findings if findings.counterexample else searching.run(instances)


class _Search:
    def __init__(self, rule: Rule, seeds: Sequence[Graph], seed: int) -> None:
        self.rule, self.findings = rule, Findings(rule)
        self.examples = [to_proto(graph, inferred=False) for graph in seeds]
        self.hints = Hints.of(f"{rule.pattern.text} {rule.source_text}")
        self.random = Random(seed)
        self.deadline = time.monotonic() + MAX_SECONDS
        self.seen: set[bytes] = set()
        self.firing: list[Choices] = []
        self.misses: dict[str, tuple[int, Choices]] = {}  # by cause: how far, and how

    def go_through(self, domain: Iterable[onnx.ModelProto]) -> None:
        for model in domain:
            with contextlib.suppress(Misfit):
                instance = variation(model, Choices({}))
                instance.pinned.clear()
                if found := self._try(instance, *_attempt(self.rule, instance)):
                    self.findings.counterexample = _with_plain_inputs(
                        trial_of(self.rule, instance), found
                    )
                    return

    def run(self, instances: int) -> Findings:
        findings = self.findings
        best: tuple[Counterexample, Choices] | None = None
        draws, instances = instances * DRAWS_PER_INSTANCE, findings.fired + instances
        for draw in range(draws):
            findings.out_of_time = time.monotonic() > self.deadline
            if findings.out_of_time or findings.fired >= instances:
                break
            choices = self._next_choices(draw)
            found = self._explore(choices)
            if found and (not best or found.obscurity < best[0].obscurity):
                best = found, choices
                instances = findings.fired + _PATIENCE * found.obscurity
        if best:
            findings.counterexample = self._shrunk(*best)
        return findings

    def _next_choices(self, draw: int) -> Choices:
        random = self.random
        if draw < len(self.examples):
            return Choices({"source": draw})
        luck = random.random()
        if self.firing and luck < 0.4:
            return random.choice(self.firing).varied(random)
        if self.misses and luck < (0.6 if self.firing else 0.7):
            cause = max(random.choices(list(self.misses), k=4), key=self._promise)
            return self.misses[cause][1].varied(random)
        return Choices({}, random)

    def _promise(self, cause: str) -> tuple[int, int]:
        """A miss is near if it passed many checks, or if few instances get as far as its cause."""
        return self.misses[cause][0], -self.findings.declined[cause]

    def _instance(self, choices: Choices) -> Instance:
        sources = [*range(len(self.examples)), *[None] * (3 * len(self.examples) or 1)]
        if (index := choices.pick("source", sources)) is not None:
            return variation(self.examples[index], choices)
        builder = Builder(self.rule.pattern, choices, self.hints)
        try:
            return builder.build()
        except (Misfit, TypeError, ValueError, IndexError, OverflowError) as error:
            # The pattern may state settings that no op could have, such as perm="a".
            made = len(builder.sketch.plan.nodes)
            self.misses[f"misfit {made}"] = made - 1000, choices
            raise Misfit from error

    def _explore(self, choices: Choices) -> Counterexample | None:
        try:
            instance = self._instance(choices)
            if instance.key in self.seen:
                return None
            self.seen.add(instance.key)
            graph, attempt = _attempt(self.rule, instance)
        except Misfit:
            return None
        agreed, found = self.findings.agreed, self._try(instance, graph, attempt)
        if attempt.failure and not attempt.is_error:
            self.misses[attempt.failure.cause] = len(attempt.checks), choices
        elif found or self.findings.agreed > agreed:
            self.firing.append(choices)
        return found

    def _try(self, instance: Instance, graph: Graph, attempt: Attempt) -> Counterexample | None:
        findings = self.findings
        findings.built += 1
        if attempt.failure and not attempt.is_error:
            findings.declined[attempt.failure.cause] += 1
            return None
        try:
            found = Trial(instance, graph, attempt).run(self.hints.nearby)
        except NoRuntime:
            findings.built -= 1
            findings.unrunnable += 1
            return None
        except NoEvidence as reason:
            if reason.is_invalid:
                findings.built -= 1
            else:
                findings.fired += 1
                findings.uncompared[str(reason)] += 1
            return None
        findings.fired += 1
        if found is None:
            findings.agreeing.append(instance)
        return found

    def _shrunk(self, found: Counterexample, choices: Choices) -> Counterexample:
        """Make one choice after another simpler, for as long as the rule stays refuted."""
        tried: dict[bytes, Counterexample | None] = {}
        before = None
        while choices is not before and len(tried) < _SHRINK_TRIES:
            before = choices
            for simpler in (each for label in before.made for each in choices.simpler(label)):
                if time.monotonic() > self.deadline:
                    break
                with contextlib.suppress(Misfit, NoEvidence):
                    instance = self._instance(simpler)
                    if instance.key not in tried:
                        tried[instance.key] = None
                        tried[instance.key] = trial_of(self.rule, instance).run(self.hints.nearby)
                    again = tried[instance.key]
                    if again and _size(again) <= _size(found) and simpler.rank < choices.rank:
                        found, choices = again, simpler
        with contextlib.suppress(Misfit):  # a rule in Python need not do the same twice
            found = _with_plain_inputs(
                trial_of(self.rule, self._instance(Choices(choices.made))), found
            )
        return found


def trial_of(rule: Rule, instance: Instance) -> Trial:
    """Raises Misfit."""
    graph, attempt = _attempt(rule, instance)
    if not (attempt.fired or attempt.is_error):
        raise Misfit
    return Trial(instance, graph, attempt)


def _attempt(rule: Rule, instance: Instance) -> tuple[Graph, Attempt]:
    """The match that a stepper would take first, or else the nearest miss."""
    try:
        graph = from_proto(instance.model)
    except BadInput as error:
        raise Misfit from error
    attempts = []
    for node in filter(rule.starts_at, graph.walk()):
        attempts.append(attempt := rule.attempt(graph, node))
        if attempt.fired or attempt.is_error:
            return graph, attempt
    if not attempts:
        raise Misfit
    return graph, max(reversed(attempts), key=lambda each: len(each.checks))


def _size(found: Counterexample) -> tuple[int, int]:
    return found.obscurity, sum(array.size for _, _, array in found.operands)


def _with_plain_inputs(trial: Trial, found: Counterexample) -> Counterexample:
    """Replace each input by 1, 2, 3... where that refutes the rule as well."""
    for name, array in found.arrays.items():
        if name not in trial.instance.pinned:
            counting = np.arange(1, array.size + 1).reshape(array.shape).astype(array.dtype)
            try:
                found = (
                    trial.on([Case(found.label, found.arrays | {name: counting}, CaseKind.PROBE)])
                    or found
                )
            except NoEvidence:
                continue
    return found
