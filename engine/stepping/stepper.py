"""The stepper: open matches, apply, history. The page and the command line are views of it."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from engine.check import Checker, InputSettings, Outcome, Verdict, unchecked
from engine.errors import BadInput
from engine.model import Graph
from engine.rewrite import Attempt, Patch, Rule, travel
from engine.stepping.agenda import Agenda
from engine.stepping.history import Step

_CHECKING_IS_OFF = unchecked("checking is off")
_INPUTS_CHANGED = unchecked("the inputs have changed; going through this step checks it again")


class RuleFault(BadInput):
    """A rule raised, or built an invalid graph. Nothing was changed."""

    def __init__(self, attempt: Attempt) -> None:
        source = attempt.checks[-1].source
        where = f" ({source.file}, line {source.line}: {source.code})" if source else ""
        super().__init__(f"The rule {attempt}{where}")
        self.attempt = attempt


class Stepper:
    """Owns `graph`, which is always the model at `current`.

    Threads that share a stepper hold its `lock` while they use it.
    """

    def __init__(
        self,
        graph: Graph,
        rules: Sequence[Rule],
        inputs: InputSettings | None = None,
        check: bool = True,
    ) -> None:
        self.graph = graph
        self.lock = threading.RLock()
        self.agenda = Agenda(graph, rules)
        self.inputs = inputs or InputSettings()
        self.checker = Checker(graph, self.inputs) if check else None
        original = Outcome(Verdict.IDENTICAL, "this is the original model")
        self.current = Step(0, None, None, original, graph.node_count, outputs=original)
        self.steps = [self.current]
        self._foreseen: tuple[object, Outcome] | None = None

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.agenda.rules

    def set_rules(self, rules: Sequence[Rule]) -> None:
        left_out = self.agenda.left_out
        self.agenda = Agenda(self.graph, rules)
        self.agenda.left_out = left_out

    def set_inputs(self, inputs: InputSettings) -> None:
        """Check on other inputs from now on, and check the steps up to here again."""
        path = self.current.path()
        self.goto(path[0])
        try:
            self.checker, self.inputs = Checker(self.graph, inputs), inputs
            for step in self.steps[1:]:
                step.outcome, step.outputs = _INPUTS_CHANGED, None
        finally:
            self.goto(path[-1])

    def matches(self) -> list[Attempt]:
        """The open matches, in the order in which a run takes them. Nothing is applied."""
        return [attempt for attempt in self.agenda.all() if attempt.fired]

    def faults(self) -> list[Attempt]:
        """The attempts in which a rule raised or built an invalid graph."""
        return [attempt for attempt in self.agenda.all() if attempt.is_error]

    def next_match(self) -> Attempt | None:
        """The first open match, without looking for the others. Raises RuleFault."""
        attempt = self.agenda.first()
        if attempt and attempt.is_error:
            raise RuleFault(attempt)
        return attempt

    def apply(self, match: Attempt) -> Step:
        """Check a match and apply it, whatever the verdict. A step taken before is reused."""
        match = self._up_to_date(match)
        if taken := self._taken(match):
            self.goto(taken)
            return taken
        parent, outcome = self.current, self.look_ahead(match)
        step = Step(len(self.steps), parent, match, outcome, 0, parent.number + 1)
        step.patch.apply(self.graph)
        self._moved([], [step])
        step.node_count = self.graph.node_count
        parent.children.append(step)
        self.steps.append(step)
        return step

    def look_ahead(self, match: Attempt) -> Outcome:
        """The verdict that `match` would get. Applying it next does not check it again."""
        if taken := self._taken(match):
            return taken.outcome
        key = (self.current, self.checker, match.rule, match.place)
        if self._foreseen is None or self._foreseen[0] != key:
            patch = self._up_to_date(match).patch
            assert patch
            self._foreseen = (key, self._check(patch))
        return self._foreseen[1]

    def leave_out(self, match: Attempt) -> None:
        """Stop offering this rule at this place."""
        self.agenda.left_out.add(match.place)
        self.agenda.redo_node(match.node)

    def back(self) -> bool:
        if self.current.parent is None:
            return False
        self.goto(self.current.parent)
        return True

    def forward(self) -> bool:
        """Redo the step that `back` undid."""
        if self.current.ahead is None:
            return False
        self.goto(self.current.ahead)
        return True

    def goto(self, target: Step) -> None:
        """Jump to any step of any branch."""
        for step in self.current.way_to(target)[1]:
            if step.outcome is _INPUTS_CHANGED and step.parent:
                self._travel(step.parent)
                step.outcome = self._check(step.patch)
        self._travel(target)

    @contextmanager
    def visiting(self, step: Step) -> Iterator[None]:
        """Be at `step` for a while. Afterwards, the place and the timeline are as they were."""
        with self.lock:
            here, timeline = self.current, self.timeline()
            try:
                self.goto(step)
                yield
            finally:
                self.goto(here)
                for each, ahead in zip(timeline, [*timeline[1:], None], strict=True):
                    each.ahead = ahead

    def timeline(self) -> list[Step]:
        """The current branch, from the original model to the last step taken on it."""
        steps = self.current.path()
        while steps[-1].ahead:
            steps.append(steps[-1].ahead)
        return steps

    def check_outputs(self) -> Outcome:
        """Run the whole model as it is now, and compare its outputs with the original's."""
        if self.current.outputs is None:
            self.current.outputs = (
                self.checker.check_outputs() if self.checker else _CHECKING_IS_OFF
            )
        return self.current.outputs

    def _taken(self, match: Attempt) -> Step | None:
        for child in self.current.children:
            earlier = child.attempt
            if earlier and earlier.rule is match.rule and earlier.place == match.place:
                return child
        return None

    def _check(self, patch: Patch) -> Outcome:
        return self.checker.check(patch) if self.checker else _CHECKING_IS_OFF

    def _up_to_date(self, match: Attempt) -> Attempt:
        if match.patch and match.patch.graph_version == self.graph.version:
            return match
        node = self.graph.nodes.get(match.node.id)
        again = match.rule.attempt(self.graph, node) if node else None
        if again and again.is_error:
            raise RuleFault(again)
        if not (again and again.fired):
            raise BadInput(f"{match.rule.name} no longer matches at {match.node.label}.")
        return again

    def _travel(self, target: Step) -> None:
        if target is not self.current:
            back, ahead = self.current.way_to(target)
            travel(self.graph, [step.patch for step in back], [step.patch for step in ahead])
            self._moved(back, ahead)

    def _moved(self, back: list[Step], ahead: list[Step]) -> None:
        """The graph has just gone this way; everything else follows."""
        for step in back:
            assert step.parent
            self.current = step.parent
        for step in ahead:
            self.current.ahead = step
            self.current = step
        self.agenda.changed([step.patch for step in (*back, *ahead)])
        if self.checker and any(step.verdict is Verdict.DIFFERS for step in (*back, *ahead)):
            self.checker.forget()
        elif self.checker:  # on another branch, the names that were undone may mean other values
            facts = (each for step in back for each in step.patch.facts_before.items())
            self.checker.forget(name for name, fact in facts if fact is None)
