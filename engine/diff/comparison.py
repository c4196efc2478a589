"""A comparison is a history whose steps turn A into B. All its verdicts are that history's."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from engine.check import Checker, Outcome, Strictness, Verdict
from engine.diff.drift import drift
from engine.diff.pairing.pairs import Pairing
from engine.diff.pairing.recording import Recording
from engine.diff.reopening import successors
from engine.diff.steps.changes import Change
from engine.model import Graph
from engine.pattern import Status
from engine.stepping import Fork, Step, Stepper, culprit


@dataclass(frozen=True, eq=False)
class Finding:
    """One step of a comparison, in the two models' own names."""

    step: Step
    change: Change
    removed: list[str]  # each node's first output
    added: list[str]
    passes: list[str]  # that made it: onnxruntime's, or the user's own

    @property
    def name(self) -> str:
        return self.step.origin.name

    @property
    def verdict(self) -> Verdict:
        return self.step.verdict

    @property
    def reason(self) -> str:
        return self.step.why

    @property
    def error(self) -> float | None:
        """Its own relative L2 error. None if there were no numbers to compare."""
        return self.step.outcome.error

    @property
    def is_lossy(self) -> bool:
        return self.step.outcome.allowance.strictness is Strictness.LOSSY

    @property
    def number_format(self) -> str:
        """The coarser one that it moves to."""
        return self.step.outcome.allowance.number_format

    @property
    def causes(self) -> list[str]:
        """What in A's numbers the step's coarser format cannot hold."""
        notes = self.step.origin.notes if self.number_format else ()
        return [each.text for each in notes[: len(notes) - bool(self.passes)]]

    @property
    def explanation(self) -> str:
        """The guard that keeps our rule from making this change."""
        failed = (each.text for each in self.step.origin.notes if each.status is Status.FAILED)
        return next(failed, "")

    def __repr__(self) -> str:
        return f"<{self.step}: {self.verdict}>"


@dataclass(eq=False)
class Comparison:
    stepper: Stepper
    last: Step  # at which the model is B
    findings: list[Finding] = field(default_factory=list)
    pairing: Pairing | None = None  # None if there is nothing to step through
    tool: str = ""
    differences: list[str] = field(default_factory=list)  # of inputs, outputs, opsets, metadata
    passes: list[str] = field(default_factory=list)  # that changed the model
    passes_at_fault: list[str] = field(default_factory=list)
    through: str = ""  # what names the tool on the command line
    _drift: tuple[object, dict[str, float]] | None = None  # with the inputs that it is for

    @property
    def a(self) -> Graph:
        return self.stepper.original

    @property
    def b(self) -> Graph:
        return self.pairing.b if self.pairing else self.a

    @property
    def outputs(self) -> Outcome:
        return self.stepper.check_outputs(self.last)

    @property
    def culprit(self) -> Finding | None:
        """The first step at fault."""
        step = culprit(self.stepper, self.last)
        return next((each for each in self.findings if each.step is step), None)

    @property
    def verdict(self) -> Verdict:
        verdicts = {self.outputs.verdict, *(each.verdict for each in self.findings)}
        if Verdict.DIFFERS in verdicts:
            return Verdict.DIFFERS
        if self.outputs.verdict is Verdict.UNCHECKED or verdicts == {Verdict.IDENTICAL}:
            return self.outputs.verdict
        return Verdict.ROUNDING

    @property
    def differing(self) -> list[Finding]:
        return [each for each in self.ranked if each.verdict is Verdict.DIFFERS]

    @property
    def unchecked(self) -> list[Finding]:
        return [each for each in self.findings if each.verdict is Verdict.UNCHECKED]

    def fails(self, strict: bool) -> bool:
        """With `strict`, a step or the outputs that are unchecked fail too."""
        has_gaps = self.unchecked or self.verdict is Verdict.UNCHECKED
        return self.verdict is Verdict.DIFFERS or bool(strict and has_gaps)

    @property
    def at_fault(self) -> list[Finding]:
        """The steps that differ, or else the one that is to blame for the outputs."""
        return self.differing or list(filter(None, [self.culprit]))

    @property
    def ranked(self) -> list[Finding]:
        """The worst first."""

        def badness(finding: Finding) -> tuple[bool, float]:
            differs = finding.verdict is Verdict.DIFFERS
            unmeasured = math.inf if differs else 0.0
            return differs, unmeasured if finding.error is None else finding.error

        return sorted(self.findings, key=badness, reverse=True)

    @property
    def is_lossy(self) -> bool:
        return any(each.is_lossy for each in self.findings)

    @property
    def error(self) -> float | None:
        """The relative L2 error of B's outputs."""
        return self.outputs.error

    def built_up(self, finding: Finding) -> float | None:
        """The relative error of B's value at this step, with that of all steps before it."""
        inputs, checker = self.stepper.inputs, self.stepper.checker
        if not (self._drift and self._drift[0] is inputs):
            self._drift = inputs, self._measure_drift(checker) if checker else {}
        errors = self._drift[1]
        return max((errors[n] for n, _ in finding.change.roots if n in errors), default=None)

    def _measure_drift(self, checker: Checker) -> dict[str, float]:
        result, watched = Fork.at(self.last).graph, dict[str, str]()
        for roots in successors([each.step.patch for each in self.findings], result):
            for ours, theirs in roots:
                watched.setdefault(theirs, ours)
        return drift(Recording(checker.on(self.a)), result, watched)
