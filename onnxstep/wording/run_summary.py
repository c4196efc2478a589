"""What a finished run did and left, as lines for the terminal and as JSON."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from engine import Rule, Stepper, Verdict
from engine.costs import Measurement
from engine.overview import Remedy
from engine.stepping import Optimized, Reason, Step, forbidden_left, shortfalls
from onnxstep.wording.leftovers import as_json, remedy_flag, time_at_stake, what_is_left
from onnxstep.wording.timing import share, time_as_json, trial_as_json, trial_line

_MOST_NAMED = 5
_MOST_REASONS = 3


class RunSummary:
    def __init__(
        self, stepper: Stepper, run: Optimized, measured: Measurement | None = None
    ) -> None:
        self.stepper, self.run, self.measured = stepper, run, measured
        self.profile = measured.after if measured else None
        self.steps = stepper.current.path()[1:]
        self.by_rule: dict[str, list[Step]] = defaultdict(list)
        for step in self.steps:
            self.by_rule[step.origin.name].append(step)
        self.shortfalls, self.forbidden = shortfalls(stepper, run), forbidden_left(stepper)
        self.left = what_is_left(stepper, (), self.profile)

    def warnings(self) -> Iterator[str]:
        yield from (f"skipped. {fault}" for fault in self.run.faults)
        if (checker := self.stepper.checker) and checker.has_started:
            yield from filter(None, [checker.baseline.problem, *checker.baseline.warnings])
        if self.run.stop.reason in (Reason.CYCLE, Reason.STEP_LIMIT):
            yield f"the run stopped early, {self.run.stop}"

    def lines(self, user_rules: Sequence[Rule]) -> Iterator[str]:
        yield from self._table()
        for step in self.run.left_out:
            yield f"Left out, because it differs: {step.origin}: {step.why}"
        yield from self._unchecked()
        yield from map(trial_line, self.stepper.trials)
        yield from self._leftovers()
        yield from self._idle(user_rules)
        for op, reason, nodes in self.forbidden:
            yield f"Forbidden, but still there: {len(nodes)} {op}, as at {nodes[0].label}: {reason}"
        counts = f"{self.stepper.original.node_count} -> {self.stepper.graph.node_count} nodes"
        yield f"{counts} in {len(self.steps)} step{'s' * (len(self.steps) != 1)} ({self.run.stop})"
        outputs = self.run.outputs
        error = f", max |d| {outputs.max_abs:.2g}" if outputs.verdict is Verdict.ROUNDING else ""
        yield f"Outputs: {outputs.verdict}{error}" + (outputs.reason and f" ({outputs.reason})")

    def last_line(self) -> str:
        ops = ", ".join(dict.fromkeys(each.op for each in self.forbidden))
        if problems := [*self.shortfalls, *[f"forbidden ops remain ({ops})"] * bool(ops)]:
            return f"Incomplete: {'; '.join(problems)}."
        if count := sum(step.patch.is_approximate for step in self.steps):
            steps = "1 step is" if count == 1 else f"{count} steps are"
            return f"Complete: {steps} approximate on purpose, and all else passed its check."
        return "Complete: the run went to its end, and every step and the outputs passed the check."

    def as_json(self) -> dict[str, Any]:
        stepper, outputs = self.stepper, self.run.outputs
        return {
            "nodes": {"before": stepper.original.node_count, "after": stepper.graph.node_count},
            "verdict": outputs.verdict,
            "reason": outputs.reason,
            "stop": self.run.stop.reason,
            "rules": {name: len(steps) for name, steps in self.by_rule.items()},
            "verdicts": Counter(step.verdict for step in self.steps),
            "left": [as_json(each, self.profile) for each in self.left],
            "left_out": [
                {"rule": s.origin.name, "at": s.origin.node.label, "reason": s.why}
                for s in self.run.left_out
            ],
            "forbidden": [
                {"op": op, "count": len(nodes), "reason": reason}
                for op, reason, nodes in self.forbidden
            ],
            "shortfalls": self.shortfalls,
            **({"time": time_as_json(self.measured)} if self.measured else {}),
            **({"trials": list(map(trial_as_json, stepper.trials))} if stepper.trials else {}),
        }

    def _table(self) -> Iterator[str]:
        width = max(map(len, self.by_rule), default=0)
        if self.steps:
            yield f"{'rule':{width}}  steps  nodes  verdicts"
        for name, taken in sorted(self.by_rule.items(), key=lambda item: -len(item[1])):
            change, counts = sum(s.nodes_gained for s in taken), Counter(s.verdict for s in taken)
            verdicts = ", ".join(f"{count} {word}" for word, count in counts.items())
            yield f"{name:{width}}  {len(taken):5}  {change:+5}  {verdicts}"

    def _leftovers(self) -> Iterator[str]:
        left = [each for each in self.left if each.remedy is not Remedy.OFFER_AGAIN]
        if left:
            stake = "time" if self.profile else "nodes"
            yield f"What is left, with the most {stake} at stake first:"
        for each in left[:_MOST_REASONS]:
            places = f"{len(each.nodes)} place{'s' * (len(each.nodes) > 1)}"
            if self.profile:
                places += f", up to {share(time_at_stake(each, self.profile))} of the time"
            remedy = remedy_flag(each) and f". To let it fire, {remedy_flag(each)}"
            yield f"  {each.rule.name}, at {places}: {each.reason}{remedy}"

    def _unchecked(self) -> Iterator[str]:
        outcomes = [step.outcome for step in self.steps if step.verdict is Verdict.UNCHECKED]
        if accepted := [each for each in outcomes if each.is_accepted]:
            worst = max(accepted, key=lambda each: each.error or 0)
            yield f"Unchecked ({len(accepted)}): {worst.reason}" + " at most" * (len(accepted) > 1)
        reasons = Counter(each.reason for each in outcomes if not each.is_accepted)
        for reason, count in reasons.most_common(_MOST_REASONS) if self.stepper.checker else ():
            yield f"Unchecked ({count}): {reason}"

    def _idle(self, user_rules: Sequence[Rule]) -> Iterator[str]:
        """Whoever brings a rule expects it to fire."""
        fired = {step.origin.rule for step in self.stepper.steps[1:]}
        idle = [each.name for each in user_rules if each not in fired]
        if idle and self.run.stop.reason is Reason.NOTHING_LEFT:
            names = ", ".join(idle[:_MOST_NAMED]) + ", ..." * (len(idle) > _MOST_NAMED)
            yield f"Never fired: {names}. `onnxstep explain` with --rule {idle[0]} says why."
