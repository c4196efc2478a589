"""Try the choices that no rule can decide by itself, and keep those that measure faster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

from engine.costs.stopwatch import NotTimed, Stopwatch
from engine.model import Node
from engine.rewrite import Rule
from engine.stepping import (
    Agenda,
    Faults,
    Optimized,
    Reason,
    Step,
    Stepper,
    Timing,
    Trial,
    forbidden_left,
    is_faster,
    optimize,
    run,
)

_LEAST_SHARE = 0.015  # of the time; no change to less than this could be measured
# Seconds, the least rounds for each load, and the speed-up under which one load is enough.
_FIRST_LOOK, _SECOND_LOOK = (0.6, 6, 0.99), (1.5, 20, 1.0)
_PROMISING = 1.02


@dataclass(frozen=True)
class Choice:
    """Another way to write some part of a model, wherever it occurs."""

    name: str
    rules: Sequence[Rule]
    spreads: bool = False  # each step opens another match, so the first says little of the gain


@dataclass
class Search:
    """Each choice grows a branch, which is timed against the fastest so far.

    `turn` is held while the stepper is used, and not while a model is timed.
    """

    stepper: Stepper
    stopwatch: Stopwatch
    forgive: Collection[Rule] = ()
    on_choice: Callable[[Choice], object] = lambda choice: None
    on_trial: Callable[[Trial], object] = lambda trial: None
    should_stop: Callable[[], bool] = lambda: False
    turn: Callable[[], AbstractContextManager[object]] = nullcontext
    _reached: Step = field(init=False)  # where the search left the stepper

    def run(self, start: Optimized, choices: Sequence[Choice]) -> Optimized:
        """From the end of the run `start`, to the end of the fastest branch, with its rules on."""
        best, end = start, self.stepper.current
        for choice in choices:
            profile = self.stopwatch.profile(end)
            with self.turn():
                if self.should_stop():
                    break
                rules = self._rules_with(choice)
                fork, nodes = self._affected(rules)
            if profile.share(nodes) >= _LEAST_SHARE or (nodes and choice.spreads):
                self.on_choice(choice)
                if found := self._try(choice, rules, fork, end):
                    left_out = list(dict.fromkeys([*best.left_out, *found.left_out]))
                    best = replace(found, left_out=left_out, faults=best.faults + found.faults)
                    end = self.stepper.steps[self.stepper.trials[-1].end]
        return best

    def _rules_with(self, choice: Choice) -> list[Rule]:
        names = {rule.name for rule in self.stepper.rules}
        return [*self.stepper.rules, *(rule for rule in choice.rules if rule.name not in names)]

    def _affected(self, rules: Sequence[Rule]) -> tuple[Step, list[Node]]:
        """The last step that these rules agree with, and the nodes that they would write otherwise.

        Not to fuse an op leaves fewer nodes than to fuse and lower it, so the branch starts early.
        """
        stepper, fork = self.stepper, self.stepper.current
        added = [rule for rule in rules if rule not in stepper.rules]
        lowered = {op for rule in added for op in rule.lowered_ops}
        nodes = [node for m in Agenda(stepper.graph, added).all() for node in m.matched if m.fired]
        for step in reversed(stepper.current.path()[1:]):
            if not (step.origin.rule and stepper.offers(step.origin.rule)):
                break  # a conversion, a fixed dim, or another choice's step
            made = [node for node in step.patch.added if node.kind in lowered]
            if step.parent and made:
                fork, nodes = step.parent, nodes + made
        return fork, nodes

    def _try(self, choice: Choice, rules: list[Rule], fork: Step, base: Step) -> Optimized | None:
        """If the choice is not kept, the stepper is left as it was, unless someone has moved it."""
        stepper, kept = self.stepper, None
        with self.turn():
            if self.should_stop() or stepper.current is not base:
                return None
            rules_before, forbidden = stepper.rules, {each.op for each in forbidden_left(stepper)}
            stepper.goto(fork)
            stepper.set_rules(rules)
            self._reached = fork
        try:
            kept = self._branch(choice, base, forbidden)
        finally:
            with self.turn():
                if not kept and stepper.rules == tuple(rules):
                    stepper.set_rules(rules_before)
                if not kept and stepper.current is self._reached:
                    stepper.goto(base)
                    base.ahead = None
        return kept

    def _branch(self, choice: Choice, base: Step, forbidden: set[str]) -> Optimized | None:
        """The model's outputs are checked only if it is faster, since that takes several runs."""
        stepper, faults = self.stepper, Faults(self.forgive)
        left_out: list[Step] = []
        with self.turn():
            stop = run(
                stepper,
                on_step=self._note,
                should_stop=self.should_stop,
                on_differs=left_out.append,
                skips=faults.skips,
            )
            end = self._reached
            if stop.reason is not Reason.NOTHING_LEFT or end is base:
                return None
        timings, problem = self._timed(base, end)
        found = None
        if is_faster(timings):
            with self.turn():
                check_outputs = stepper.output_check(end)
            check_outputs()
            with self.turn():
                if self.should_stop() or stepper.current is not end:
                    return None
                found = optimize(stepper, self._note, forgive=self.forgive)
                self._reached, problem = stepper.current, self._objection(found, base, forbidden)
            if self._reached is not end and not problem:  # a step was blamed and left out
                timings, problem = self._timed(base, end := self._reached)
        is_kept = is_faster(timings) and not problem
        with self.turn():
            stepper.trials.append(Trial(choice.name, base.id, end.id, timings, is_kept, problem))
            self.on_trial(stepper.trials[-1])
        if not (found and is_kept):
            return None
        return replace(found, left_out=left_out + found.left_out, faults=faults.skipped)

    def _note(self, step: Step) -> None:
        self._reached = step

    def _timed(self, base: Step, end: Step) -> tuple[tuple[Timing, ...], str]:
        """A gain that may be noise gets a second, longer look, which alone decides."""
        try:
            timings = self.stopwatch.compare(base, end, *_FIRST_LOOK)
            if not is_faster(timings) and min(each.speedup for each in timings) >= _PROMISING:
                timings = self.stopwatch.compare(base, end, *_SECOND_LOOK)
            return tuple(timings), ""
        except NotTimed as error:
            return (), str(error)

    def _objection(self, found: Optimized, base: Step, forbidden: set[str]) -> str:
        """Speed is never bought with a worse verdict, or with an op that the target lacks."""
        stepper, outputs = self.stepper, found.outputs
        was_green = stepper.check_outputs(base).verdict.is_green
        if outputs.differs or (was_green and not outputs.verdict.is_green):
            return f"its outputs are {outputs.verdict}: {outputs.reason}"
        if gained := {each.op for each in forbidden_left(stepper)} - forbidden:
            return f"it leaves the forbidden op {min(gained)}"
        if stepper.checker and _unchecked(stepper.current) > _unchecked(base):
            return "more of its steps are unchecked"
        return ""


def _unchecked(end: Step) -> int:
    return sum(not step.verdict.is_green for step in end.path())
