"""Two models become a history: the steps that turn A into B, each with its verdict."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from engine.check import Outcome, Verdict, beside_steps, unchecked
from engine.diff.changes import Change
from engine.diff.cutting import Cutter, Cutting, Progress, Unrelated, quietly
from engine.diff.drift import Drift
from engine.diff.headers import joint_header, with_distinct_functions
from engine.diff.interface import Interface
from engine.diff.naming import Namer
from engine.diff.patches import Patcher
from engine.diff.tools import NoModel
from engine.diff.validity import node_problem, same_computation
from engine.diff.verdicts import Judged
from engine.errors import BadInput
from engine.model import Graph, Node
from engine.pattern import Status
from engine.rewrite import Rule
from engine.stepping import Step, Stepper, blame

_BUILT_UP = 2  # the outputs may be off by this many times the steps' errors, added in quadrature
_MOST_BUILT_UP = 0.1  # unless the user gives a tolerance


@dataclass(eq=False)
class Finding:
    """One step of a comparison, in the two models' own names."""

    step: Step
    change: Change
    judged: Judged
    removed: list[str]  # each node's first output
    added: list[str]
    passes: list[str] = field(default_factory=list)  # of onnxruntime, that made it

    @property
    def name(self) -> str:
        return self.step.origin.name

    @property
    def verdict(self) -> Verdict:
        return self.step.verdict

    @property
    def error(self) -> float | None:
        """Its own relative L2 error. None if there were no numbers to compare."""
        return self.judged.outcome.error

    @property
    def explanation(self) -> str:
        """The guard that keeps our rule from making this change."""
        failed = (each.text for each in self.step.origin.notes if each.status is Status.FAILED)
        return next(failed, "")

    def __repr__(self) -> str:
        return f"<{self.step}: {self.verdict}>"


