"""The stepper: open matches, apply, history. The page and the command line are views of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from engine import limits
from engine.check import Checker, InputSettings, Outcome, Policy, Verdict, unchecked
from engine.model import Graph
from engine.rewrite import Attempt, Patch, Place, Rule, RuleFault, inherit_names, travel
from engine.stepping.agenda import Agenda
from engine.stepping.fork import Fork
from engine.stepping.history import Step
from engine.stepping.origin import Origin
from engine.stepping.outputs import judge_outputs
from engine.stepping.target import Target
from engine.stepping.timing import Trial

NOT_CHECKED_YET = unchecked("this is a preview")
_CHECKING_IS_OFF = unchecked("checking is off")
_INPUTS_CHANGED = unchecked("the inputs have changed; going through this step checks it again")


class Stepper:
    """Owns `graph`, which is always the model at `current`."""

    step_type = Step

    def __init__(
        self,
        graph: Graph,
        rules: Sequence[Rule],
        inputs: InputSettings | None = None,
        check: bool = True,
        policy: Policy | None = None,
    ) -> None:
        self.graph = graph
        self.original = graph.fork()  # never changed, so any thread may read it
        self.agenda = Agenda(graph, rules)
        self.inputs, self.policy = inputs or InputSettings(), policy or Policy()
        self.checker = Checker(graph, self.inputs, self.policy) if check else None
        original = Outcome(Verdict.IDENTICAL, "this is the original model")
        self.current = self.step_type(self.original, 0, None, None, original, graph.node_count)
        self.steps = [self.current]
        self.trials: list[Trial] = []
        self._foreseen: tuple[object, Outcome] | None = None

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.agenda.rules

    @property
    def target(self) -> Target:
        return self.agenda.target

    @property
    def step_limit(self) -> int:
        functions = sum(len(each.node) for each in self.graph.functions.values())
        size = max(self.steps[0].node_count, self.graph.node_count) + functions
        return limits.MIN_STEP_LIMIT + limits.STEPS_PER_NODE * size

    def restarted(self) -> Stepper:
        """Another history from the same model, with no rules. It shares the inputs that run."""
        other = Stepper(self.original.fork(), (), self.inputs, False, self.policy)
        other.checker = self.checker and self.checker.on(other.graph)
        return other

    def adopt(self, agenda: Agenda) -> None:
        """Take the agenda of a stepper that has come the same way, and match nothing again."""
        self.agenda = agenda.on(self.graph)

    def set_rules(self, rules: Sequence[Rule], target: Target | None = None) -> None:
        """A rule that has just been accepted as approximate is offered again everywhere."""
        target, left_out = target or self.target, self.agenda.left_out
        accepted = target.approximate - self.target.approximate
        self.agenda, self._foreseen = Agenda(self.graph, rules, target), None
        self.agenda.left_out = {place for place in left_out if place.rule not in accepted}

    def offers(self, rule: Rule) -> bool:
        """Whether `rule`, or one that says the same, is switched on."""
        return any(map(rule.is_same_as, self.rules))

    def set_inputs(self, inputs: InputSettings) -> None:
        """Check on other inputs from now on.

        The steps up to here are checked again at once, as are a comparison's and those at fault.
        """
        checker = Checker(self.original, inputs, self.policy).on(self.graph)
        here, timeline = self.current, self.timeline()
        at_fault = [step for step in self.steps if step.fault]
        blamed = [step for step in at_fault if not step.outcome.differs]
        self._travel(self.steps[0])
        self.checker, self.inputs, self.steps[0].outputs = checker, inputs, None
        for step in self.steps[1:]:
            step.outcome = self._check(step.patch) if step.patch.alone else _INPUTS_CHANGED
            step.outputs = None
        for step in at_fault:
            self.goto(step)
        for step in blamed:
            self.check_outputs(step.parent)
            self.check_outputs(step)
        self.goto(here)
        for step, ahead in zip(timeline, [*timeline[1:], None], strict=True):
            step.ahead = ahead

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
        if taken := self._taken(match):
            self.goto(taken)
            return taken
        match = match.renewed(self.graph)
        return self.apply_patch(*self._change(match), self.look_ahead(match))

    def apply_patch(self, patch: Patch, origin: Origin, outcome: Outcome | None = None) -> Step:
        """The one way to a new step. `patch` is checked, unless its `outcome` is known."""
        parent, outcome = self.current, outcome or self._check(patch)
        id, number = len(self.steps), parent.number + 1
        step = self.step_type(self.original, id, parent, (patch, origin), outcome, 0, number)
        patch.apply(self.graph)
        self._moved([], [step])
        step.node_count = self.graph.node_count
        parent.children.append(step)
        self.steps.append(step)
        return step

    def look_ahead(self, match: Attempt) -> Outcome:
        """The verdict that `match` would get. Applying it next does not check it again."""
        if taken := self._taken(match):
            return taken.outcome
        return self._foresee(match.place, self._patch_of(match.renewed(self.graph)))

    def preview(self, match: Attempt) -> Step:
        """The step that `match` would become. It is not checked, and not in the history."""
        here, change = self.current, self._change(match.renewed(self.graph))
        nodes = change[0].after(self.graph).node_count
        return Step(self.original, -1, here, change, NOT_CHECKED_YET, nodes, here.number + 1)

    def check_preview(self, step: Step) -> None:
        """Give a preview of the next step its verdict."""
        if step.outcome is NOT_CHECKED_YET and step.parent is self.current:
            step.outcome = self._foresee(step.origin.place, step.patch)

    def leave_out(self, match: Attempt | Origin) -> None:
        """Stop offering this rule at this place, until the rule is edited."""
        self.agenda.left_out.add(match.place)
        self.agenda.redo_node(match.node)

    def offer_again(self, place: Place) -> None:
        """Undo `leave_out`."""
        self.agenda.left_out.discard(place)
        self.agenda.reset()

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

    def fork(self) -> Fork:
        return Fork(self.graph, self.current)

    def graph_at(self, step: Step) -> Graph:
        """A fork of the model as it is at `step`."""
        return self.fork().goto(step)

    def timeline(self) -> list[Step]:
        """The current branch, from the original model to the last step taken on it."""
        steps = self.current.path()
        while steps[-1].ahead:
            steps.append(steps[-1].ahead)
        return steps

    def check_outputs(self, step: Step | None = None) -> Outcome:
        """Run the whole model as it is now, or at `step`, and compare it with the original."""
        step = step or self.current
        return step.flaw or step.outputs or self.output_check(step)()

    def output_check(self, step: Step) -> Callable[[], Outcome]:
        """The slow part of `check_outputs`. It works on a fork, so any thread may call it."""
        inputs, forked = self.inputs, self.checker and self.checker.on(self.graph_at(step))

        def check() -> Outcome:
            known = step.flaw or step.outputs
            outcome = known or (judge_outputs(forked, step) if forked else _CHECKING_IS_OFF)
            if self.inputs is inputs:
                step.outputs = outcome
            return outcome

        return check

    def _foresee(self, place: Place, patch: Patch) -> Outcome:
        key = (self.current, self.checker, place)
        if self._foreseen is None or self._foreseen[0] != key:
            self._foreseen = (key, self._check(patch))
        return self._foreseen[1]

    def _taken(self, match: Attempt) -> Step | None:
        wanted = (match.place, match.rule.name in self.target.approximate)
        taken = self.current.children
        return next((c for c in taken if (c.origin.place, c.patch.is_approximate) == wanted), None)

    def _patch_of(self, match: Attempt) -> Patch:
        assert match.patch
        return replace(match.patch, is_approximate=match.rule.name in self.target.approximate)

    def _change(self, match: Attempt) -> tuple[Patch, Origin]:
        patch = self._patch_of(match)
        inherit_names(patch, match.node)
        return patch, Origin.of(match)

    def _check(self, patch: Patch) -> Outcome:
        return self.checker.check(patch) if self.checker else _CHECKING_IS_OFF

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
        if self.checker and self.checker.pinned != self.graph.pinned:
            self.checker = self.checker.on(self.graph)
        elif self.checker and any(step.verdict is Verdict.DIFFERS for step in (*back, *ahead)):
            self.checker.forget()
        elif self.checker:  # on another branch, the names that were undone may mean other values
            facts = (each for step in back for each in step.patch.facts_before.items())
            self.checker.forget(name for name, fact in facts if fact is None)