class Comparison:
    """Takes the steps on `stepper`, which must be at A and check. `rules` give them their names."""

    def __init__(
        self,
        stepper: Stepper,
        b: Graph | NoModel,
        rules: Sequence[Rule] = (),
        tool: str = "",
        tolerance: float | None = None,
        progress: Progress = quietly,
    ) -> None:
        assert stepper.checker
        if tolerance is not None and not 0 <= tolerance < math.inf:
            raise BadInput(
                "The tolerance is a relative error, such as 0.05. It cannot be negative."
            )
        self.stepper, self.tool, self.tolerance = stepper, tool, tolerance
        self.a = self.b = self._result = stepper.graph.fork()
        self.differences: list[str] = []  # of the inputs, outputs, opsets and metadata
        self.findings: list[Finding] = []
        self.cutting: Cutting | None = None  # None if there is nothing to step through
        self.passes: list[str] = []  # of onnxruntime, that changed the model
        self.passes_at_fault: list[str] = []
        self._watched: dict[str, str] = {}
        if isinstance(b, NoModel):
            self.outputs = Outcome(Verdict.DIFFERS, b.reason)
            return
        self.differences = Interface(self.a, b).differences()
        self.b = with_distinct_functions(self.a, b)
        self.interface = Interface(self.a, self.b)
        both = self.a.fork()
        both.set_header(joint_header(self.a, self.b))
        cutter = Cutter(self.interface, stepper.checker.on(both), tolerance, progress)
        try:
            self.cutting = cutter.cut()
        except Unrelated as reason:
            self.outputs = Outcome(Verdict.DIFFERS, f"the models are unrelated: {reason}")
            return
        self._take_steps(self.cutting, Namer(self.cutting.pairing, rules, tool))
        self.outputs = self._judge_outputs()
        if self.findings:
            stepper.current.outputs = self.outputs
        cutter.checker.forget()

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
    def ranked(self) -> list[Finding]:
        """The worst first."""

        def badness(finding: Finding) -> tuple[bool, float]:
            differs = finding.verdict is Verdict.DIFFERS
            return differs, (
                math.inf if differs else 0.0
            ) if finding.error is None else finding.error

        return sorted(self.findings, key=badness, reverse=True)

    @property
    def is_lossy(self) -> bool:
        return any(each.judged.tolerance or each.judged.number_format for each in self.findings)

    @cached_property
    def error(self) -> float | None:
        """The relative L2 error of B's outputs."""
        if self.outputs.verdict is Verdict.IDENTICAL:
            return 0.0
        if self.outputs.error is None and self.outputs.differences:
            return self._drift.outputs(math.inf).error
        return self.outputs.error

    def built_up(self, finding: Finding) -> float | None:
        """The relative error of B's value at this step, with that of all steps before it."""
        errors = self._drift.errors
        return max((errors[n] for n, _ in finding.change.roots if n in errors), default=None)

    @cached_property
    def _drift(self) -> Drift:
        assert self.cutting
        return Drift(self.cutting.pairing.recording, self._result, self._watched)

    def allowed_at_outputs(self, undone: Collection[Finding] = ()) -> float:
        """Errors that are allowed build up, as independent errors do."""
        lossy = [each for each in self.findings if each.judged.tolerance and each not in undone]
        passing = [each.error or 0 for each in lossy if each.verdict is not Verdict.DIFFERS]
        most = max((each.judged.tolerance for each in lossy), default=self.tolerance or 0.0)
        built_up = _BUILT_UP * math.hypot(*passing)
        return max(most, built_up if self.tolerance else min(built_up, _MOST_BUILT_UP))

    def _take_steps(self, cutting: Cutting, namer: Namer) -> None:
        stepper, changes = self.stepper, list(cutting.changes)
        patcher = Patcher(cutting.pairing, stepper.graph, changes)
        for change, judged in cutting.changes.items():
            made = patcher.make(change, judged.context)
            header = self.b.header if change is changes[-1] else stepper.graph.header
            if change is changes[0] and len(changes) > 1:
                header = joint_header(self.a, self.b)
            if header is not stepper.graph.header and header != stepper.graph.header:
                made.patch.headers = (stepper.graph.header, header)
            made.patch.tolerance = judged.tolerance
            step = stepper.apply_patch(
                made.patch, namer.origin(change, made, judged), judged.outcome
            )
            removed, added = _names(self.a, made.removed), _names(self.b, made.added)
            self.findings.append(Finding(step, change, judged, removed, added))
            for ours, theirs in change.roots if change.scope is self.a.main else ():
                if theirs in patcher.present and cutting.pairing.source.get(theirs) == ours:
                    self._watched[patcher.present[theirs]] = ours
        self._result = stepper.graph.fork()

    def _judge_outputs(self) -> Outcome:
        interface, b = self.interface, self.b
        if interface.lacking:
            return Outcome(Verdict.DIFFERS, f"B lacks the {interface.lacking[0]}")
        dangling = (f'nothing produces "{name}"' for name in b.dangling)
        problems = (*dangling, *(node_problem(b, node) for node in b.walk()))
        if problem := next(filter(None, problems), None):
            return Outcome(Verdict.DIFFERS, f"B is invalid: {problem}")
        if not same_computation(self._result, b, interface.inputs, interface.outputs, casts=False):
            return unchecked("the steps do not lead all the way to B")
        if not self.findings:
            return Outcome(
                Verdict.IDENTICAL, "the two models have the same ops and weights", error=0.0
            )
        steps = [each.step.outcome for each in self.findings if not each.judged.differs]
        if self.is_lossy:
            return beside_steps(self._drift.outputs(self.allowed_at_outputs()), steps)
        outputs = self.stepper.check_outputs()
        if outputs.verdict is not Verdict.DIFFERS:
            return outputs
        if (
            self.tolerance
            and (within := self._drift.outputs(self.tolerance)).verdict is not Verdict.DIFFERS
        ):
            return within
        if not self.differing:
            blame(self.stepper)
        return outputs


def _names(graph: Graph, nodes: list[Node]) -> list[str]:
    firsts = (next(filter(None, node.outputs), "") for node in nodes)
    return [graph.file_names.get(name, name) for name in firsts]
